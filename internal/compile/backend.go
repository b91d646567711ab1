package compile

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// BackendRef is a port of a Service: its name or number, or empty for the first.
type BackendRef struct {
	Namespace, Service, Port string
	ViaClusterIP, UDP        bool
}

const (
	clusterIPSuffix = "@cluster-ip"
	udpSuffix       = "@udp"
)

// Key names the backend's unit. Its Name is the backend's name in the model, such as shop/web:80.
func (r BackendRef) Key() store.Key {
	name := r.Namespace + "/" + r.Service + ":" + r.Port
	if r.ViaClusterIP {
		name += clusterIPSuffix
	}
	if r.UDP {
		name += udpSuffix
	}
	return store.Key{Kind: kindBackend, Name: name}
}

// BackendRefOf returns the reference that has a backend's name.
func BackendRefOf(name string) BackendRef { return refOf(store.Key{Name: name}) }

func refOf(key store.Key) (r BackendRef) {
	name := key.Name
	name, r.UDP = strings.CutSuffix(name, udpSuffix)
	name, r.ViaClusterIP = strings.CutSuffix(name, clusterIPSuffix)
	r.Namespace, name, _ = strings.Cut(name, "/")
	r.Service, r.Port, _ = strings.Cut(name, ":")
	return r
}

// ServiceKey names the Service.
func (r BackendRef) ServiceKey() store.Key {
	return store.Key{Kind: store.KindService, Namespace: r.Namespace, Name: r.Service}
}

// FindPort looks by name or number, and then, as ingress-nginx does, by target port.
func (r BackendRef) FindPort(service *store.Service) (store.ServicePort, bool) {
	for _, matches := range []func(store.ServicePort) bool{
		func(p store.ServicePort) bool {
			return r.Port == "" || p.Name == r.Port || strconv.Itoa(int(p.Port)) == r.Port
		},
		func(p store.ServicePort) bool { return p.Target.String() == r.Port },
	} {
		if i := slices.IndexFunc(service.Ports, func(p store.ServicePort) bool { return p.UDP == r.UDP && matches(p) }); i >= 0 {
			return service.Ports[i], true
		}
	}
	// An ExternalName Service need not list its ports.
	number, err := strconv.ParseUint(r.Port, 10, 16)
	return store.ServicePort{Port: int32(number)}, err == nil && service.ExternalName != ""
}

// BackendProblem is why a backend can have no endpoints.
type BackendProblem struct {
	Reason  diagnostic.Reason
	Message diagnostic.Text
	// Absent is the Service, if it does not exist.
	Absent store.Key
}

// CheckBackend says why a backend can have no endpoints, or returns nil.
func (v *View) CheckBackend(r BackendRef) *BackendProblem {
	key := r.ServiceKey()
	service := Read[*store.Service](v, key)
	if service == nil {
		return &BackendProblem{Reason: diagnostic.Missing, Message: diagnostic.Textf("%s %s.", key, diagnostic.DoesNotExist), Absent: key}
	}
	_, hasPort := r.FindPort(service)
	switch name := service.ExternalName; {
	case !hasPort:
		return &BackendProblem{Reason: diagnostic.Missing, Message: r.NoSuchPort(service)}
	case name != "" && v.Options().DisableExternalName:
		return &BackendProblem{Reason: diagnostic.Forbidden, Message: diagnostic.Textf("%s is of type ExternalName, which --disable-svc-external-name forbids.", key)}
	case name != "" && value.IsLocalName(name) && !v.Options().AllowsLocal(v.Config()):
		return &BackendProblem{Reason: diagnostic.Forbidden, Message: diagnostic.Textf("%s leads to %s, %s", key, value.Quote(name), LocalAdvice)}
	}
	return nil
}

// NeedsLookup reports whether a request may have to wait for DNS to find a backend's endpoints.
func (v *View) NeedsLookup(r BackendRef) bool {
	service := Read[*store.Service](v, r.ServiceKey())
	return service != nil && service.ExternalName != ""
}

// LocalAdvice ends the message that refuses a local address.
const LocalAdvice = "a loopback or link-local address; use another, or have the administrator set allow-local-addresses."

