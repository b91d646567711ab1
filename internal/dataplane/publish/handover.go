package publish

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

// On the shared ports a name can pass between an Ingress's host and a listener's. These are its rivals.

func isShared(listener string) bool {
	return listener == model.SharedHTTP || listener == model.SharedHTTPS
}

// rivals returns the hosts that a host's name may come from, or go to.
func rivals(host string) []string {
	switch listener, name := model.SplitHostName(host); {
	case listener == "":
		return []string{model.HostName(model.SharedHTTP, name), model.HostName(model.SharedHTTPS, name)}
	case isShared(listener):
		return []string{name}
	}
	return nil
}

// serves reports whether a host is to have requests.
func (p *Publisher) serves(host string) bool {
	wanted, exists := p.wanted[host]
	return exists && !wanted.vacant
}

// awaitsRival reports whether a host must stay as NGINX has it, because the one that takes its name over is not there yet.
// The default host of Ingresses never goes, so it waits for a rival only if NGINX has none.
func (p *Publisher) awaitsRival(host string) bool {
	if !p.shared || p.serves(host) && host != model.DefaultHost {
		return false
	}
	return slices.ContainsFunc(rivals(host), func(rival string) bool {
		_, dirty := p.tables.hosts.dirty[rival]
		had, published := p.published[rival]
		return dirty && p.serves(rival) && (host != model.DefaultHost || !published || had.vacant)
	})
}

// awaitsReload reports whether a deleted host must go on serving its name, which NGINX still sends to the
// host's own server block. The workers of the next configuration lack that block, and so turn to the rival.
func (p *Publisher) awaitsReload(host string) bool {
	_, hasBlock := p.has.servers[host]
	return hasBlock && p.published.of(host).server != nil && slices.ContainsFunc(rivals(host), p.serves)
}

// mustStay reports whether a host that is deleted, or has become vacant, cannot be given up yet.
func (p *Publisher) mustStay(host string) bool {
	_, lingers := p.handedOver[host]
	return p.awaitsRival(host) || !p.serves(host) && (lingers || p.awaitsReload(host))
}

// longestOverlap bounds how long a host outlasts the reload that its rival has waited for.
const longestOverlap = 5 * time.Second

// overlap is the workers that a reload has retired. They cannot serve a name's next host, and
// still get the first requests of the connections that they have accepted.
type overlap struct {
	workers []int
	until   time.Time
}

// beginOverlaps keeps the hosts that have stayed for a reload. Call it before that reload's contents are adopted.
func (p *Publisher) beginOverlaps(retired []int) {
	for host := range p.tables.hosts.dirty {
		if _, lingers := p.handedOver[host]; !lingers && !p.serves(host) && p.mustStay(host) {
			p.handedOver[host] = overlap{retired, time.Now().Add(longestOverlap)}
		}
	}
}

func (p *Publisher) endOverlaps() {
	maps.DeleteFunc(p.handedOver, func(_ string, o overlap) bool { return time.Now().After(o.until) || !nginx.AnyRuns(o.workers) })
}

// hasSharedHosts reports whether NGINX still has a host of a shared listener that is on its way out.
func (p *Publisher) hasSharedHosts() bool {
	for host, confirmed := range p.tables.hosts.dirty {
		if listener, _ := model.SplitHostName(host); confirmed != "" && isShared(listener) {
			return true
		}
	}
	return false
}

// wildcardOver returns the Ingress's wildcard that NGINX would match a route's host to, or "".
func wildcardOver(host string) string {
	listener, name := model.SplitHostName(host)
	if label, parent, found := strings.Cut(name, "."); found && label != "*" && isShared(listener) {
		return "*." + parent
	}
	return ""
}

// needsClaim reports whether a route's host would get the server block of a wildcard, unless the default one claims its name.
func (c contents) needsClaim(host string, n needs) bool {
	if !n.takesRequests || len(c.servers) == 0 {
		return false
	}
	if _, isUnder := c.servers[wildcardOver(host)]; !isUnder {
		return false
	}
	_, hasOwn := c.servers[rivals(host)[0]]
	return !hasOwn
}

// claims lists the hosts that need a claim beside these contents.
func (p *Publisher) claims(c contents) (hosts []string) {
	for _, listener := range []string{model.SharedHTTP, model.SharedHTTPS} {
		for host := range p.streams.hostsOf[listener] {
			if c.needsClaim(host, p.wanted.of(host)) {
				hosts = append(hosts, host)
			}
		}
	}
	slices.Sort(hosts)
	return hosts
}
