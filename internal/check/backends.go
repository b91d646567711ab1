package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// use is one path that leads to a backend.
type use struct {
	ingress    *subject
	host, path string
	backend    backend
}

// backend is a port of a Service. ingress-nginx keeps canaries and balancing by backend, and Genkan by route.
type backend struct{ namespace, service, port string }

func (b backend) String() string { return "Service " + b.service }

// backendUsers holds what tells a route from the others of its backend.
type backendUsers struct {
	// canaryOn holds a canary that leads to the backend, and splitBy one that takes a share of its requests.
	canaryOn, splitBy map[backend]use
	// primaries holds the ordinary Ingress of each host and path that has a canary.
	primaries map[[2]string]*subject
	// balancing holds an Ingress for each way in which the backend is balanced, and connecting one for each way in which it is reached.
	balancing, connecting ways
}

type ways map[backend]map[string]*subject

func (w ways) add(u use, way string) {
	if w[u.backend] == nil {
		w[u.backend] = map[string]*subject{}
	}
	w[u.backend][way] = u.ingress
}

// other returns the first user of the backend whose way clashes, or nil.
func (w ways) other(b backend, clashes func(way string) bool) (other *subject) {
	for way, user := range w[b] {
		if clashes(way) && (other == nil || user.Path() < other.Path()) {
			other = user
		}
	}
	return other
}

func (s *subject) backendUses() (uses []use) {
	add := func(host, path string, service *networkingv1.IngressServiceBackend) {
		if service != nil {
			uses = append(uses, use{s, host, path, backend{s.Namespace, service.Name, cmp.Or(service.Port.Name, fmt.Sprint(service.Port.Number))}})
		}
	}
	for _, rule := range s.Spec.Rules {
		for _, path := range cmp.Or(rule.HTTP, &networkingv1.HTTPIngressRuleValue{}).Paths {
			add(rule.Host, path.Path, path.Backend.Service)
		}
	}
	if s.Spec.DefaultBackend != nil && len(s.Spec.Rules) == 0 {
		add("", "/", s.Spec.DefaultBackend.Service)
	}
	return uses
}

// balancedBy returns the annotation that ties requests to pods, with its value, or "".
func (s *subject) balancedBy() string {
	for _, name := range []string{"affinity", "upstream-hash-by"} {
		if text := s.annotation(name); text != "" {
			return name + ": " + value.Quote(text)
		}
	}
	return ""
}

// connectsBy returns what a connection to a pod is good for.
func (s *subject) connectsBy() string {
	protocol := strings.ToUpper(cmp.Or(s.annotation("backend-protocol"), "HTTP"))
	if !strings.HasSuffix(protocol, "S") {
		return protocol
	}
	return protocol + " " + s.annotation("proxy-ssl-secret")
}

func findBackendUsers(run *run) backendUsers {
	users := backendUsers{map[backend]use{}, map[backend]use{}, map[[2]string]*subject{}, ways{}, ways{}}
	var ordinary []use
	canaries := map[[2]string]use{}
	for _, key := range slices.SortedFunc(slices.Values(run.ingresses()), func(a, b store.Key) int { return cmp.Compare(b.Path(), a.Path()) }) {
		s := &subject{Ingress: store.Get[*store.Ingress](run.objects, key), prefix: run.AnnotationsPrefix + "/"}
		if !s.enabled("canary") {
			ordinary = append(ordinary, s.backendUses()...)
			continue
		}
		for _, u := range s.backendUses() {
			canaries[[2]string{u.host, u.path}], users.canaryOn[u.backend] = u, u
		}
	}
	for _, u := range ordinary {
		if canary, split := canaries[[2]string{u.host, u.path}]; split {
			users.splitBy[u.backend], users.primaries[[2]string{u.host, u.path}] = canary, u.ingress
		}
		users.balancing.add(u, u.ingress.balancedBy())
		users.connecting.add(u, u.ingress.connectsBy())
	}
	return users
}

// compare names what an Ingress gets in ingress-nginx from the others that share its backends.
func (users backendUsers) compare(s *subject) {
	told := map[diagnostic.Text]bool{}
	differs := func(format string, args ...any) {
		if message := diagnostic.Textf(format, args...); !told[message] {
			told[message] = true
			s.differs("spec.rules", "%s", message)
		}
	}
	for _, u := range s.backendUses() {
		primary := users.primaries[[2]string{u.host, u.path}]
		if primary != nil && primary.annotation("custom-http-errors") != "" {
			differs("ingress-nginx asks the canary for the error pages of Ingress %s. Genkan asks the default backend.", primary.Path())
		}
		if s.enabled("canary") {
			if other := users.balancing.other(u.backend, func(string) bool { return true }); other != nil {
				differs("%s is also that of Ingress %s, so ingress-nginx may answer 404 there. Genkan serves both.", u.backend, other.Path())
			}
			continue
		}
		if canary, shared := users.canaryOn[u.backend]; shared {
			differs("%s is also that of the canary %s, so ingress-nginx may answer 404 here. Genkan serves it.", u.backend, canary.ingress.Path())
		} else if canary, split := users.splitBy[u.backend]; split && primary == nil {
			differs("in ingress-nginx the canary %s takes its share of every route to %s. Genkan keeps it to its own host and path.", canary.ingress.Path(), u.backend)
		}
		isHash := func(way string) bool { return strings.HasPrefix(way, "upstream-hash-by") }
		if other := users.balancing.other(u.backend, func(way string) bool { return way != s.balancedBy() && (isHash(way) || isHash(s.balancedBy())) }); other != nil {
			differs("Ingress %s balances %s in another way. ingress-nginx keeps one way for both, and Genkan each one's own.", other.Path(), u.backend)
		}
		if other := users.connecting.other(u.backend, func(way string) bool { return way != s.connectsBy() }); other != nil {
			differs("Ingress %s reaches %s with another protocol or client certificate. ingress-nginx lets either use the other's connections. Genkan keeps them apart.",
				other.Path(), u.backend)
		}
	}
}
