package harness

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// Hit is one request as a backend saw it.
type Hit struct {
	*http.Request // its Body is already read

	Service, Pod string
	Content      []byte // the body
	Time         time.Time
}

// pod is whatever answers at one address.
type pod struct {
	tenant        *Tenant
	service, name string
}

// addressBook hands out addresses, and tells the shared listeners whose each one is.
var addressBook = struct {
	sync.Mutex

	pods map[netip.Addr]pod
	last map[netip.Addr]netip.Addr
}{pods: map[netip.Addr]pod{}, last: map[netip.Addr]netip.Addr{}}

var (
	serviceRange = netip.MustParseAddr("10.98.1.0")
	podRange     = netip.MustParseAddr("10.99.1.0")
	podRange6    = netip.MustParseAddr("fd00:99::100")
)

func addressKey(start netip.Addr, service, name string) string {
	return start.String() + "/" + service + "/" + name
}

// address returns the pod's address in a range, the same one each time.
func (n *Tenant) address(start netip.Addr, service, name string) netip.Addr {
	addressBook.Lock()
	defer addressBook.Unlock()
	key := addressKey(start, service, name)
	if known, ok := n.addresses[key]; ok {
		return known
	}
	last, ok := addressBook.last[start]
	if !ok {
		last = start
	}
	next := last.Next()
	addressBook.last[start], addressBook.pods[next], n.addresses[key] = next, pod{n, service, name}, next
	return next
}

// clusterIP returns a Service's address. An API server picks those of Genkan's own Services at random from the same range.
func (n *Tenant) clusterIP(service string) netip.Addr {
	name := service + "-cluster-ip"
	cluster, isCluster := n.genkan.store.(*clusterStore)
	for {
		address := n.address(serviceRange, service, name)
		if !isCluster || !cluster.hasGivenAway(address, n.Namespace, service) {
			return address
		}
		addressBook.Lock()
		delete(n.addresses, addressKey(serviceRange, service, name))
		addressBook.Unlock()
	}
}

func podAt(local net.Addr) (pod, bool) {
	addressBook.Lock()
	defer addressBook.Unlock()
	found, ok := addressBook.pods[netip.MustParseAddrPort(local.String()).Addr().Unmap()]
	return found, ok
}

// PodIP is the IPv4 address of a Service's pod.
func (n *Tenant) PodIP(service, name string) netip.Addr { return n.address(podRange, service, name) }

// Outside makes a server that no Service selects, and gives it the DNS names. Like every pod it
// also speaks HTTP on port 80 and TLS on 443. Its hits carry name as both Service and Pod.
func (n *Tenant) Outside(name string, dnsNames ...string) netip.Addr {
	address := n.PodIP(name, name)
	for _, dnsName := range dnsNames {
		DNS.Set(n.Expand(dnsName), address)
	}
	return address
}

// OutsideAt is Outside at a fixed address, which no other test may use meanwhile.
func (n *Tenant) OutsideAt(address netip.Addr, name string, dnsNames ...string) {
	addressBook.Lock()
	addressBook.pods[address] = pod{n, name, name}
	addressBook.Unlock()
	for _, dnsName := range dnsNames {
		DNS.Set(dnsName, address)
	}
}

// Handle sets how one pod, a Service or, under the name "", any other pod answers HTTP and FastCGI.
// A nil handler brings back the usual answer: 200 and "served by POD".
func (n *Tenant) Handle(serviceOrPod string, handler http.HandlerFunc) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.handlers[serviceOrPod] = handler
}

// Hits lists every request that the tenant's pods have had, oldest first.
func (n *Tenant) Hits() []Hit { return n.hitsSince(0) }

func (n *Tenant) hitCount() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.hits)
}

func (n *Tenant) hitsSince(count int) []Hit {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.hits[count:])
}

// record notes a request and returns the handler that the test set for the pod, if any.
func (p pod) record(request *http.Request, body []byte) http.HandlerFunc {
	n := p.tenant
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hits = append(n.hits, Hit{Request: request, Service: p.service, Pod: p.name, Content: body, Time: time.Now()})
	for _, name := range []string{p.name, p.service, ""} {
		if handler := n.handlers[name]; handler != nil {
			return handler
		}
	}
	return nil
}
