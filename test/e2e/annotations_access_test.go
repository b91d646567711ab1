package e2e

import (
	"encoding/base64"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// openSesameHash is the password "open-sesame" as htpasswd writes it.
const openSesameHash = "$apr1$kW2mg0rf$p.peT6CplUW5QkD5AsM8w/"

var htpasswdSecret = harness.Secret{Name: "users", Data: harness.Map{"auth": "ann:" + openSesameHash + "\n"}}

func basicAuthHeader(userAndPassword string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(userAndPassword))
}

func allowListEffect(name string) annotationEffect {
	return annotationEffect{
		covers:      name,
		annotations: harness.Map{name: "198.51.100.0/25, 203.0.113.9"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			for from, status := range map[string]int{"198.51.100.127": 200, "198.51.100.128": 403, "203.0.113.9": 200, "203.0.113.8": 403} {
				n.Do(harness.Request{From: from}).Want(status)
			}
		},
	}
}

var accessEffects = []annotationEffect{
	allowListEffect("allowlist-source-range"),
	allowListEffect("whitelist-source-range"),
	{
		covers:      "denylist-source-range",
		annotations: harness.Map{"denylist-source-range": "198.51.100.0/24"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Do(harness.Request{From: "198.51.100.7"}).Want(403)
			n.Get("/").Want(200)
		},
	},
	{
		covers:      "auth-type auth-secret auth-realm",
		annotations: harness.Map{"auth-type": "basic", "auth-secret": "users", "auth-realm": "Staff only"},
		also: []harness.Resource{
			htpasswdSecret,
			variantIngress("off", harness.Map{"auth-type": "basic", "auth-secret": "users", "auth-realm": "off"}),
		},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/").Want(401).WantHeader("WWW-Authenticate", `Basic realm="Staff only"`)
			n.Get("/", basicAuthHeader("ann:open-sesame")).Want(200).WantSeen("app", "Authorization", "")
			n.Get("/", basicAuthHeader("ann:wrong")).Want(401)
			n.Get("http://off.{host}/").Want(401) // to NGINX's own module this realm means no password

			// A verdict that is remembered must not outlive the user.
			n.Apply(harness.Secret{Name: "users", Data: harness.Map{"auth": "bob:" + openSesameHash}})
			for range 4 {
				n.Get("/", basicAuthHeader("ann:open-sesame")).Want(401)
			}
			n.Get("/", basicAuthHeader("bob:open-sesame")).Want(200)
		},
	},
	{
		covers:      "auth-secret-type",
		annotations: harness.Map{"auth-type": "basic", "auth-secret": "users", "auth-secret-type": "auth-map"},
		also:        []harness.Resource{harness.Secret{Name: "users", Data: harness.Map{"cy": openSesameHash}}},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/", basicAuthHeader("cy:open-sesame")).Want(200)
			n.Get("/", basicAuthHeader("ann:open-sesame")).Want(401)
		},
	},
	{
		covers:      "satisfy",
		annotations: harness.Map{"satisfy": "any", "auth-type": "basic", "auth-secret": "users", "allowlist-source-range": "198.51.100.0/24"},
		also: []harness.Resource{
			htpasswdSecret,
			variantIngress("all", harness.Map{"auth-type": "basic", "auth-secret": "users", "allowlist-source-range": "198.51.100.0/24"}),
			variantIngress("alone", harness.Map{"satisfy": "any", "allowlist-source-range": "198.51.100.0/24"}),
		},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/").Want(401)
			n.Get("/", basicAuthHeader("ann:open-sesame")).Want(200)
			n.Do(harness.Request{From: "198.51.100.7"}).Want(200)
			n.Do(harness.Request{URL: "http://all.{host}/", From: "198.51.100.7"}).Want(401)
			n.Get("http://all.{host}/", basicAuthHeader("ann:open-sesame")).Want(403)
			n.Get("http://alone.{host}/").Want(403)
		},
	},
}

var corsEffects = []annotationEffect{
	{
		covers:      "enable-cors",
		annotations: harness.Map{"enable-cors": "true"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			origin := []string{"Origin: https://any.test"}
			n.Do(harness.Request{Method: "OPTIONS", Headers: origin}).Want(204).WantHeader("Access-Control-Allow-Origin", "*")
			n.Get("/", origin...).WantPod("app-1").WantHeader("Access-Control-Allow-Origin", "*")
			n.Get(plainURL, origin...).WantHeader("Access-Control-Allow-Origin", "")
		},
	},
	{
		covers:      "cors-allow-origin",
		annotations: harness.Map{"enable-cors": "true", "cors-allow-origin": "https://a.test, https://*.b.test"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			// A cache must be told that the answer depends on the origin, whether or not this one is allowed.
			for origin, allowed := range (harness.Map{
				"https://a.test": "https://a.test", "https://x.b.test": "https://x.b.test", "https://b.test": "", "https://a-test": "",
			}) {
				n.Get("/", "Origin: "+origin).WantHeader("Access-Control-Allow-Origin", allowed).WantHeader("Vary", "Origin")
			}
			n.Do(harness.Request{Method: "OPTIONS", Headers: []string{"Origin: https://a.test"}}).Want(204).WantHeader("Vary", "Origin")
			n.Handle("app", harness.Reply{Headers: []string{"Vary: Cookie"}}.ServeHTTP)
			n.Get("/", "Origin: https://a.test").WantHeader("Vary", "Cookie, Origin")
		},
	},
	{
		covers: "cors-allow-methods cors-allow-headers cors-expose-headers cors-allow-credentials cors-max-age",
		annotations: harness.Map{
			"enable-cors": "true", "cors-allow-methods": "GET, PUT", "cors-allow-headers": "X-Token",
			"cors-expose-headers": "X-Total", "cors-allow-credentials": "false", "cors-max-age": "60",
		},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Do(harness.Request{Method: "OPTIONS", Headers: []string{"Origin: https://any.test"}}).
				WantHeader("Access-Control-Allow-Methods", "GET, PUT").
				WantHeader("Access-Control-Allow-Headers", "X-Token").
				WantHeader("Access-Control-Expose-Headers", "X-Total").
				WantHeader("Access-Control-Allow-Credentials", "").
				WantHeader("Access-Control-Max-Age", "60")
		},
	},
}
