package replay

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

const (
	// maxHosts is the most hosts that one request is tried on. Those with the same routes count once.
	maxHosts = 32
	// fewHosts are each tried, whatever their routes, so that the report can name them.
	fewHosts = 3
	// maxRemembered bounds each cache whose keys come from the log.
	maxRemembered = 10000
	// madeUp is the label that stands for any under a wildcard.
	madeUp = "any-name"
)

// place is the type Place of lua/genkan/replay/logged.lua.
type place struct {
	Host   string `json:"host"`
	Vague  bool   `json:"vague,omitempty"`
	Port   string `json:"port,omitempty"`
	Scheme string `json:"scheme,omitempty"`
}

// places is where a request may have been sent.
type places struct {
	encoded []byte
	origin
}

// origin is what the objects say about a request's host and upstream.
type origin struct {
	// ways has a byte for each host that is tried: the number of its places, which follow each other.
	ways string
	// hosts is how many the request may have been for, if the log names none. Past maxHosts, none is tried.
	hosts int
	// orphan says that no route leads to the upstream.
	orphan bool
	// gap is set if the objects say nothing about the request.
	gap Reason
	// unknownHost is the log's host, if that is the gap.
	unknownHost string
}

// atlas finds the places for requests.
type atlas struct {
	upstreams
	whole bool
	// hosts is by hostname, as are formerHosts and foreignHosts.
	hosts, formerHosts, foreignHosts map[string][]*model.Host
	allHosts                         []string
	// ports holds NGINX's for the listeners of Gateways with addresses of their own.
	ports map[string]int
	// byNamespace holds the hosts that have backends there.
	byNamespace map[string][]string
	// shared is the default backend, which also writes error pages.
	shared compile.BackendRef

	signatures map[string]string
	known      map[[3]string]*places
	leads      map[[3]string]lead
}

func newAtlas(serving *check.Serving) *atlas {
	a := &atlas{
		upstreams: upstreams{services: map[string][]*store.Service{}, uses: usesIn(serving.Model), former: usesIn(serving.Before), foreign: usesIn(serving.Others...)},
		hosts:     byHostname(serving.Model), formerHosts: byHostname(serving.Before), foreignHosts: byHostname(serving.Others...),
		whole: serving.Whole, shared: refOf(serving.Model.Global.Settings.DefaultBackend),
		ports: map[string]int{}, byNamespace: map[string][]string{}, signatures: map[string]string{}, known: map[[3]string]*places{}, leads: map[[3]string]lead{},
	}
	a.allHosts = slices.Sorted(maps.Keys(byHostname(serving.Model, serving.Before)))
	for key, service := range serving.Services {
		stem := key.Namespace + "-" + key.Name
		a.services[stem] = append(a.services[stem], service)
	}
	for _, listener := range serving.Model.Global.Settings.Listeners {
		a.ports[listener.Name] = listener.Port
	}
	for _, uses := range a.uses {
		for _, one := range uses {
			a.byNamespace[one.ref.Namespace] = append(a.byNamespace[one.ref.Namespace], one.hostname)
		}
	}
	return a
}

func byHostname(models ...*compile.Delta) map[string][]*model.Host {
	hosts := map[string][]*model.Host{}
	for _, compiled := range models {
		for hostname, host := range hostsIn(compiled) {
			hosts[hostname] = append(hosts[hostname], host)
		}
	}
	return hosts
}

// isDefault reports whether a log's name says nothing about the route.
func (a *atlas) isDefault(label string) bool {
	return label == "" || label == defaultUpstream || label == stemOf(a.shared)
}

// remembered returns what a cache has for a key, and first makes it if need be. A full cache starts anew.
func remembered[V any](cache map[[3]string]V, key [3]string, find func(key [3]string) V) V {
	found, isKnown := cache[key]
	if !isKnown {
		if len(cache) >= maxRemembered {
			clear(cache)
		}
		key = [3]string{clip(key[0]), clip(key[1]), clip(key[2])}
		found = find(key)
		cache[key] = found
	}
	return found
}

// clip copies a name out of its line, and cuts it to a length that no real name has.
func clip(name string) string { return strings.Clone(name[:min(len(name), 300)]) }

