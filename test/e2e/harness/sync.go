package harness

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
)

// SyncName is the name of the Ingress, Service and Secret that [Tenant.Sync] keeps in the
// Genkan's own tenant, for tests that list everything.
const SyncName = "sync"

// progress tells when Genkan has caught up, by sending a marker after the real changes.
type progress struct {
	owner   *Tenant
	changes atomic.Int64

	mu sync.Mutex
	// served holds, for each replica, the number of changes that it is known to serve.
	served map[*Genkan]int64
}

// Sync waits until a running Genkan serves the Ingresses, Services, EndpointSlices and Secrets as
// they now are, and the Gateways, HTTPRoutes and GRPCRoutes. A change whose reload must wait can come later still,
// as can in a cluster a ConfigMap, another kind of Gateway API, or the ports of a dedicated Gateway.
func (n *Tenant) Sync() {
	n.t.Helper()
	g, p := n.genkan, n.genkan.progress
	if !g.Running() {
		return
	}
	ticket := p.changes.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.served[g] >= ticket {
		return // another subtest's marker followed these changes too
	}
	// The marker overtakes a reload, and what comes of one may need another.
	for latest := p.changes.Load(); ; latest = p.changes.Add(1) {
		var before string
		Eventually(n.t, func() error {
			before = g.lastReload()
			if strings.Contains(before, reloadBegins) && g.Running() {
				return errors.New("NGINX is still reloading")
			}
			return nil
		})
		n.awaitMarker(latest)
		if g.lastReload() == before {
			p.served[g] = latest
			return
		}
	}
}

const reloadBegins = "reloading NGINX"

var aboutReload = regexp.MustCompile(`"(?:` + reloadBegins + `|NGINX (?:reloaded|has not reloaded|started))`)

// lastReload returns the last line of the log about a start or a reload.
func (g *Genkan) lastReload() (last string) {
	for line := range strings.Lines(g.Stderr()) {
		if aboutReload.MatchString(line) {
			last = line
		}
	}
	return last
}

func (n *Tenant) awaitMarker(number int64) {
	n.t.Helper()
	g, p := n.genkan, n.genkan.progress
	name := fmt.Sprint(SyncName, "-", number)
	host, early := name+".harness.test", "/"+name+"-early"
	ingress := func(path string) Ingress {
		return Ingress{Name: SyncName, Hosts: []string{host}, Paths: []string{"Prefix " + path + " " + SyncName + ":" + name}, TLS: SyncName}
	}
	send := func(markers []Resource, arrived func() error) {
		n.t.Helper()
		for _, object := range p.owner.Build(markers...) {
			Check(n.t, g.store.put(object))
		}
		Eventually(n.t, func() error {
			if !g.Running() {
				n.t.Fatal("Genkan has ended")
			}
			return arrived()
		})
	}

	// Each kind has a watch of its own, so the marker needs a new object of each in order to work.
	markers, hosts := []Resource{
		Service{Name: SyncName, PortName: name, Pods: []string{name}},
		Secret{Name: SyncName, Cert: CA.Issue(name, host)},
		ingress(early),
	}, []string{host}
	if g.syncsRoutes {
		routes, names := routeMarkers(name)
		markers, hosts = append(markers, routes...), append(hosts, names...)
	}
	send(markers, func() error { return g.servesMarker(name, hosts) })

	// A push removes things last, so the marker can show before its push has ended. A later change cannot.
	send([]Resource{ingress("/")}, func() error {
		if status, body := g.Control(http.MethodGet, "/configuration/hosts?name="+host, ""); !strings.Contains(body, host) || strings.Contains(body, early) {
			return fmt.Errorf("Genkan has not caught up: %s (status %d) is missing, or still has the path %s", host, status, early)
		}
		return nil
	})
}

// servesMarker sends no request, which settings such as global auth could refuse and logs would show.
func (g *Genkan) servesMarker(name string, hosts []string) error {
	address, host := g.progress.owner.PodIP(SyncName, name).String(), hosts[0]
	for path, wanted := range map[string][]string{"/configuration/hosts": hosts, "/configuration/backends": {`"` + address + `"`}} {
		status, body := g.Control(http.MethodGet, path, "")
		for _, want := range wanted {
			if !strings.Contains(body, want) {
				return fmt.Errorf("Genkan has not caught up: %s (status %d) lacks %s", path, status, want)
			}
		}
	}
	if g.Manifests != "" {
		return nil // files come in one order, whatever their kind
	}
	conn, err := g.Dial(Request{}, g.HTTPSPort)
	if err != nil {
		return err
	}
	secure := tls.Client(conn, Request{}.tlsConfig(host))
	defer secure.Close()
	if err := secure.Handshake(); err != nil {
		return err
	}
	if got := secure.ConnectionState().PeerCertificates[0].Subject.CommonName; got != name {
		return fmt.Errorf("Genkan has not caught up: it presents %q for %s", got, host)
	}
	return nil
}
