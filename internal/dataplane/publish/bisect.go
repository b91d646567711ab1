package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
)

// barePlan returns the plan without the parts that can be left out one by one.
func (a *attempt) barePlan() *nginx.Plan {
	bare := *a.plan
	bare.Profiles, bare.DHParam, bare.Pools = a.global.Profiles, "", model.Pools{}
	bare.Servers, bare.Locations, bare.Streams, bare.StreamSnippets = nil, nil, nil, nil
	return &bare
}

// bisect finds what in a plan NGINX refuses, so that all else can go on. It looks at
// the template, then at the ConfigMap's keys, and then at what tenants wrote.
func (a *attempt) bisect(ctx context.Context, refusal *nginx.Refusal) {
	bare := a.barePlan()
	s := &bisection{test: func(plan *nginx.Plan) error { _, err := a.test(ctx, plan); return err }, reasons: map[model.Subject]string{}}
	if s.refuses(bare) == nil {
		a.findBadParts(s, bare, a.plan)
	} else if good := cmp.Or(a.loaded, &nginx.Plan{Config: settings.Defaults()}); s.refuses(withConfig(bare, good.Config)) == nil {
		findBadKeys(s, bare, good.Config)
	} else if s.failure == nil && good.Template != nil && good.Template != a.plan.Template {
		a.badTemplate = refusal
		return
	}
	if s.failure != nil || len(s.reasons) == 0 {
		a.err = cmp.Or(s.failure, fmt.Errorf("NGINX refuses its configuration: %w", refusal))
		return
	}
	a.refusals = s.reasons
}

// bisection tests plans, and collects reasons.
type bisection struct {
	test    func(*nginx.Plan) error
	reasons map[model.Subject]string
	// failure is an error of the machine, after which no test means anything.
	failure error
}

func (s *bisection) refuses(plan *nginx.Plan) *nginx.Refusal {
	if s.failure == nil {
		err := s.test(plan)
		if refusal, refused := errors.AsType[*nginx.Refusal](err); refused || err == nil {
			return refusal
		}
		s.failure = err
	}
	return &nginx.Refusal{}
}

// addAccepted adds to accepted as many candidates as NGINX takes, by halving, and returns the
// rest with its reasons. One may need another, so those refused get further turns.
func addAccepted[T any](s *bisection, accepted, candidates []T, build func([]T) *nginx.Plan) (taken, refused []T, reasons []string) {
	var try func(group []T)
	try = func(group []T) {
		switch refusal := s.refuses(build(slices.Concat(accepted, group))); {
		case refusal == nil:
			accepted = slices.Concat(accepted, group)
		case len(group) == 1:
			refused, reasons = append(refused, group[0]), append(reasons, refusal.WithDirective())
		case s.failure == nil:
			try(group[:len(group)/2])
			try(group[len(group)/2:])
		}
	}
	for progress := true; progress && len(candidates) > 0; candidates = refused {
		before := len(accepted)
		refused, reasons = nil, nil
		try(candidates)
		progress = len(accepted) > before
	}
	return accepted, refused, reasons
}

func withConfig(plan *nginx.Plan, config *settings.Config) *nginx.Plan {
	changed := *plan
	changed.Config = config
	return &changed
}

func findBadKeys(s *bisection, bare *nginx.Plan, good *settings.Config) {
	_, refused, reasons := addAccepted(s, nil, bare.Config.Diff(good), func(keys []string) *nginx.Plan { return withConfig(bare, good.With(bare.Config, keys)) })
	for i, key := range refused {
		s.reasons[model.Subject{Kind: model.KeySubject, Text: key}] = reasons[i]
	}
}

// part is something in nginx.conf that can be left out by itself.
type part struct {
	subject model.Subject
	add     func(*nginx.Plan)
	// old parts are in the running configuration, and win where two clash.
	old bool
}

func block(id string) model.Subject { return model.Subject{Kind: model.BlockSubject, Text: id} }