func (a *atlas) placesOf(q *request) *places {
	return remembered(a.known, [3]string{q.upstream, q.canary, q.host}, a.search)
}

func (a *atlas) search(key [3]string) *places {
	upstream, host := key[0], key[2]
	c := remembered(a.leads, [3]string{upstream, key[1]}, a.candidates)
	p, tried := &places{origin: c.origin}, []string{host}
	if host != "" {
		a.checkHost(host, c, &p.origin)
	} else if p.hosts, tried = len(c.hostnames), a.distinct(c.hostnames); a.isDefault(upstream) && !a.whole {
		p.gap = HostUnknown
	}
	var all []place
	for _, hostname := range tried {
		own := a.placesFor(hostname)
		all, p.ways = append(all, own...), p.ways+string([]byte{byte(len(own))})
	}
	p.encoded, _ = json.Marshal(all) // it has only strings
	return p
}

// lead is what an upstream's name tells.
type lead struct {
	origin
	// hostnames holds those from which a request could have reached it, in order.
	hostnames []string
	// anyHost says that a rule with no host leads to it.
	anyHost bool
}

func (a *atlas) candidates(key [3]string) (c lead) {
	upstream, canary := key[0], key[1]
	if a.isDefault(upstream) {
		return lead{hostnames: a.allHosts}
	}
	current := a.hostsOf(upstream, a.uses)
	if len(current) == 0 && canary != "" {
		current = a.hostsOf(canary, a.uses)
	}
	c.orphan, c.hostnames = len(current) == 0, slices.Concat(current, a.hostsOf(upstream, a.former))
	if c.anyHost = slices.Contains(c.hostnames, model.DefaultHost); len(c.hostnames) == 0 {
		if len(a.hostsOf(upstream, a.foreign)) > 0 {
			c.gap = OtherController
		} else if !a.whole && !a.hasService(upstream) && !a.mentions(upstream) {
			c.gap = UpstreamAbsent
		}
		for namespace := range splits(upstream) {
			c.hostnames = append(c.hostnames, a.byNamespace[namespace]...)
		}
	}
	c.hostnames = slices.Compact(slices.Sorted(slices.Values(c.hostnames)))
	return c
}

// checkHost notes a gap for a name that only the default host would serve, unless the objects show that it has lost its own.
func (a *atlas) checkHost(host string, c lead, o *origin) {
	switch {
	case c.anyHost || len(covering(a.hosts, host)) > 0 || len(covering(a.formerHosts, host)) > 0:
	case len(covering(a.foreignHosts, host)) > 0:
		o.gap = OtherController
	case !a.whole && (!o.orphan || o.gap != ""):
		o.gap, o.unknownHost = HostAbsent, host
	}
}

// covering returns the hosts that have a name, or a wildcard over it.
func covering(hosts map[string][]*model.Host, name string) []*model.Host {
	found := slices.Clone(hosts[name])
	for labels := 1; strings.Contains(name, "."); labels++ {
		_, name, _ = strings.Cut(name, ".")
		for _, host := range hosts["*."+name] {
			if labels == 1 || host.Listener != nil {
				found = append(found, host)
			}
		}
	}
	return found
}

// placesFor returns the addresses that serve a name: those of Gateways that have their own, and the shared one.
func (a *atlas) placesFor(name string) (found []place) {
	base := place{Host: name}
	if name == model.DefaultHost {
		base = place{Host: madeUp + ".invalid", Vague: true}
	} else if parent, isWildcard := strings.CutPrefix(name, "*"); isWildcard {
		base = place{Host: madeUp + parent, Vague: true}
	}
	hosts := covering(a.hosts, name)
	isShared := len(hosts) == 0
	if isShared {
		hosts = a.hosts[model.DefaultHost]
	}
	for _, host := range hosts {
		listener, _ := model.SplitHostName(host.Name)
		own := base
		if port, isOwn := a.ports[listener]; !isOwn {
			isShared = true
		} else if own.Port, own.Scheme = strconv.Itoa(port), strings.ToLower(host.Listener.Protocol); !slices.Contains(found, own) && len(found) < maxHosts {
			found = append(found, own)
		}
	}
	slices.SortFunc(found, func(x, y place) int { return strings.Compare(x.Port, y.Port) })
	if isShared {
		found = append(found, base)
	}
	return found
}
