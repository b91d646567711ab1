package e2e

import (
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// With a limit of one, a request that kept its count would shut its client out for good.
func TestRequestGivesItsCountBackHoweverItEnds(t *testing.T) {
	t.Parallel()
	for way, annotations := range map[string]harness.Map{"entry": {}, "buffer": waysThroughNGINX["lean"], "profile": waysThroughNGINX["profile"]} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			g := harness.New(t)
			limited := maps.Clone(annotations)
			maps.Copy(limited, basicAuth)
			limited["limit-connections"] = "1"
			g.Put(htpasswdSecret, harness.Ingress{Annotations: limited})
			g.Start()
			g.Handle("app", func(w http.ResponseWriter, r *http.Request) {
				switch r.URL.Path {
				case "/abort":
					panic(http.ErrAbortHandler)
				case "/redirect":
					w.Header().Set("X-Accel-Redirect", r.URL.Query().Get("to"))
				}
			})
			login := []string{basicAuthHeader("ann:open-sesame")}
			ends := func(r harness.Request) *harness.Response {
				t.Helper()
				admitted := func(answer *harness.Response) bool { return answer.StatusCode != http.StatusServiceUnavailable }
				answer := g.AwaitThat(r, admitted)
				g.AwaitThat(harness.Request{URL: "/?after=" + r.URL}, admitted)
				return answer
			}
			ends(harness.Request{Headers: login}).Want(200)
			ends(harness.Request{Headers: append(login, "Upgrade: example")}).Want(200)
			ends(harness.Request{}).Want(401)
			ends(harness.Request{Headers: login, URL: "/abort", Method: "POST"}).Want(502)
			ends(harness.Request{Headers: login, URL: "/redirect?to=/file"}).Want(200)
			ends(harness.Request{Headers: login, URL: "/redirect?to=/redirect%3Fto=/file"}).Want(200)
			for _, name := range append(namedLocations(g), "@absent") {
				ends(harness.Request{Headers: login, URL: "/redirect?to=" + name})
			}

			g.AllowLog("runtime error|stack traceback")
			_, host := g.Control(http.MethodGet, "/configuration/hosts?name="+g.Host, "")
			broken := strings.Replace(strings.Trim(host, "[]\n"), `"access":`, `"bandwidth":{"rate":"fast"},"unused":`, 1)
			if status, body := g.Control(http.MethodPatch, "/configuration/hosts", broken); status != http.StatusNoContent {
				t.Fatalf("cannot break a filter of %s: %d %s", host, status, body)
			}
			ends(harness.Request{}).Want(500)
			g.AwaitStderr("runtime error", "bandwidth.lua")
		})
	}
}

// namedLocations returns one name for each kind of location that a backend could name.
func namedLocations(g *harness.Genkan) (names []string) {
	seen := map[string]bool{}
	for _, match := range regexp.MustCompile(`location (@(\S*?)[0-9a-f]*) `).FindAllStringSubmatch(g.Conf(), -1) {
		if !seen[match[2]] {
			seen[match[2]], names = true, append(names, match[1])
		}
	}
	return names
}