func buildBackend(v *View, key store.Key) *model.Backend {
	r := refOf(key)
	backend := &model.Backend{Name: key.Name, Label: strings.TrimSuffix(r.Namespace+"-"+r.Service+"-"+r.Port, "-"), Endpoints: []model.Endpoint{}}
	service := Read[*store.Service](v, r.ServiceKey())
	if problem := v.CheckBackend(r); problem != nil {
		backend.Unready = problem.Message.String()
		return backend
	}
	backend.Sticky = cmp.Or(v.c.affinity[key], v.c.offeredAffinity[key])
	port, _ := r.FindPort(service)
	switch {
	case service.ExternalName != "":
		target := model.Endpoint{Address: service.ExternalName, Port: cmp.Or(port.Target.IntVal, port.Port)}
		if _, err := netip.ParseAddr(target.Address); err == nil {
			backend.Endpoints = []model.Endpoint{target}
		} else {
			backend.External, backend.Trusted = &target, v.Options().AllowsLocal(v.Config())
		}
	case r.ViaClusterIP && service.ClusterIP != "":
		backend.Endpoints = []model.Endpoint{{Address: service.ClusterIP, Port: port.Port}}
		if pods := new(model.Backend); len(v.slices(service)) > 0 { // manifests need not list them
			v.addPods(pods, service, port)
			backend.Unready = pods.Unready
		}
	default:
		v.addPods(backend, service, port)
	}
	return backend
}

func (v *View) slices(service *store.Service) []*store.Slice {
	v.Depend(store.Key{Kind: store.KindSlice, Namespace: service.Namespace, Name: service.Name})
	return v.c.store.Slices(service.Key)
}

func (v *View) addPods(backend *model.Backend, service *store.Service, port store.ServicePort) {
	var near []model.Endpoint
	useZones := v.Options().TopologyAwareRouting && v.Options().Zone != "" && service.Topology
	all := v.slices(service)
	for _, slice := range all {
		number, has := portIn(slice, port)
		if !has {
			continue
		}
		for _, pod := range slice.Endpoints {
			endpoint := model.Endpoint{Address: pod.Address, Port: number, Pod: pod.Pod}
			switch {
			case pod.Ready:
				backend.Endpoints = append(backend.Endpoints, endpoint)
				useZones = useZones && len(pod.Zones) > 0 // hints count only when every endpoint has one
				if slices.Contains(pod.Zones, v.Options().Zone) {
					near = append(near, endpoint)
				}
			case pod.Draining:
				backend.Draining = append(backend.Draining, endpoint)
			}
		}
	}
	if useZones && len(near) > 0 {
		backend.Endpoints = near
	}
	switch {
	case len(backend.Endpoints) > 0:
	case len(backend.Draining) > 0: // with no ready pod, one that still serves is better than a 503
		backend.Endpoints, backend.Draining, backend.Terminating = backend.Draining, nil, true
		backend.Unready = fmt.Sprintf("%s has no ready pod; those that are terminating get its traffic until they stop.", service.Key)
	default:
		backend.Unready = whyNoPods(service, port, all)
	}
	backend.Endpoints, backend.Draining = sortedEndpoints(backend.Endpoints), sortedEndpoints(backend.Draining)
}

// portIn returns the number that a Service's port has on the pods of a slice.
func portIn(slice *store.Slice, port store.ServicePort) (number int32, has bool) {
	if i := slices.IndexFunc(slice.Ports, func(p store.ServicePort) bool { return p.Name == port.Name && p.UDP == port.UDP }); i >= 0 {
		return slice.Ports[i].Port, true
	}
	return port.Target.IntVal, len(slice.Ports) == 0 && port.Target.IntVal != 0
}

func sortedEndpoints(endpoints []model.Endpoint) []model.Endpoint {
	slices.SortFunc(endpoints, func(a, b model.Endpoint) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Port, b.Port), cmp.Compare(a.Pod, b.Pod))
	})
	return slices.CompactFunc(endpoints, func(a, b model.Endpoint) bool { return a.Address == b.Address && a.Port == b.Port })
}

// useBackends moves a user's hold from one list of backends to another.
func (c *Compiler) useBackends(old, current []store.Key) {
	// A host may have thousands, of which a change leaves those at both ends as they are.
	for len(old) > 0 && len(current) > 0 && old[0] == current[0] {
		old, current = old[1:], current[1:]
	}
	for len(old) > 0 && len(current) > 0 && old[len(old)-1] == current[len(current)-1] {
		old, current = old[:len(old)-1], current[:len(current)-1]
	}
	for _, key := range current {
		if c.backends[key]++; c.backends[key] == 1 {
			c.dirty.add(key)
		}
	}
	for _, key := range old {
		if c.backends[key]--; c.backends[key] == 0 {
			delete(c.backends, key)
			c.dirty.add(key)
		}
	}
}

func (c *Compiler) updateBackend(key store.Key) {
	v := c.view(key)
	c.delta.Backends[key.Name] = nil
	if c.backends[key] > 0 {
		c.delta.Backends[key.Name] = buildBackend(v, key)
	}
	c.finish(v)
}
