package ingress

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// rule is a host with its paths.
type rule struct {
	host  string
	paths []path
}

// path is one path of a rule, or a default backend.
type path struct {
	text          string
	exact         bool
	service, port string
	backend       store.Key
	// rule and index are its place in the spec; rule is -1 for the default backend.
	rule, index int
	// regex is set if the Ingress itself makes the path one.
	regex *pathRegex
}

func (p path) field() string {
	if p.rule < 0 {
		return "spec.defaultBackend"
	}
	return fmt.Sprintf("spec.rules[%d].http.paths[%d]", p.rule, p.index)
}

func readRules(in *reader) {
	spec := &in.out.Spec
	if spec.DefaultBackend != nil {
		if in.view.Options().DisableCatchAll {
			in.Report("spec.defaultBackend", diagnostic.Error, diagnostic.Forbidden,
				"is forbidden by --disable-catch-all; use a rule with a host and the path /. The Ingress is not served.").Closes = true
			return
		}
		if p, ok := readBackend(in, path{text: "/", rule: -1}, *spec.DefaultBackend); ok {
			in.out.defaultBackend = &p
		}
	}
	for i, r := range spec.Rules {
		if r.Host != "" && !isHostName(r.Host) {
			in.Report(fmt.Sprintf("spec.rules[%d].host", i), diagnostic.Error, diagnostic.BadValue,
				"%s is not a lower-case DNS name such as shop.example.com or *.example.com. The rule is not served.", value.Quote(r.Host)).Closes = true
			continue
		}
		parsed := rule{host: cmp.Or(r.Host, model.DefaultHost)}
		for j, source := range cmp.Or(r.HTTP, &networkingv1.HTTPIngressRuleValue{}).Paths {
			p := path{text: cmp.Or(source.Path, "/"), rule: i, index: j}
			p.exact = source.PathType != nil && *source.PathType == networkingv1.PathTypeExact
			checkPathType(in, p, source.PathType)
			if p, ok := readBackend(in, p, source.Backend); ok {
				parsed.paths = append(parsed.paths, p)
			}
		}
		in.out.rules = append(in.out.rules, parsed)
	}
}

func isHostName(name string) bool {
	return len(validation.IsDNS1123Subdomain(strings.TrimPrefix(name, "*."))) == 0
}

var plainPath = regexp.MustCompile(`^/[[:alnum:]._/-]*$`)

func (r rule) hasPattern() bool {
	return slices.ContainsFunc(r.paths, func(p path) bool { return !plainPath.MatchString(p.text) })
}

// checkPathType refuses at admission what ingress-nginx refuses there. Once stored, the path is served.
func checkPathType(in *reader, p path, pathType *networkingv1.PathType) {
	if in.Config.StrictValidatePathType && pathType != nil && *pathType != networkingv1.PathTypeImplementationSpecific && !plainPath.MatchString(p.text) {
		in.Report(p.field(), diagnostic.Error, diagnostic.Forbidden,
			"%s is not a plain path, so strict-validate-path-type forbids it with pathType %s; use ImplementationSpecific.", value.Quote(p.text), *pathType)
	}
}

func readBackend(in *reader, p path, backend networkingv1.IngressBackend) (path, bool) {
	if backend.Service == nil {
		in.Warn(p.field(), diagnostic.Unsupported, "names no Service, and other kinds of backend are not supported. The path is not served.")
		return p, false
	}
	p.service, p.port = backend.Service.Name, cmp.Or(backend.Service.Port.Name, strconv.Itoa(int(backend.Service.Port.Number)))
	ref := compile.BackendRef{Namespace: in.out.Namespace, Service: p.service, Port: p.port, ViaClusterIP: policy.ServiceUpstream.Get(in.Reader)}
	if port, shadowed := in.view.shadowingPort(ref); shadowed {
		in.Warn(p.field(), diagnostic.BadValue, "goes to the port %s of %s, as in ingress-nginx, because its targetPort is %s and it is listed first; use a port's name.",
			port, ref.ServiceKey(), ref.Port)
		ref.Port = port
	}
	p.backend = ref.Key()
	if problem := in.view.CheckBackend(ref); problem != nil {
		severity := diagnostic.Error
		if problem.Reason == diagnostic.Missing {
			severity = diagnostic.Warning
		}
		d := in.Report(p.field(), severity, problem.Reason, "%s The path answers 503.", problem.Message)
		d.Closes, d.Absent = severity == diagnostic.Error, problem.Absent
	}
	return p, true
}

// shadowingPort returns the number of a port whose target has the name or number of a later port.
// For an Ingress's path, ingress-nginx takes the earlier one.
func (v *view) shadowingPort(r compile.BackendRef) (number string, shadowed bool) {
	service := compile.Read[*store.Service](v.View, r.ServiceKey())
	if service == nil || service.ExternalName != "" || r.ViaClusterIP {
		return "", false
	}
	named, _ := r.FindPort(service)
	at := slices.IndexFunc(service.Ports, func(p store.ServicePort) bool { return p == named || !p.UDP && p.Target.String() == r.Port })
	if at < 0 || service.Ports[at].Target == named.Target {
		return "", false
	}
	return strconv.Itoa(int(service.Ports[at].Port)), true
}

// isCatchAll reports whether the Ingress serves every request that no rule matches.
func (ing *ingress) isCatchAll() bool { return ing.defaultBackend != nil && len(ing.Spec.Rules) == 0 }

// rulesFor reports whether the Ingress has a rule for the host.
func (ing *ingress) rulesFor(name string) bool {
	return slices.ContainsFunc(ing.rules, func(r rule) bool { return r.host == name }) || name == model.DefaultHost && ing.isCatchAll()
}

// names lists the hosts that the Ingress has a say in.
func (ing *ingress) names() (names []string) {
	if ing.isCatchAll() {
		names = append(names, model.DefaultHost)
	}
	for _, r := range ing.rules {
		names = append(names, r.host)
		if other := wwwCounterpart(r.host); ing.hostWide.www && other != "" {
			names = append(names, other)
		}
	}
	for _, alias := range ing.hostWide.aliases {
		if names = append(names, alias); aliasPattern(alias) != "" {
			names = append(names, model.PatternHost)
		}
	}
	slices.Sort(names)
	return slices.Clip(slices.Compact(names))
}
