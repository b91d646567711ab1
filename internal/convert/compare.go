package convert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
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
		if (!old.IsZero() || !now.IsZero()) && asJSON(old.Interface()) != asJSON(now.Interface()) {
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
		served[rule{plain.Policies[route.Policy-1].Source, route.Rule}] = &plain.Routes[i]
	}
	for _, p := range h.paths {
		if p.policy == nil {
			continue
		}
		if route := served[rule{p.route.Source(), p.firstRule + len(p.rules) - 1}]; route != nil {
			v.comparePath(h, p, plain, route)
		} else {
			v.fail(p.owner, p.field, "its rule in %s would get no requests on %s; see what else names the host.", p.route.Key, h.label())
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

func (v *verifier) comparePath(h *host, p *path, host *model.Host, route *model.Route) {
	found := differences(v.before.effective(p.source, p.policy), v.after.effective(route, host.Policies[route.Policy-1]), p.byFilter...)
	was, now := v.before.shares(p.source), v.after.shares(route)
	if len(p.rules[0].BackendRefs) > 0 && was[0].backend != now[0].backend {
		found = append(found, difference{"its backend", true})
	}
	v.compareCanaries(h, p, was, now)
	for _, d := range found {
		if d.loosens {
			v.closePath(p, p.field, fmt.Sprintf("on a route, it would have other settings for %s.", d.name))
		} else if !p.unsafe {
			v.warn(p.owner, p.field, "on a route, it has other settings for %s; compare the two with genkan explain.", d.name)
		}
	}
}

// effective returns a policy with the sessions that its route has, wherever those are set.
func (c *compiled) effective(route *model.Route, policy *model.Policy) *model.Policy {
	balancing := *cmp.Or(policy.Balancing, &model.Balancing{})
	if sticky := c.stickyOf(route, policy); sticky != nil {
		balancing.Sticky = new(*sticky)
		// A route has its path escaped, as a browser does.
		balancing.Sticky.Own, balancing.Sticky.Path = false, strings.ReplaceAll(escape(cookiePath(sticky, route)), "%25", "%")
	}
	policy = new(*policy)
	policy.Balancing = nil
	if len(route.Backends) > 0 {
		policy.Balancing = &balancing
	}
	return policy
}

// share is a backend's part of a route's requests, in a form that does not depend on how its port is written.
type share struct {
	backend   compile.BackendRef
	millionth float64
	balancing string
}

// shares lists the route's own backend and then its canaries.
func (c *compiled) shares(route *model.Route) (all []share) {
	add := func(backend string, part float64, balancing *model.Balancing) {
		ref := compile.BackendRefOf(backend)
		port, _ := c.portOf(ref)
		ref.Port = strconv.Itoa(int(port))
		method := *cmp.Or(balancing, &model.Balancing{})
		method.Sticky = nil
		all = append(all, share{ref, math.Round(part * maxWeight), asJSON(method)})
	}
	add(route.Outcomes()[0].Name, 0, nil)
	left := 1.0
	for _, canary := range route.Canaries {
		add(canary.Backend, min(left, canary.Share), canary.Balancing)
		left = max(0, left-canary.Share)
	}
	return all
}

// compareCanaries names what a canary has of its own, as all backends of a route have the same annotations.
func (v *verifier) compareCanaries(h *host, p *path, before, after []share) {
	if len(p.rules[0].BackendRefs) != len(before) { // what is left out has been named
		return
	}
	if len(after) != len(before) {
		v.warn(p.owner, p.field, "its canaries are plain weights in %s, so one with no ready pod no longer gives way; see the route's status.", p.route.Key)
		return
	}
	for i, canary := range p.source.Canaries {
		switch was, is := before[i+1], after[i+1]; {
		case was.balancing != is.balancing, was.backend != is.backend:
			v.warn(h.ingressOf(canary.Source), "canary", "its pods are now chosen as those of Ingress %s are; give both the same annotations for balancing.", p.owner.Path())
		case math.Abs(was.millionth-is.millionth) > float64(len(before)):
			v.fail(h.ingressOf(canary.Source), "canary-weight", "would be %g%% in %s; correct the weights there.", 100*is.millionth/maxWeight, p.route.Key)
		}
	}
}