// findBadParts goes by host first, as one host's snippets may need each other's variables.
func (a *attempt) findBadParts(s *bisection, bare, plan *nginx.Plan) {
	build := func(groups [][]part) *nginx.Plan {
		built := *bare
		built.Profiles = slices.Clone(bare.Profiles)
		for _, part := range slices.Concat(groups...) {
			part.add(&built)
		}
		for i, server := range built.Servers {
			built.Servers[i].Profiles = slices.DeleteFunc(slices.Clone(server.Profiles), func(p *model.Profile) bool { return !hasProfile(built.Profiles, p) })
		}
		return &built
	}
	groups := a.parts(bare, plan)
	isNew := func(group []part) int {
		return min(1, len(slices.DeleteFunc(slices.Clone(group), func(p part) bool { return p.old })))
	}
	slices.SortStableFunc(groups, func(a, b []part) int { return isNew(a) - isNew(b) })
	accepted, refused, _ := addAccepted(s, nil, groups, build)
	_, refused, reasons := addAccepted(s, accepted, slices.Collect(slices.Chunk(slices.Concat(refused...), 1)), build)
	for i, group := range refused {
		s.reasons[group[0].subject] = reasons[i]
	}
	nameStreamRivals(s.reasons, plan)
}

var duplicateName = regexp.MustCompile(`duplicate (?:upstream )?"(?:[^"]*:)?([^":]+)"`)

// nameStreamRivals adds who else has the port or the name for which a stream snippet was refused, as all share one block.
func nameStreamRivals(reasons map[model.Subject]string, plan *nginx.Plan) {
	for _, raw := range plan.StreamSnippets {
		m := duplicateName.FindStringSubmatch(reasons[block(raw.ID)])
		if m == nil {
			continue
		}
		declares := regexp.MustCompile(`(?m)^\s*(?:listen|upstream) (?:\S*:)?` + regexp.QuoteMeta(m[1]) + `[ ;]`)
		if at := slices.IndexFunc(plan.StreamSnippets, func(other model.Raw) bool { return reasons[block(other.ID)] == "" && declares.MatchString(other.Text) }); at >= 0 {
			reasons[block(raw.ID)] += rivalIs + plan.StreamSnippets[at].Source.String()
		}
	}
}

const rivalIs = ", which is taken by the stream-snippet of "

// Rival returns the object, as in "Ingress shop/web", on whose change a reason for a refusal may pass. It is empty for most.
func Rival(reason string) string {
	_, rival, _ := strings.Cut(reason, rivalIs)
	return rival
}

func (a *attempt) parts(bare, plan *nginx.Plan) (groups [][]part) {
	grouped := contentsOf(bare).profiles
	profileParts := func(profiles []*model.Profile) (parts []part) {
		for _, profile := range profiles {
			if !grouped[profile.ID] {
				grouped[profile.ID] = true
				parts = append(parts, part{block(profile.ID), func(to *nginx.Plan) { to.Profiles = append(to.Profiles, profile) }, a.had.profiles[profile.ID]})
			}
		}
		return parts
	}
	locations := map[string][]part{}
	for _, location := range plan.Locations {
		add := func(to *nginx.Plan) { to.Locations = append(to.Locations, location) }
		locations[location.Host] = append(locations[location.Host], part{block(location.ID), add, slices.Contains(a.had.locations[location.Host], location.ID)})
	}
	for _, server := range plan.Servers {
		running, runs := a.had.servers[server.Host]
		own := part{block(server.ID), func(to *nginx.Plan) { to.Servers = append(to.Servers, server) }, runs && running.ID == server.ID}
		groups = append(groups, slices.Concat([]part{own}, profileParts(server.Profiles), locations[server.Host]))
	}
	single := profileParts(plan.Profiles)
	for _, stream := range plan.Streams {
		single = append(single, part{portSubject(stream), func(to *nginx.Plan) { to.Streams = append(to.Streams, stream) }, true})
	}
	if plan.Pools != (model.Pools{}) {
		single = append(single, part{poolsSubject, func(to *nginx.Plan) { to.Pools = plan.Pools }, a.loaded != nil && a.loaded.Pools == plan.Pools})
	}
	for _, raw := range plan.StreamSnippets {
		old := a.loaded != nil && slices.Contains(a.loaded.StreamSnippets, raw)
		single = append(single, part{block(raw.ID), func(to *nginx.Plan) { to.StreamSnippets = append(to.StreamSnippets, raw) }, old})
	}
	if plan.DHParam != "" {
		single = append(single, part{block(model.Digest(plan.DHParam)), func(to *nginx.Plan) { to.DHParam = plan.DHParam }, true})
	}
	return slices.AppendSeq(groups, slices.Chunk(single, 1))
}
