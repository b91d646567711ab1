package convert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
)

// guards are the fields of a policy that may turn a client away, or that choose whom NGINX trusts.
var guards = []string{
	"ClientAuth", "Closed", "MaxBody", "Script", "InputHeaders", "HTTPSRedirect", "Limits", "SharedLimit", "Access", "BackendTLS", "Firewalled", "Raw",
}

// difference is a part of a policy that a route has in another form than its Ingress.
type difference struct {
	name string
	// loosens says that a guard is gone or changed.
	loosens bool
}

// differences compares every field, so that one that is added later is compared too.
func differences(before, after *model.Policy, except ...string) (found []difference) {
	was, is := reflect.ValueOf(before).Elem(), reflect.ValueOf(after).Elem()
	for field := range was.Type().Fields() {
		old, now := was.FieldByIndex(field.Index), is.FieldByIndex(field.Index)
		if slices.Contains(except, field.Name) || slices.Contains([]string{"Source", "FromIngress", "GlobalErrors"}, field.Name) || field.Tag.Get("json") == "-" {
			continue
		}
		if asJSON(old.Interface()) != asJSON(now.Interface()) {
			name, _, _ := strings.Cut(field.Tag.Get("filter"), ",")
			name = cmp.Or(strings.Trim(name, "-"), strings.ToLower(field.Name))
			found = append(found, difference{name, !old.IsZero() && slices.Contains(guards, field.Name)})
		}
	}
	return found
}

func asJSON[T any](part T) string {
	text, _ := json.Marshal(part) // the model is plain data
	return string(text)
}

func (v *verifier) compareHost(h *host) {
	plain, secure := v.after.Hosts[model.HostName(model.SharedHTTP, h.name)], v.after.Hosts[model.HostName(model.SharedHTTPS, h.name)]
	if plain == nil || secure == nil {
		v.fail(h.owner, "spec.rules", "no route would serve %s; see what else names it.", h.label())
		return
	}
	if len(h.outline.Members) > 0 && !h.isClosed {
		v.compareHostSettings(h, plain)
		if h.passthrough == nil {
			v.compareHostSettings(h, secure)
		}
	}
	if h.passthrough == nil && len(h.secrets) > 0 && h.before.Hosts[h.name].Certificate != cmp.Or(secure.Certificates[h.name], secure.Certificate) && !strings.HasPrefix(h.name, "*") {
		v.warn(h.owner, "spec.tls", "%s gets another certificate than today; see which with genkan explain.", h.label())
	}
	type rule struct {
		source model.Source
		index  int
	}
	served := map[rule]*model.Route{}
	for i, route := range plain.Routes {
		source := plain.Policies[route.Policy-1].Source
		served[rule{model.Source{Kind: source.Kind, Namespace: source.Namespace, Name: source.Name}, route.Rule}] = &plain.Routes[i]
	}
	for _, p := range h.paths {
		if p.policy == nil {
			continue
		}
		if route := served[rule{p.route.Source(), p.firstRule + len(p.rules) - 1}]; route != nil {
			v.comparePath(h, p, route, plain.Policies[route.Policy-1])
		} else {
			v.fail(p.owner, h.fieldOf(p), "its rule in %s would get no requests on %s; see what else names the host.", p.route.Key, h.label())
		}
	}
}

func (v *verifier) compareHostSettings(h *host, after *model.Host) {
	was, is := *cmp.Or(h.model.Policy, &model.Policy{}), *cmp.Or(after.Policy, &model.Policy{})
	for _, policy := range []*model.Policy{&was, &is} {
		if policy.ClientAuth != nil { // its ID holds the host's name
			policy.ClientAuth = new(*policy.ClientAuth)
			policy.ClientAuth.ID = ""
		}
	}
	found := differences(&was, &is)
	if after.Name != model.HostName(model.SharedHTTP, h.name) && asJSON(h.model.Ciphers) != asJSON(after.Ciphers) {
		found = append(found, difference{"ciphers", h.model.Ciphers != nil})
	}
	for _, d := range found {
		if !d.loosens {
			v.warn(h.owner, "spec.rules", "on routes, %s has other settings for %s; compare the two with genkan explain.", h.label(), d.name)
			continue
		}
		v.closed[pathID{h.name, wholeHost}] = true
		for _, member := range h.outline.Members {
			v.closings = append(v.closings, v.finding(member, "spec.rules", diagnostic.Error,
				"on routes, %s would have other settings for %s. All of the host answers 503; keep it on Ingresses.", h.label(), d.name))
		}
	}
}

func (v *verifier) comparePath(h *host, p *path, route *model.Route, after *model.Policy) {
	before := *p.policy
	if !p.unmatched { // the affinity of a Service is now the route's own
		before.Balancing = withSticky(before.Balancing, h.stickyOf(p))
	}
	is := *after
	if is.Balancing != nil {
		is.Balancing = withSticky(is.Balancing, is.Balancing.Sticky)
	}
	found := differences(&before, &is, p.byFilter...)
	if len(p.rules[0].BackendRefs) == 1+len(p.source.Canaries) && v.before.shares(p.source) != v.after.shares(route) {
		found = append(found, difference{name: "backends and canaries"})
	}
	for _, d := range found {
		if d.loosens {
			v.closePath(p, h.fieldOf(p), fmt.Sprintf("on a route, it would have other settings for %s.", d.name))
		} else if !p.unsafe {
			v.warn(p.owner, h.fieldOf(p), "on a route, it has other settings for %s; compare the two with genkan explain.", d.name)
		}
	}
}

// withSticky leaves out the cookie's path, which a regex has spelt out.
func withSticky(balancing *model.Balancing, sticky *model.Sticky) *model.Balancing {
	if sticky == nil {
		return balancing
	}
	balancing = new(*cmp.Or(balancing, &model.Balancing{}))
	balancing.Sticky = new(*sticky)
	balancing.Sticky.Path = ""
	return balancing
}

// shares describes where a route's requests go, in words that do not depend on how its ports are written.
func (c *compiled) shares(route *model.Route) (text string) {
	describe := func(backend string) string {
		ref := compile.BackendRefOf(backend)
		port, _ := c.portOf(ref)
		return fmt.Sprint(ref.ServiceKey(), port, ref.ViaClusterIP)
	}
	for _, backend := range route.Backends {
		text += describe(backend.Name)
	}
	left := 1.0
	for _, canary := range route.Canaries {
		share, balancing := min(left, canary.Share), *cmp.Or(canary.Balancing, &model.Balancing{})
		left, balancing.Sticky = left-share, nil
		text += fmt.Sprint(describe(canary.Backend), math.Round(share*maxWeight), asJSON(balancing))
	}
	return text
}
