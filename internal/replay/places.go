package replay

import (
	"encoding/json"
	"maps"
	"regexp"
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
	// ports holds NGINX's for the listeners of Gateways with addresses of their own.
	ports map[string]int
	// byNamespace holds the hosts that have backends there.
	byNamespace map[string][]string
	// shared is the default backend, which also writes error pages.
	shared compile.BackendRef

	signatures map[string]string
	known      map[[3]string]*places
}

func newAtlas(serving *check.Serving) *atlas {
	a := &atlas{
		upstreams: upstreams{services: map[string][]*store.Service{}, uses: usesIn(serving.Model), former: usesIn(serving.Before), foreign: usesIn(serving.Others...)},
		hosts:     byHostname(serving.Model), formerHosts: byHostname(serving.Before), foreignHosts: byHostname(serving.Others...),
		whole: serving.Whole, shared: refOf(serving.Model.Global.Settings.DefaultBackend),
		ports: map[string]int{}, byNamespace: map[string][]string{}, signatures: map[string]string{}, known: map[[3]string]*places{},
	}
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

func (a *atlas) placesOf(q *request) *places {
	key := [3]string{q.host, q.upstream, q.canary}
	found := a.known[key]
	if found == nil {
		if len(a.known) >= maxRemembered {
			clear(a.known)
		}
		key = [3]string{clip(q.host), clip(q.upstream), clip(q.canary)}
		found = a.search(key[0], key[1], key[2])
		a.known[key] = found
	}
	return found
}

// clip copies a name out of its line, and cuts it to a length that no real name has.
func clip(name string) string { return strings.Clone(name[:min(len(name), 300)]) }

func (a *atlas) search(host, upstream, canary string) *places {
	p := &places{}
	hostnames := a.candidates(upstream, canary, &p.origin)
	var all []place
	if host != "" {
		all = a.placesFor(host)
		p.ways = string([]byte{byte(len(all))})
		a.checkHost(host, &p.origin)
	} else {
		hostnames = slices.Compact(slices.Sorted(slices.Values(hostnames)))
		p.hosts = len(hostnames)
		for _, hostname := range a.distinct(hostnames) {
			own := a.placesFor(hostname)
			all, p.ways = append(all, own...), p.ways+string([]byte{byte(len(own))})
		}
		if a.isDefault(upstream) && !a.whole {
			p.gap = HostUnknown
		}
	}
	p.encoded, _ = json.Marshal(all) // it has only strings
	return p
}

// candidates returns the hosts from which a request could have reached an upstream.
func (a *atlas) candidates(upstream, canary string, o *origin) []string {
	if a.isDefault(upstream) {
		return slices.AppendSeq(slices.Collect(maps.Keys(a.hosts)), maps.Keys(a.formerHosts))
	}
	current, former := a.hostsOf(upstream, a.uses), a.hostsOf(upstream, a.former)
	if len(current) == 0 && canary != "" {
		current = a.hostsOf(canary, a.uses)
	}
	if o.orphan = len(current) == 0; len(current)+len(former) > 0 {
		return append(current, former...)
	}
	if len(a.hostsOf(upstream, a.foreign)) > 0 {
		o.gap = OtherController
	} else if !a.whole && !a.hasService(upstream) && !a.mentions(upstream) {
		o.gap = UpstreamAbsent
	}
	for namespace := range splits(upstream) {
		current = append(current, a.byNamespace[namespace]...)
	}
	return current
}

// checkHost notes a gap for a name that only the default host would serve, unless the objects show that it has lost its own.
func (a *atlas) checkHost(host string, o *origin) {
	switch {
	case len(covering(a.hosts, host)) > 0 || len(covering(a.formerHosts, host)) > 0:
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

// distinct keeps one of the hosts that treat every request alike. It returns none if too many differ.
func (a *atlas) distinct(hostnames []string) (kept []string) {
	if len(hostnames) <= fewHosts {
		return hostnames
	}
	seen := map[string]bool{}
	for _, hostname := range hostnames {
		if signature := a.signature(hostname); !seen[signature] {
			seen[signature], kept = true, append(kept, hostname)
		}
		if len(kept) > maxHosts {
			return nil
		}
	}
	return kept
}

var (
	// ownName matches the parts of a host that differ among copies, and have no say in where a request goes.
	ownName = regexp.MustCompile(`"source":\{[^{}]*\}|"wafName":\[[^\]]*\]`)
	// testsHost matches a script that may treat names differently.
	testsHost = regexp.MustCompile(`"(?:subject|equals|path|value)":\[[^\]]*(?:host|server_name)`)
)

func (a *atlas) signature(hostname string) string {
	if signature, found := a.signatures[hostname]; found {
		return signature
	}
	var parts []string
	for _, host := range a.hosts[hostname] {
		listener, _ := model.SplitHostName(host.Name)
		text, _ := json.Marshal(model.Host{Name: listener, Routes: host.Routes, Policies: host.Policies, Policy: host.Policy, ServerID: host.ServerID, TLS: host.TLS}) // as for NGINX
		if testsHost.Match(text) {
			text = append(text, hostname...)
		} else if _, parent, _ := strings.Cut(hostname, "."); host.FallsThrough {
			text = append(text, parent...)
		}
		parts = append(parts, ownName.ReplaceAllString(string(text), ""))
	}
	slices.Sort(parts)
	a.signatures[hostname] = strings.Join(parts, "\n")
	return a.signatures[hostname]
}
