package replay

import (
	"iter"
	"regexp"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

const (
	// defaultUpstream is logged for a request that no rule with a Service has taken.
	defaultUpstream = "upstream-default-backend"
	// pagePrefix starts ingress-nginx's name for the Service of the annotation default-backend.
	pagePrefix = "custom-default-backend-"
)

// certainty is an answer that may not be known.
type certainty int

const (
	no certainty = iota
	maybe
	yes
)

// upstreams relates the names that logs give backends to the model's. A log's name is NAMESPACE-SERVICE-PORT,
// in which each part may hold dashes, and the port may be a name or a number.
type upstreams struct {
	// services is by NAMESPACE-SERVICE, as are the other maps.
	services map[string][]*store.Service
	// uses holds what the routes lead to, former what they led to before the edit, and foreign those of other controllers.
	uses, former, foreign map[string][]use
}

// use is a backend on a host.
type use struct {
	ref      compile.BackendRef
	hostname string
}

func refOf(backend string) (ref compile.BackendRef) {
	backend, _, _ = strings.Cut(backend, "@")
	ref.Namespace, backend, _ = strings.Cut(backend, "/")
	ref.Service, ref.Port, _ = strings.Cut(backend, ":")
	return ref
}

func stemOf(ref compile.BackendRef) string { return ref.Namespace + "-" + ref.Service }

// usesIn takes nil for no model.
func usesIn(models ...*compile.Delta) map[string][]use {
	uses, seen := map[string][]use{}, map[use]bool{}
	for _, compiled := range models {
		for hostname, host := range hostsIn(compiled) {
			for ref := range backendsOf(host) {
				if u := (use{ref, hostname}); ref.Service != "" && !seen[u] {
					seen[u], uses[stemOf(ref)] = true, append(uses[stemOf(ref)], u)
				}
			}
		}
	}
	return uses
}

// hostsIn yields the hosts that a request can name, once for each listener. Regex aliases are copies of such hosts.
func hostsIn(compiled *compile.Delta) iter.Seq2[string, *model.Host] {
	return func(yield func(string, *model.Host) bool) {
		if compiled == nil {
			return
		}
		for name, host := range compiled.Hosts {
			_, hostname := model.SplitHostName(name)
			if host != nil && host.Stream == nil && !host.Vacant && !strings.HasPrefix(name, model.PatternHost) && !yield(hostname, host) {
				return
			}
		}
	}
}

// backendsOf returns all that a host's routes name, also on those that are closed.
func backendsOf(host *model.Host) map[compile.BackendRef]bool {
	refs := map[compile.BackendRef]bool{}
	for _, route := range host.Routes {
		for _, outcome := range route.Outcomes() {
			policy := host.Policies[outcome.Policy-1]
			refs[refOf(policy.Fallback)] = true
			if refs[refOf(outcome.Name)] = true; outcome.Name == "" {
				refs[compile.BackendRef{Namespace: policy.Source.Namespace, Service: outcome.Service, Port: outcome.Port}] = true
			}
		}
		for _, canary := range route.Canaries {
			refs[refOf(canary.Backend)] = true
		}
	}
	return refs
}

// splits yields each way to read a log's name as NAMESPACE-SERVICE and a port, which may be empty.
func splits(label string) iter.Seq2[string, string] {
	return func(yield func(stem, port string) bool) {
		label = strings.TrimPrefix(label, pagePrefix)
		for i := range min(len(label), 2*64) { // two names have no more
			if label[i] == '-' && !yield(label[:i], label[i+1:]) {
				return
			}
		}
		yield(label, "")
	}
}

// hasService reports whether the input has the Service and the port that a log names.
func (u *upstreams) hasService(label string) bool {
	for stem, port := range splits(label) {
		for _, service := range u.services[stem] {
			if _, found := (compile.BackendRef{Port: port}).FindPort(service); found {
				return true
			}
		}
	}
	return false
}

func (u *upstreams) service(ref compile.BackendRef) *store.Service {
	for _, service := range u.services[stemOf(ref)] {
		if service.Key == ref.ServiceKey() {
			return service
		}
	}
	return nil
}

var (
	portNumber = regexp.MustCompile(`^\d+$`)
	// furtherPort matches what is far more often the end of another Service's name and its port, as in web-v2-80, than a port's name.
	furtherPort = regexp.MustCompile(`-\d+$`)
)

// names reports whether a log's name is that of a backend. Only the Service can tell which name and number are one port.
func (u *upstreams) names(label string, ref compile.BackendRef) certainty {
	label = strings.TrimPrefix(label, pagePrefix)
	port, found := strings.CutPrefix(label+"-", stemOf(ref)+"-")
	if port = strings.TrimSuffix(port, "-"); !found || ref.Service == "" || port == "" && ref.Port != "" {
		return no
	} else if port == ref.Port {
		return yes
	}
	service := u.service(ref)
	if service != nil {
		logged, hasLogged := compile.BackendRef{Port: port}.FindPort(service)
		if current, hasCurrent := ref.FindPort(service); hasLogged && hasCurrent && logged == current {
			return yes
		}
	}
	isNumber := portNumber.MatchString(port)
	if u.hasService(label) || furtherPort.MatchString(port) || isNumber && (service != nil || portNumber.MatchString(ref.Port)) {
		return no
	}
	return maybe
}

// hostsOf returns those on which a log's name may be a backend.
func (u *upstreams) hostsOf(label string, uses map[string][]use) (hostnames []string) {
	for stem := range splits(label) {
		for _, one := range uses[stem] {
			if u.names(label, one.ref) != no {
				hostnames = append(hostnames, one.hostname)
			}
		}
	}
	return hostnames
}

// mentions reports whether a route names the Service, on any of its ports.
func (u *upstreams) mentions(label string) bool {
	for stem, port := range splits(label) {
		if len(u.uses[stem]) > 0 && portNumber.MatchString(port) {
			return true
		}
	}
	return false
}
