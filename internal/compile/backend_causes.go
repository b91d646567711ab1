package compile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// CheckBackend is View.CheckBackend for a backend of the model.
func (c *Compiler) CheckBackend(name string) *BackendProblem {
	c.mu.Lock()
	defer c.mu.Unlock()
	return (&View{c: c, preview: true}).CheckBackend(BackendRefOf(name))
}

// portList prints as one value, so that messages with different lists have the same cause.
type portList []store.ServicePort

func (list portList) String() string {
	const most = 8
	var texts []string
	for _, p := range list[:min(len(list), most)] {
		text := strconv.Itoa(int(p.Port))
		if p.UDP {
			text += "/UDP"
		}
		if p.Name != "" {
			text += " (" + p.Name + ")"
		}
		texts = append(texts, text)
	}
	if len(list) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(texts, ", "), len(list)-most)
	}
	return strings.Join(texts, ", ")
}

// NoSuchPort says that a Service lacks the port, and lists those that it has.
func (r BackendRef) NoSuchPort(service *store.Service) diagnostic.Text {
	if r.UDP {
		r.Port += "/UDP"
	}
	if len(service.Ports) == 0 {
		return diagnostic.Textf("%s has no port %s, nor any other; add it.", service.Key, r.Port)
	}
	return diagnostic.Textf("%s has no port %s; name one of its ports: %s.", service.Key, r.Port, portList(service.Ports))
}

// whyNoPods is for a port with no pod that serves.
func whyNoPods(service *store.Service, port store.ServicePort, all []*store.Slice) string {
	var hasPods bool
	var withPort []store.Endpoint
	for _, slice := range all {
		hasPods = hasPods || len(slice.Endpoints) > 0
		if _, has := portIn(slice, port); has {
			withPort = append(withPort, slice.Endpoints...)
		}
	}
	switch {
	case !hasPods:
		return fmt.Sprintf("%s has no pods; scale them up, or check that its selector matches them.", service.Key)
	case len(withPort) == 0 && port.Target.Type == intstr.String:
		return fmt.Sprintf("%s has the targetPort %q, and none of its pods has a port of that name; name the containerPort so, or write its number.", service.Key, port.Target.StrVal)
	case len(withPort) == 0:
		return fmt.Sprintf("%s has pods, but none with an endpoint for its port %d; check that port's name and targetPort.", service.Key, port.Port)
	case slices.ContainsFunc(withPort, func(pod store.Endpoint) bool { return !pod.Terminating }):
		return fmt.Sprintf("%s has pods, but none is ready; check their readiness probes.", service.Key)
	}
	return fmt.Sprintf("%s has only terminating pods, which no longer serve; start new ones.", service.Key)
}
