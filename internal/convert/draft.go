package convert

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// draft is one attempt at the output.
type draft struct {
	*converter
	hosts   []*host
	byName  map[string]*host
	routes  []*routeDraft
	objects []*object
	// taken holds the names that have been given out.
	taken map[store.Key]bool
	// grants holds the names that may be referred to, with the Ingresses that need it.
	grants map[grantID]map[string][]string
}

// object is an object of Gateway API, with only what is worth printing.
type object struct {
	store.Key
	labels      map[string]string
	annotations annotations
	// comment stands above it.
	comment string
	// spec is one of Gateway API's types.
	spec any
	// from is the Ingress to which a fault in the object is put down.
	from *store.Ingress
}

func (c *converter) newDraft() *draft {
	d := &draft{converter: c, byName: map[string]*host{}, taken: map[store.Key]bool{}, grants: map[grantID]map[string][]string{}}
	for _, name := range c.names {
		if h := c.newHost(name); h != nil {
			d.hosts, d.byName[name] = append(d.hosts, h), h
		}
	}
	d.addGateways()
	d.addRoutes()
	d.addGrants()
	d.nameOtherPrograms()
	// In this order, nothing refers to what is not there yet.
	kinds := []store.Kind{store.KindReferenceGrant, store.KindGateway, store.KindHTTPRoute, store.KindTLSRoute}
	slices.SortFunc(d.objects, func(a, b *object) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return d
}

func (d *draft) count() map[store.Kind]int {
	counts := map[store.Kind]int{}
	for _, o := range d.objects {
		counts[o.Kind]++
	}
	return counts
}

// freeName adds a number to a name that is taken. What an earlier conversion wrote may be replaced, and nothing else.
func (d *draft) freeName(kind store.Kind, namespace, name string) store.Key {
	for number := 1; ; number++ {
		key := store.Key{Kind: kind, Namespace: namespace, Name: name}
		if number > 1 {
			key.Name += "-" + strconv.Itoa(number)
		}
		if key.Name = fit(key.Name); !d.taken[key] && !d.isOthers(key) {
			d.taken[key] = true
			return key
		}
	}
}

func (d *draft) isOthers(key store.Key) bool {
	switch existing := store.Get[store.Object](d.before.objects, key).(type) {
	case *store.Route:
		return existing.Annotations[fromIngress] == ""
	case *store.Gateway:
		return existing.Annotations[fromIngress] == "" && (existing.Origin != nil || existing.UID != "") // else it is a stand-in
	}
	return false
}

// fit shortens a name that is too long for an object or a listener.
func fit(name string) string {
	if len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	digest := model.Digest(name)
	return strings.TrimRight(name[:validation.DNS1123SubdomainMaxLength-len(digest)-1], ".-") + "-" + digest
}

// nameIn writes an Ingress as an object in this namespace names it.
func nameIn(namespace string, ing *store.Ingress) string {
	return strings.TrimPrefix(ing.Path(), namespace+"/")
}
