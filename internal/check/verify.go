package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/dataplane/publish"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/preflight"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
)

// NoNGINX is the name of a binary that has Verify run none.
const NoNGINX = "off"

// trialTimeout bounds the search for the faults of one controller's nginx.conf.
const trialTimeout = 5 * time.Minute

// trial is what came of trying a controller's nginx.conf.
type trial struct {
	// config is what is left of the ConfigMap.
	config *settings.Config
	// conf holds what NGINX has accepted, and what any snippet declares.
	conf *preflight.Conf
	// tester is nil if there is no NGINX.
	tester *preflight.Tester
	// whyNot says why NGINX has not judged it all, or is empty.
	whyNot string
	// unfinished says that the search for faults did not end.
	unfinished bool
}

// Verify renders each controller's nginx.conf and has it judged, by the NGINX of this name or the installed one,
// and failing that by what is known of NGINX. The compiler then closes what a running controller would. Call it before Report.
func (r *Result) Verify(ctx context.Context, binary string) error {
	var tester *preflight.Tester
	whyNot := "--nginx is off"
	if binary != NoNGINX {
		var err error
		switch tester, err = preflight.NewTester(ctx, binary); {
		case err == nil:
			whyNot = ""
		case binary != "":
			return fmt.Errorf("--nginx: %w", err)
		case strings.HasPrefix(err.Error(), "cannot find NGINX"):
			whyNot = "NGINX is not installed; run genkan check in Genkan's image"
		default:
			whyNot = err.Error()
		}
	}
	for _, run := range r.runs {
		run.trial = trial{config: run.model.Config, tester: tester, whyNot: whyNot}
		if err := r.try(ctx, run); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// rehearsal is a trial under way.
type rehearsal struct {
	*run
	*publish.DryRun
	offline *nginx.NGINX
	pod     preflight.Pod
	// unsure holds the regexes and cipher lists that NGINX has yet to judge.
	unsure map[model.Subject]bool
}

func (r *Result) try(ctx context.Context, run *run) error {
	var databases []nginx.GeoIP2Database
	for _, edition := range run.MaxmindEditionIDs {
		if database, err := nginx.GeoIP2Edition(nginx.OfflineDir, edition); err == nil {
			databases = append(databases, database)
		}
	}
	offline := nginx.Offline(nginx.Options{HTTPPort: run.HTTPPort, HTTPSPort: run.HTTPSPort, Passthrough: run.EnableSSLPassthrough, StreamResolver: "127.0.0.1"})
	h := &rehearsal{run, publish.NewDryRun(offline, databases), offline, preflight.Pod{Mounts: run.workload.volumes(), Resolves: r.resolves}, map[model.Subject]bool{}}
	h.absorb(run.model)
	h.absorb(run.compiler.Update(r.addStandIns(run)))

	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	err := h.refuseAll(ctx, run.trial.tester)
	if err != nil && run.trial.tester != nil {
		run.trial.whyNot, err = err.Error(), h.refuseAll(ctx, nil)
	}
	if err != nil {
		run.trial.whyNot, run.trial.unfinished = cmp.Or(run.trial.whyNot, err.Error()), true
	}
	if run.trial.conf, err = h.render(h.Plan()); err != nil {
		bare := h.Plan()
		bare.Config, bare.Servers, bare.Locations, bare.Profiles, bare.StreamSnippets = settings.Defaults(), nil, nil, nil, nil
		if run.trial.conf, err = h.render(bare); err != nil {
			return fmt.Errorf("cannot render nginx.conf: %w", err)
		}
	}
	declareSnippets(run)
	return nil
}

func (h *rehearsal) absorb(delta *compile.Delta) {
	h.Absorb(&delta.Delta, delta.Config)
	maps.Copy(h.model.Diagnosed, delta.Diagnosed)
	if delta.Global != nil {
		h.trial.config = delta.Config
	}
	for _, subject := range delta.Unsure {
		h.unsure[subject] = true
	}
}

func (h *rehearsal) render(plan *nginx.Plan) (*preflight.Conf, error) {
	text, files, err := h.offline.RenderOffline(plan)
	if err != nil {
		return nil, err
	}
	return preflight.NewConf(text, files, h.pod)
}

// refuseAll tells the compiler of refusals until there are no more, as one may uncover the next. tester may be nil.
func (h *rehearsal) refuseAll(ctx context.Context, tester *preflight.Tester) error {
	test := func(plan *nginx.Plan) error {
		conf, err := h.render(plan)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		} else if tester == nil {
			return conf.Refusal()
		}
		return tester.Test(ctx, conf)
	}
	told := map[model.Subject]string{}
	for {
		refusals, err := h.judgeValues(ctx, tester)
		if len(refusals) == 0 && err == nil {
			refusals = h.judgeSnippets(tester)
		}
		if len(refusals) == 0 && err == nil {
			refusals, err = h.Refusals(test)
		}
		if len(refusals) == 0 || err != nil {
			return err
		}
		before := len(told)
		if maps.Copy(told, refusals); len(told) == before {
			return errors.New("NGINX refuses something that cannot be left out")
		}
		h.compiler.Refuse(refusals)
		h.absorb(h.compiler.Update(nil))
	}
}

// judgeSnippets finds at one stroke the snippets that want what the whole nginx.conf lacks. The search by halves would render it many times for each.
func (h *rehearsal) judgeSnippets(tester *preflight.Tester) map[model.Subject]string {
	plan, refusals := h.Plan(), map[model.Subject]string{}
	conf, err := h.render(plan)
	if err != nil { // the search finds the cause
		return nil
	}
	judge := func(id, text string, place preflight.Place) {
		list, _ := nginxconf.Parse(text)
		if err := conf.RefusalOf(list, place, tester); err != nil {
			refusals[model.Subject{Kind: model.BlockSubject, Text: id}] = err.Error()
		}
	}
	for _, profile := range plan.Profiles {
		if !h.IsCommon(profile) {
			judge(profile.ID, profile.Snippet, preflight.Location)
		}
	}
	for _, server := range plan.Servers {
		judge(server.ID, server.Snippet, preflight.Server)
	}
	for _, raw := range plan.StreamSnippets {
		judge(raw.ID, raw.Text, preflight.Stream)
	}
	return refusals
}

func (h *rehearsal) judgeValues(ctx context.Context, tester *preflight.Tester) (map[model.Subject]string, error) {
	if tester == nil {
		return nil, nil
	}
	texts := map[model.SubjectKind][]string{}
	for subject := range h.unsure {
		texts[subject.Kind] = append(texts[subject.Kind], subject.Text)
	}
	clear(h.unsure)
	regexes, regexErr := tester.Regexes(ctx, texts[model.RegexSubject])
	ciphers, err := tester.Ciphers(ctx, texts[model.CiphersSubject])
	refusals := map[model.Subject]string{}
	for kind, reasons := range map[model.SubjectKind]map[string]string{model.RegexSubject: regexes, model.CiphersSubject: ciphers} {
		for text, reason := range reasons {
			refusals[model.Subject{Kind: kind, Text: text}] = reason
		}
	}
	return refusals, cmp.Or(regexErr, err)
}

var serviceName = regexp.MustCompile(`^([a-z0-9-]+)\.([a-z0-9-]+)\.svc(?:\.cluster\.local\.?)?$`)

// resolves reports whether a host is a Service of the input.
func (in *Input) resolves(host string) bool {
	m := serviceName.FindStringSubmatch(host)
	return m != nil && in.objects[store.Key{Kind: store.KindService, Namespace: m[2], Name: m[1]}] != nil
}

// addStandIns makes up the Secrets and ConfigMaps that are taken to exist, where their lack would keep a snippet from NGINX.
func (r *Result) addStandIns(run *run) (changed []store.Key) {
	for _, key := range run.ingresses() {
		if !hasSnippet(store.Get[*store.Ingress](run.objects, key), run.AnnotationsPrefix+"/") {
			continue
		}
		for _, d := range run.compiler.Diagnostics(key) {
			if !d.Closes || r.unseen[d.Absent.Kind] == "" || d.Absent.Kind == store.KindService {
				continue
			}
			standIn := emptyData(d.Absent)
			if d.Absent.Kind == store.KindSecret {
				standIn.Values = map[string]string{"auth": "user:{PLAIN}password", "ca.crt": preflight.Certificate()}
			}
			run.standIn(standIn)
		}
	}
	return run.objects.TakeChanges()
}

// compiled returns the compiler's findings about an object. Those about a stand-in count as about an object that is absent.
func (r *Result) compiled(run *run, key store.Key) []diagnostic.Diagnostic {
	found := run.compiler.Diagnostics(key)
	for i, d := range found {
		about := func(standIn store.Key) bool { return strings.Contains(d.Message, standIn.String()+" ") }
		if at := slices.IndexFunc(run.standIns, about); at >= 0 && d.Severity == diagnostic.Warning && run.standIns[at].Kind != store.KindGateway {
			found[i].Absent = run.standIns[at]
		}
	}
	return found
}
