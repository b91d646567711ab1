package e2e

import (
	"crypto/x509"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// badDay is a mistake, a request that meets it, and what explain must say.
type badDay struct {
	objects []harness.Resource
	url     string
	headers []string
	follow  bool
	// status is what a real request gets. says and never are patterns for wantLines.
	status      int
	says, never []string
}

type (
	resources = []harness.Resource
	texts     = []string
)

func withPaths(paths ...string) resources { return resources{harness.Ingress{Paths: paths}} }

func withAnnotations(annotations harness.Map, more ...harness.Resource) resources {
	return append(resources{harness.Ingress{Annotations: annotations}}, more...)
}

func canaryTo(service string, annotations harness.Map) harness.Ingress {
	annotations["canary"] = "true"
	return harness.Ingress{Name: service, Paths: texts{"Prefix / " + service}, Annotations: annotations}
}

func unservedDays() map[string]badDay {
	other := func(in harness.Ingress) harness.Ingress {
		in.Name, in.Class = "lost", "ngnix"
		return in
	}
	const mistyped = `Not served Ingress {ns}/lost: spec.ingressClassName: has the class "ngnix", and there is no such IngressClass; set spec.ingressClassName to nginx\.`
	return map[string]badDay{
		"mistyped class":  {objects: resources{other(harness.Ingress{})}, status: 404, says: texts{mistyped, "Route none"}, never: texts{"no Ingress names"}},
		"no class":        {objects: resources{harness.Ingress{Class: harness.None}}, status: 404, says: texts{"Not served Ingress {ns}/web has no class, .*set spec.ingressClassName to nginx"}},
		"another's class": {objects: resources{harness.Ingress{Class: "traefik"}}, status: 404, says: texts{`"traefik", which belongs to the controller traefik.io/ingress`}},
		"class by annotation": {objects: resources{harness.Ingress{Class: harness.None, Annotations: harness.Map{"kubernetes.io/ingress.class": "ngnix"}}}, status: 404,
			says: texts{`kubernetes.io/ingress.class: has the class "ngnix", and --ingress-class is "nginx"`}},
		"class of a wildcard": {objects: resources{other(harness.Ingress{Hosts: texts{"*.{host}"}})}, url: "http://a.{host}/", status: 404, says: texts{mistyped}},
		"class of an alias": {objects: resources{other(harness.Ingress{Annotations: harness.Map{"server-alias": "*.old.{host}"}})}, url: "http://a.b.old.{host}/", status: 404,
			says: texts{mistyped}},
		"class of one path": {objects: resources{harness.Ingress{}, other(harness.Ingress{Paths: texts{"Prefix /api api"}})}, url: "/api/a", status: 200,
			says: texts{mistyped, "Backend {ns}/app:80"}},
		"class of another path": {objects: resources{harness.Ingress{}, other(harness.Ingress{Paths: texts{"Prefix /api api"}})}, url: "/cart", status: 200, never: texts{"Not served"}},
		"class under a wildcard": {objects: resources{harness.Ingress{Hosts: texts{"*.{host}"}}, other(harness.Ingress{Hosts: texts{"a.{host}"}})}, url: "http://a.{host}/",
			status: 200, says: texts{mistyped}},
		"canary of nothing": {objects: resources{canaryTo("next", harness.Map{"canary-weight": "100"})}, status: 404, says: texts{"Not served Ingress {ns}/next: .*is a canary of nothing"}},
		"missing Gateway": {objects: resources{harness.Route{Parents: "[{name: gone}]"}}, status: 404,
			says: texts{`Not served HTTPRoute {ns}/web: spec.parentRefs\[0\]: Gateway {ns}/gone does not exist`}},
		"Gateway's class": {objects: resources{harness.Gateway{Class: "genkna"}, harness.Route{}}, status: 404,
			says: texts{`Gateway {ns}/gateway has the class "genkna", and there is no such GatewayClass; set its spec.gatewayClassName to genkan\.`}},
		"refusing Gateway": {objects: resources{harness.Gateway{}, harness.Route{Parents: "[{name: gateway, sectionName: htp}]"}}, status: 404,
			says: texts{"Not served HTTPRoute {ns}/web: .*has no listener with this sectionName"}},
		"other listener": {objects: resources{harness.Gateway{}, harness.Route{Parents: "[{name: gateway, sectionName: https}]"}}, status: 404,
			says: texts{"Not served HTTPRoute {ns}/web is served over HTTPS, by the listener https of Gateway {ns}/gateway"}},
	}
}

func nearMissDays() map[string]badDay {
	miss := func(path, url, how string) badDay {
		return badDay{objects: withPaths(path + " app"), url: url, status: 404, says: texts{"Route none, as no path matches", "Near miss " + how}, never: texts{`/ \((prefix|regex)\)`}}
	}
	rule := func(match string) resources {
		return resources{harness.Route{Rules: "[{matches: [" + match + "], backendRefs: [{name: app, port: 80}]}]"}}
	}
	return map[string]badDay{
		"slash":          miss("Exact /api", "/api/", `/api \(exact\) of Ingress {ns}/web: .*slash at the end; add the path "/api/", or use pathType: Prefix`),
		"below an exact": miss("Exact /api", "/api/a", ".*matches nothing below it"),
		"letter case":    miss("Prefix /api", "/API/a", ".*letter case"),
		"half a segment": miss("Prefix /api", "/apiv2/a", `.*whole segments only; add the path "/apiv2"`),
		"no use-regex":   miss("ImplementationSpecific /api/v[0-9]+", "/api/v2", ".*looks like a regex.*use-regex"),
		"no near miss":   {objects: withPaths("Exact /api app"), url: "/cart", status: 404, never: texts{"Near miss"}},
		"beside a root":  {objects: withPaths("Exact /api api", "Prefix / app"), url: "/api/", status: 200, says: texts{`Route / \(prefix\)`, "Near miss /api"}},
		"regex and slash": {objects: resources{harness.Ingress{Paths: texts{"ImplementationSpecific /api/(.*) app"}, Annotations: harness.Map{"use-regex": "true"}}}, url: "/api", status: 404,
			says: texts{"Near miss .*needs a slash"}, never: texts{`/ \(regex\)`}},
		"wildcard too short": {objects: resources{harness.Ingress{Hosts: texts{"*.{host}"}}}, url: "http://a.b.{host}/", status: 404, says: texts{"Near miss Ingress {ns}/web: .*one label only"}},
		"wildcard too long":  {objects: resources{harness.Ingress{Hosts: texts{"*.{host}"}}}, status: 404, says: texts{"Near miss Ingress {ns}/web: .*needs a label"}},
		"default backend": {objects: resources{harness.Ingress{Paths: texts{"Exact /api api"}, DefaultBackend: "app"}}, url: "/api/", status: 200,
			says: texts{"Route spec.defaultBackend of Ingress {ns}/web", "Near miss /api"}, never: texts{`/ \(prefix\)`}},
		"default backend loses nothing": {objects: resources{harness.Ingress{Paths: texts{"Exact /api api"}, DefaultBackend: "app"}}, url: "/api", status: 200, never: texts{"Lost"}},
		"www": {objects: withAnnotations(harness.Map{"from-to-www-redirect": "true"}), url: "http://www.{host}/a", status: 308,
			says: texts{"Route from-to-www-redirect of Ingress {ns}/web", "Answer 308"}},
		"route's one label": {objects: resources{harness.Route{Hostnames: texts{"*.{host}"}, Annotations: harness.Map{"genkan.io/wildcard-labels": "one"}}}, url: "http://a.b.{host}/", status: 404,
			says: texts{"Near miss HTTPRoute {ns}/web: .*one label only"}},
		"route's slash": {objects: rule("{path: {type: Exact, value: /api}}"), url: "/api/", status: 404, says: texts{"Route none", "Near miss .*use type: PathPrefix"}},
		"route's regex": {objects: rule("{path: {type: RegularExpression, value: '/v[0-9]'}}"), url: "/v1/a", status: 404, says: texts{"Near miss .*must match the whole path"}},
		"unmet condition": {objects: rule("{method: GET, headers: [{name: X-Beta, value: a}]}"), status: 404,
			says: texts{`Lost .*does not meet its conditions; unmet: header x-beta is "a"\n`}},
	}
}

func backendDays() map[string]badDay {
	none := func(name string) harness.Service { return harness.Service{Name: name, Pods: texts{}} }
	weight := func(service, weight string) harness.Ingress {
		return canaryTo(service, harness.Map{"canary-weight": weight, "canary-by-header": "X-Next", "canary-by-cookie": "next", "genkan.io/canary-order": "1"})
	}
	cause := func(service harness.Resource, status int, says string) badDay {
		return badDay{objects: withAnnotations(nil, service), status: status, says: texts{"Cause Service {ns}/app " + says}, never: texts{"has no ready endpoint"}}
	}
	namedTarget := harness.Edited(harness.Service{}, func(object client.Object) {
		switch o := object.(type) {
		case *corev1.Service:
			o.Spec.Ports[0].TargetPort = intstr.FromString("htp")
		case *discoveryv1.EndpointSlice:
			o.Ports = nil
		}
	})
	stopped := harness.Edited(harness.Service{Pods: texts{}, Terminating: texts{"old"}}, func(object client.Object) {
		if slice, is := object.(*discoveryv1.EndpointSlice); is {
			slice.Endpoints[0].Conditions.Serving = new(false)
		}
	})
	return map[string]badDay{
		"canary takes all": {objects: withAnnotations(nil, none("app"), weight("next", "100")), status: 200,
			says: texts{"Share 0% to {ns}/app:80\n", "Share 100% to {ns}/next:80\n", "Backend {ns}/next:80", "Cause Service {ns}/app has no pods"}, never: texts{"503"}},
		"canary takes some": {objects: withAnnotations(nil, none("app"), weight("next", "30")),
			says: texts{"Share 70% to {ns}/app:80, answered with 503", "Share 30% to {ns}/next:80\n", "Answer 503 Service Unavailable, for 70% of requests"}},
		"canary with no pods": {objects: withAnnotations(nil, none("next"), weight("next", "100")), status: 200,
			says: texts{"Share 100% to {ns}/app:80", "Share 0% to {ns}/next:80", "Cause Service {ns}/next has no pods"}},
		"canary by header": {objects: withAnnotations(nil, weight("next", "1")), headers: texts{"X-Next: always"}, status: 200, says: texts{"Share 100% to {ns}/next:80"}},
		"canary by cookie": {objects: withAnnotations(nil, weight("next", "99")), headers: texts{"Cookie: next=never"}, status: 200, says: texts{"Share 100% to {ns}/app:80"}},
		"several canaries": {objects: withAnnotations(nil, weight("a", "10"), none("b"), weight("b", "20"), weight("c", "90")), status: 200,
			says: texts{"Share 20% to {ns}/app:80", "Share 10% to {ns}/a:80", "Share 0% to {ns}/b:80", "Share 70% to {ns}/c:80", "Backend {ns}/c:80"}},
		"weighted rule": {objects: resources{harness.Service{}, harness.Route{Rules: "[{backendRefs: [{name: gone, port: 80, weight: 1}, {name: app, port: 80, weight: 3}]}]"}},
			says: texts{"Weight 25% to no valid backend, answered with 500", "Weight 75% to {ns}/app:80", "Backend {ns}/app:80", `Cause HTTPRoute {ns}/web: .*backendRefs\[0\]: Service {ns}/gone does not exist`}},
		"route's canary": {objects: resources{harness.Service{}, none("next"), harness.Route{
			Annotations: harness.Map{"genkan.io/ingress-backends": "true"}, Rules: "[{backendRefs: [{name: app, port: 80}, {name: next, port: 80}]}]",
		}}, status: 200, says: texts{"Canary HTTPRoute {ns}/web takes 50%", "Share 100% to {ns}/app:80"}},
		"wrong port": {objects: withPaths("Prefix / app:8080"), status: 503, says: texts{`Cause Service {ns}/app has no port 8080; name one of its ports: 80 \(web\)`}, never: texts{"no ready endpoint"}},
		"route's wrong port": {objects: resources{harness.Service{}, harness.Route{Rules: "[{backendRefs: [{name: app, port: 81}]}]"}}, status: 500,
			says: texts{`Cause HTTPRoute .*has no port 81; name one of its ports: 80 \(web\)`}},
		"no Service":       cause(harness.Absent(harness.Service{}), 503, "does not exist"),
		"no pods":          cause(none("app"), 503, "has no pods"),
		"named targetPort": cause(namedTarget, 503, `has the targetPort "htp", and none of its pods`),
		"pods not ready":   cause(harness.Service{Pods: texts{}, Unready: texts{"new"}}, 503, "has pods, but none is ready"),
		"draining pods":    cause(harness.Service{Pods: texts{}, Terminating: texts{"old"}}, 200, "has no ready pod; those that are terminating get its traffic"),
		"stopped pods":     cause(stopped, 503, "has only terminating pods"),
		"forbidden name":   cause(harness.Service{ExternalName: "example.test"}, 503, "is of type ExternalName, which --disable-svc-external-name forbids"),
	}
}

func certificateDays() map[string]badDay {
	const selfSigned, root = "Certificate Genkan's self-signed", "https://{host}/"
	withSecret := func(secret harness.Resource) resources { return resources{harness.Ingress{TLS: "tls"}, secret} }
	dated := func(issuer *harness.Identity, from, to time.Duration) resources {
		return withSecret(harness.Secret{Name: "tls", Cert: issuer.Sign("tls", func(c *x509.Certificate) {
			c.DNSNames, c.NotBefore, c.NotAfter = texts{"*.test"}, time.Now().Add(from), time.Now().Add(to)
		})})
	}
	unlisted := harness.Edited(harness.Ingress{TLS: "tls"}, func(object client.Object) { object.(*networkingv1.Ingress).Spec.TLS[0].Hosts = nil })
	return map[string]badDay{
		"own certificate": {objects: resources{harness.Ingress{TLS: "tls"}}, url: root, status: 200,
			says: texts{"Certificate Secret {ns}/tls, for {host}. It is valid until", `Because Ingress {ns}/web: spec.tls\[0\]: names this Secret for {host}`}},
		"missing Secret":    {objects: withSecret(harness.Absent(harness.Secret{Name: "tls"})), url: root, status: 200, says: texts{selfSigned, "Because .*Secret {ns}/tls does not exist"}},
		"unreadable Secret": {objects: withSecret(harness.Secret{Name: "tls", Data: harness.Map{"tls.crt": "x"}}), url: root, status: 200, says: texts{selfSigned, "Because .*lacks tls.crt or tls.key"}},
		"for other names": {objects: withSecret(harness.Secret{Name: "tls", Cert: harness.CA.Issue("tls", "other.example")}), url: root, status: 200,
			says: texts{selfSigned, `Because .*is for "other.example", not for {host}`}},
		"no tls entry":  {objects: withAnnotations(nil), url: root, status: 200, says: texts{selfSigned, "Because Ingress {ns}/web has no tls entry for {host}"}},
		"no secretName": {objects: resources{harness.Ingress{TLS: harness.None}}, url: root, status: 200, says: texts{selfSigned, "Because .*has no secretName"}},
		"no host":       {url: root, status: 404, says: texts{selfSigned, "Because no rule that is served has the host {host}"}},
		"host not listed": {objects: resources{unlisted, harness.Secret{Name: "tls", Cert: harness.CA.Issue("tls", "*.test")}}, url: root, status: 200,
			says: texts{"Certificate Secret {ns}/tls", "Because .*does not list {host}, but its certificate covers"}},
		"wildcard's certificate": {objects: resources{harness.Ingress{Name: "all", Hosts: texts{"*.{host}"}, TLS: "tls"}, harness.Ingress{Hosts: texts{"a.{host}"}}},
			url: "https://a.{host}/", status: 200, says: texts{`Certificate Secret {ns}/tls, for \*`, "Because .*certificate of the wildcard host", "Because Ingress {ns}/all"}},
		"alias not covered": {objects: resources{harness.Ingress{TLS: "tls", Annotations: harness.Map{"server-alias": "old.{host}"}}}, url: "https://old.{host}/", status: 200,
			says: texts{selfSigned, "Because .*no certificate that covers old.{host}"}},
		"www not covered": {objects: resources{harness.Ingress{TLS: "tls", Annotations: harness.Map{"from-to-www-redirect": "true"}}}, url: "https://www.{host}/", status: 308,
			says: texts{selfSigned, "Because .*no certificate that covers www.{host}"}, never: texts{"names this Secret"}},
		"expired":       {objects: dated(harness.CA, -2*time.Hour, -time.Hour), url: root, status: 200, says: texts{"Certificate Secret {ns}/tls, .*It expired on"}},
		"not valid yet": {objects: dated(harness.CA, 24*time.Hour, 48*time.Hour), url: root, status: 200, says: texts{"It is not valid yet"}},
		"another Host":  {objects: resources{harness.Route{Hostnames: texts{"{host}", "a.{host}"}}}, url: root, headers: texts{"Host: a.{host}"}, status: 421, says: texts{"Answer 421"}},
		"listener's certificate": {objects: resources{harness.Route{}}, url: root, status: 200,
			says: texts{"Certificate Secret {ns}/gateway-tls", "Because Gateway {ns}/gateway: .*names this Secret for the listener https"}},
	}
}

func loopDays() map[string]badDay {
	forced, forwarded := withAnnotations(harness.Map{"force-ssl-redirect": "true"}), texts{"X-Forwarded-Proto: https"}
	redirect := func(name, path, to string) harness.Ingress {
		return harness.Ingress{Name: name, Paths: texts{"Prefix " + path + " app"}, Annotations: harness.Map{"temporal-redirect": to}}
	}
	signIn := harness.Map{"auth-url": "http://auth.{host}/", "auth-signin": "http://{host}/login"}
	const ignored = `Ignored X-Forwarded-Proto: https is ignored, .*use-forwarded-headers: "true"`
	return map[string]badDay{
		"redirect to itself": {objects: resources{redirect("web", "/", "http://{host}/new")}, follow: true, status: 302, says: texts{"Loop Ingress {ns}/web redirects http://{host}/new to itself"}},
		"two redirects": {objects: resources{redirect("a", "/a", "http://{host}/b"), redirect("b", "/b", "http://{host}/a")}, url: "/a", follow: true, status: 302,
			says: texts{"Loop 2 redirects of Ingress {ns}/a and Ingress {ns}/b lead back"}},
		"growing redirect": {objects: resources{redirect("web", "/", "http://{host}/a$request_uri")}, follow: true, status: 302, says: texts{"Loop .*after 20 redirects"}},
		"sign-in behind its auth": {objects: withAnnotations(signIn), follow: true, status: 302,
			says: texts{"Loop the sign-in page {host}/login is behind the external auth of Ingress {ns}/web"}},
		"open sign-in": {objects: withAnnotations(signIn, harness.Ingress{Name: "login", Paths: texts{"Prefix /login login"}}), follow: true, status: 302,
			says: texts{"Then GET http://{host}/login.*goes to {ns}/login:80", "End there is no loop"}, never: texts{"Loop"}},
		"forced HTTPS":    {objects: forced, headers: forwarded, follow: true, status: 308, says: texts{"Loop Ingress {ns}/web redirects to HTTPS, .*use-forwarded-headers", ignored}},
		"ignored header":  {objects: forced, headers: forwarded, status: 308, says: texts{ignored}, never: texts{"Loop"}},
		"HTTPS that ends": {objects: resources{harness.Ingress{TLS: "tls"}}, follow: true, status: 308, says: texts{"Then GET https://{host}: goes to", "Certificate Secret {ns}/tls"}, never: texts{"Loop"}},
		"another's host": {objects: resources{redirect("web", "/", "https://elsewhere.example/")}, follow: true, status: 302,
			says: texts{"End elsewhere.example is not served by this controller"}, never: texts{"Then"}},
		"another port": {objects: resources{redirect("web", "/", "http://{host}:8080/")}, follow: true, status: 302, says: texts{"End {host}:8080 is not served"}},
	}
}

func closedDays() map[string]badDay {
	guard := func(annotations harness.Map) resources {
		return resources{harness.Ingress{Name: "guard", Paths: texts{"Prefix /admin app"}, Annotations: annotations}, harness.Ingress{}}
	}
	return map[string]badDay{
		"closed by itself": {objects: withAnnotations(harness.Map{"whitelist-source-range": "office"}), status: 503, says: texts{`Closed Ingress {ns}/web: whitelist-source-range: "office"`}},
		"closed by another": {objects: guard(harness.Map{"auth-tls-secret": "{ns}/ca"}), status: 403,
			says: texts{"Closed Ingress {ns}/guard: auth-tls-secret: Secret {ns}/ca does not exist", "Closed Ingress {ns}/web: .*Ingress {ns}/guard"}},
		"closed host of one": {objects: withAnnotations(harness.Map{"auth-tls-secret": "{ns}/ca"}), status: 403, says: texts{"Closed Ingress {ns}/web: auth-tls-secret: Secret {ns}/ca does not exist"}},
		"closed by a snippet": {objects: withAnnotations(harness.Map{"configuration-snippet": "empty_gif;\nproxy_http_version 1.0;\nproxy_http_version 1.1;"}), status: 503,
			says: texts{"Closed Ingress {ns}/web: configuration-snippet: .*proxy_http_version"}},
		"closed route": {objects: resources{harness.Route{Annotations: harness.Map{"whitelist-source-range": "office"}}}, status: 503, says: texts{"Closed HTTPRoute {ns}/web: whitelist-source-range"}},
		"closed listener": {objects: resources{harness.Absent(harness.Secret{Name: "gateway-tls"}), harness.Route{}}, url: "https://{host}/", status: 503,
			says: texts{"Closed Gateway {ns}/gateway: .*Secret {ns}/gateway-tls does not exist"}},
		"second canary": {objects: withAnnotations(nil, canaryTo("next", harness.Map{"canary-weight": "100", "canary-by-header": "X-Next", "canary-by-header-value": "a"}),
			harness.Ingress{Name: "idle", Paths: texts{"Prefix / idle"}, Annotations: harness.Map{"canary": "true"}}), status: 200, says: texts{"Not served Ingress {ns}/idle: .*already has the canary"}},
		"snippet's location": {objects: withAnnotations(harness.Map{"server-snippet": "location /own { empty_gif; }"}), url: "/own", status: 200,
			says: texts{"Answer whatever the raw snippet's location makes of it"}, never: texts{"Answer 0"}},
	}
}
