package harness

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Tenant is a namespace, a host name, the pods behind it and a client in front of it.
type Tenant struct {
	Namespace string
	Host      string // NAMESPACE.test

	t         testing.TB
	genkan    *Genkan
	addresses map[string]netip.Addr // guarded by addressBook

	mu       sync.Mutex
	declared map[string]bool
	handlers map[string]http.HandlerFunc
	hits     []Hit
}

var serial atomic.Int64

// NewTenant makes a tenant whose failures go to t. Its objects stay as long as the Genkan does.
func (g *Genkan) NewTenant(t testing.TB) *Tenant {
	t.Helper()
	return g.NamedTenant(t, fmt.Sprint("tenant-", serial.Add(1)))
}

// NamedTenant is NewTenant for a namespace whose name matters. No other test may use that name.
func (g *Genkan) NamedTenant(t testing.TB, namespace string) *Tenant {
	t.Helper()
	Check(t, g.store.addNamespace(namespace))
	return &Tenant{
		Namespace: namespace, Host: namespace + ".test", t: t, genkan: g,
		addresses: map[string]netip.Addr{}, declared: map[string]bool{}, handlers: map[string]http.HandlerFunc{},
	}
}

// Expand fills in {ns} and {host}.
func (n *Tenant) Expand(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "{ns}", n.Namespace), "{host}", n.Host)
}

func (n *Tenant) expandAll(texts []string) []string {
	expanded := make([]string, len(texts))
	for i, text := range texts {
		expanded[i] = n.Expand(text)
	}
	return expanded
}

func (n *Tenant) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: n.Namespace, Name: name}
}

// Apply creates or replaces the resources and, if Genkan runs, waits as [Tenant.Sync] does.
func (n *Tenant) Apply(resources ...Resource) {
	n.t.Helper()
	n.Put(resources...)
	n.Sync()
}

// Put is Apply without the wait. In a manifests folder, objects age in the order of their first Put.
func (n *Tenant) Put(resources ...Resource) {
	n.t.Helper()
	for _, object := range n.Build(resources...) {
		Check(n.t, n.genkan.store.put(object))
	}
}

// CreateMany is a quicker Put for many new objects, which arrive in no order. In a manifests
// folder they share a file, so they cannot be changed or deleted afterwards.
func (n *Tenant) CreateMany(resources ...Resource) {
	n.t.Helper()
	Check(n.t, n.genkan.store.create(n.Build(resources...)))
}

// Build returns the objects that Put would store, for a test that delivers them some other way.
func (n *Tenant) Build(resources ...Resource) []client.Object {
	var others, users []client.Object
	var implied []Resource
	for _, resource := range resources {
		objects := resource.build(n)
		n.declare(objects[0])
		if _, skip := resource.(absent); skip {
			continue
		}
		if wrapped, ok := resource.(edited); ok {
			resource = wrapped.Resource
		}
		if user, ok := resource.(implier); ok {
			users, implied = append(users, objects...), append(implied, user.implied(n)...)
		} else {
			others = append(others, objects...)
		}
	}
	for _, resource := range implied {
		if n.declare(resource.build(n)[0]) {
			others = append(others, n.Build(resource)...)
		}
	}
	return slices.Concat(others, users)
}

// implier is a resource that needs others in order to work.
type implier interface{ implied(n *Tenant) []Resource }

// declare reports whether the object is new to the tenant.
func (n *Tenant) declare(object client.Object) bool {
	key := objectKey(object)
	n.mu.Lock()
	defer n.mu.Unlock()
	known := n.declared[key]
	n.declared[key] = true
	return !known
}

// Delete removes the resources, of which only the names matter, and waits like Apply.
func (n *Tenant) Delete(resources ...Resource) {
	n.t.Helper()
	n.Remove(resources...)
	n.Sync()
}

// Remove is Delete without the wait.
func (n *Tenant) Remove(resources ...Resource) {
	n.t.Helper()
	for _, resource := range resources {
		for _, object := range resource.build(n) {
			Check(n.t, n.genkan.store.remove(object))
		}
	}
}
