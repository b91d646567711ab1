package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/preflight"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// snippetField is an annotation or a key that holds NGINX's directives.
type snippetField struct {
	name  string
	place preflight.Place
}

const (
	locationSnippet = "configuration-snippet"
	serverSnippet   = "server-snippet"
	authSnippet     = "auth-snippet"
	streamSnippet   = "stream-snippet"
	wafSnippet      = "modsecurity-snippet"
)

var (
	snippetAnnotations = []snippetField{
		{locationSnippet, preflight.Location}, {serverSnippet, preflight.Server}, {authSnippet, preflight.Location}, {streamSnippet, preflight.Stream},
	}
	snippetKeys = []snippetField{
		{"main-snippet", preflight.Main}, {"http-snippet", preflight.HTTP}, {serverSnippet, preflight.Server},
		{"location-snippet", preflight.Location}, {"global-auth-snippet", preflight.Location}, {streamSnippet, preflight.Stream},
	}
)

func hasSnippet(ingress *store.Ingress, prefix string) bool {
	return ingress.Annotations[prefix+wafSnippet] != "" ||
		slices.ContainsFunc(snippetAnnotations, func(field snippetField) bool { return ingress.Annotations[prefix+field.name] != "" })
}

// declareSnippets adds what refused snippets declare to the parsed nginx.conf, so that one fault is not told as many.
func declareSnippets(run *run) {
	declare := func(fields []snippetField, prefix string, texts map[string]string) {
		for _, field := range fields {
			list, _ := nginxconf.Parse(texts[prefix+field.name]) // the compiler has reported any fault
			run.trial.conf.Declare(list, field.place)
		}
	}
	declare(snippetKeys, "", run.model.Config.Data)
	for _, key := range run.ingresses() {
		declare(snippetAnnotations, run.AnnotationsPrefix+"/", store.Get[*store.Ingress](run.objects, key).Annotations)
	}
}

// inspect returns the findings about one raw snippet, beyond those in known. about is a blank finding at the snippet's key.
func (t trial) inspect(text string, place preflight.Place, about diagnostic.Diagnostic, known []diagnostic.Diagnostic) (found []diagnostic.Diagnostic) {
	list, _ := nginxconf.Parse(text)
	add := func(line int, severity diagnostic.Severity, reason diagnostic.Reason, message string) {
		d := about
		d.Severity, d.Reason = severity, reason
		d.SetMessage("%s", message)
		if d.Line > 0 && strings.Contains(text, "\n") { // it is written as a block, from the line after its key
			d.Line += line
		}
		found = append(found, d)
	}
	// NGINX stops at the first fault. The rest are named too, unless it has taken the snippet, and so knows better.
	refused := slices.ContainsFunc(known, func(d diagnostic.Diagnostic) bool { return d.Severity == diagnostic.Error && d.Field == about.Field })
	closed := slices.ContainsFunc(known, func(d diagnostic.Diagnostic) bool { return d.Closes && d.Absent.Kind == "" })
	for _, problem := range t.conf.Inspect(list, place) {
		switch told := slices.ContainsFunc(known, func(d diagnostic.Diagnostic) bool { return strings.Contains(d.Message, problem.Text) }); {
		case told, refused && problem.Effect == preflight.Unknown:
		case problem.Effect == preflight.Unknown:
			add(problem.Line, diagnostic.Note, diagnostic.Unverified, problem.Text+".")
		case problem.Effect == preflight.Fails:
			add(problem.Line, diagnostic.Error, diagnostic.Unsupported, problem.Text+". The requests that need it fail.")
		case refused || closed || t.unfinished:
			add(problem.Line, diagnostic.Error, diagnostic.BadValue, "NGINX refuses it: "+problem.Text+".")
		}
	}
	if refused || slices.ContainsFunc(found, func(d diagnostic.Diagnostic) bool { return d.Severity == diagnostic.Error }) {
		return found
	}
	for d := range nginxconf.All(list) {
		if t.tester != nil && t.tester.Lacks(d.Name) {
			add(d.Line, diagnostic.Note, diagnostic.Unverified, fmt.Sprintf("%s was not tried, as this machine's NGINX lacks it; run genkan check in Genkan's image.", d.Name))
		}
	}
	if t.whyNot != "" {
		add(0, diagnostic.Note, diagnostic.Unverified, t.untried())
	}
	return found
}

func (t trial) untried() string { return "was not tried with nginx -t: " + t.whyNot + "." }

// doubtRules returns why a ModSecurity snippet was not tried, or "".
func (t trial) doubtRules(text string) string {
	_, harmless := preflight.HarmlessRules(waf.Rules(t.config, nil, text, false).Text)
	switch {
	case t.whyNot != "":
		return t.untried()
	case t.tester.Lacks("modsecurity"):
		return "was not tried, as this machine's NGINX lacks ModSecurity; run genkan check in Genkan's image."
	case !harmless:
		return "was not tried, as the rules name a file, a program or a URL, which must be within the pod's reach."
	}
	return ""
}

// inspectSnippets judges the snippets that reach nginx.conf as text.
func (s *subject) inspectSnippets(t trial) {
	for _, field := range snippetAnnotations {
		if s.has(field.name, diagnostic.Raw) || field.name == streamSnippet && s.uses(streamSnippet) {
			s.findings = append(s.findings, t.inspect(s.Annotations[s.prefix+field.name], field.place, s.finding(field.name, "", "", ""), s.findings)...)
		}
	}
	s.inspectRules(t)
	if s.uses("ssl-ciphers") && t.whyNot != "" {
		s.unverified("ssl-ciphers", "%s", t.untried())
	}
}

func (s *subject) inspectRules(t trial) {
	if s.uses(wafSnippet) {
		if why := t.doubtRules(s.annotation(wafSnippet)); why != "" {
			s.unverified(wafSnippet, "%s", why)
		}
	}
}
