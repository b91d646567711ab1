package gateway

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Kinds of unit besides objects and hosts, and of what units depend on besides objects.
const (
	// kindMerge is the unit that puts a Gateway's listeners and those of its ListenerSets together.
	kindMerge store.Kind = "merge"
	// kindPorts is the one unit that decides which ports NGINX opens.
	kindPorts  store.Kind = "ports"
	kindGrants store.Kind = "grants"
	kindPlace  store.Kind = "place"
	kindClaim  store.Kind = "claim"
)

// compiled is what a unit depends on if it reads what the front end has made of an object.
func compiled(key store.Key) store.Key {
	key.Kind = "compiled " + key.Kind
	return key
}

// FrontEnd is what is remembered between passes.
type FrontEnd struct {
	defaults   *policy.Defaults
	controller string
	tls        backendPolicies

	grants   map[store.Key]*store.ReferenceGrant
	grantsIn map[string][]*store.ReferenceGrant
	classes  map[string]*class
	gateways map[store.Key]*gateway
	// declared holds Gateways and ListenerSets by themselves, and sets the ListenerSets of each Gateway, oldest first.
	declared map[store.Key]*parent
	sets     map[store.Key][]*parent
	// parents holds them once their listeners have met, and merged holds what each Gateway has come to.
	parents map[store.Key]*parent
	merged  map[store.Key]*merged
	// placed holds the listeners of each hostname on each port, oldest first. Only shared Gateways make more than one.
	placed map[place][]*listener
	// sharedPlaces counts the places on the shared ports, and portOwners holds the Gateway on each port of the pools.
	sharedPlaces int
	portOwners   map[int]store.Key

	routes map[store.Key]*route
	// claims holds the routes that name a hostname at an address, oldest first.
	claims map[claim][]*route
	// affinity holds, by backend, the routes whose sessions hold on other routes too, oldest first.
	affinity map[string][]*route
	// verdicts holds, by host and route, why a route is not served there as it is written.
	verdicts map[string]map[store.Key]verdict
	// attached counts the accepted routes of each listener. uncounted holds the routes to count anew.
	attached  map[listenerID]int
	uncounted map[store.Key]struct{}
	// users counts, for each Service and Gateway, the routes that lead from one to the other.
	users map[store.Key]map[store.Key]int
}

// New returns the front end for Gateway API.
func New() *FrontEnd {
	return &FrontEnd{
		tls:    newBackendPolicies(),
		grants: map[store.Key]*store.ReferenceGrant{}, grantsIn: map[string][]*store.ReferenceGrant{},
		classes: map[string]*class{}, gateways: map[store.Key]*gateway{},
		declared: map[store.Key]*parent{}, sets: map[store.Key][]*parent{},
		parents: map[store.Key]*parent{}, merged: map[store.Key]*merged{},
		placed: map[place][]*listener{}, portOwners: map[int]store.Key{},
		routes: map[store.Key]*route{}, claims: map[claim][]*route{}, verdicts: map[string]map[store.Key]verdict{},
		affinity: map[string][]*route{}, attached: map[listenerID]int{}, uncounted: map[store.Key]struct{}{}, users: map[store.Key]map[store.Key]int{},
	}
}

// view is the compiler's view of one unit, with the front end's own state.
type view struct {
	*compile.View
	all *FrontEnd
	// candidate stands in for the stored route of its name, in a preview.
	candidate *route
}

func (f *FrontEnd) view(pass *compile.Pass, unit store.Key) *view {
	return &view{View: pass.View(unit), all: f}
}

// Configure implements compile.FrontEnd.
func (f *FrontEnd) Configure(pass *compile.Pass) []*model.Profile {
	v := f.view(pass, store.Key{})
	f.defaults, f.controller = policy.NewDefaults(v.Config(), v.Options().Disk), v.Options().GatewayController
	for _, kind := range store.GatewayKinds {
		pass.MarkAll(kind)
	}
	for at := range f.placed {
		pass.Mark(compile.HostUnit(at.hostName()))
	}
	return ruleProfiles(v.View)
}

// Compile implements compile.FrontEnd. Each kind of unit reads the results of those before it.
func (f *FrontEnd) Compile(pass *compile.Pass, changed []store.Key) {
	for _, key := range changed {
		if slices.Contains(store.GatewayKinds, key.Kind) {
			pass.Mark(key)
		}
	}
	compileAll := func(update func(*compile.Pass, store.Key), kinds ...store.Kind) {
		for _, kind := range kinds {
			for unit := range pass.Dirty(kind) {
				update(pass, unit)
			}
		}
	}
	compileAll(f.updateGrant, store.KindReferenceGrant)
	compileAll(f.updateClass, store.KindGatewayClass)
	compileAll(f.updateGateway, store.KindGateway)
	compileAll(f.updateListenerSet, store.KindListenerSet)
	compileAll(f.updateMerge, kindMerge)
	compileAll(f.updatePorts, kindPorts)
	compileAll(f.updateBackendPolicy, store.KindBackendTLSPolicy)
	compileAll(f.updateRoute, store.RouteKinds...)
	f.reportBackendPolicies(pass)
}

// CompileHosts implements compile.FrontEnd.
func (f *FrontEnd) CompileHosts(pass *compile.Pass) {
	for unit := range pass.Dirty(compile.KindHost) {
		port, hostname := model.SplitHostName(unit.Name)
		if port == "" {
			continue
		}
		v := f.view(pass, unit)
		// A host that waits stays as it was, rather than be served half-known.
		if b := buildHost(v, place{port, hostname}); pass.Finish(v.View) {
			host, record := b.result()
			pass.SetHost(unit.Name, policy.WithSignInPaths(host), record)
			f.setVerdicts(pass, unit.Name, b.verdicts)
		}
	}
	f.countRoutes(pass)
}

// Search implements compile.FrontEnd.
func (f *FrontEnd) Search(host string, matches func(string) bool) bool {
	port, hostname := model.SplitHostName(host)
	return port != "" && slices.ContainsFunc(f.claims[place{port, hostname}.claim()], func(r *route) bool {
		return slices.Contains(r.hosts, host) && (matches(r.Path()) || r.hasPath(matches))
	})
}
