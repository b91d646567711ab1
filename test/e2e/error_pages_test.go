package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// errorRoutes holds each route's annotations, besides its default-backend.
var errorRoutes = map[string]harness.Map{
	"rare":     {"custom-http-errors": "302,401,410,418,599"},
	"usual":    {"custom-http-errors": "404,500,502,503,504"},
	"mixed":    {"custom-http-errors": "403,404,413,418", "proxy-body-size": "1k"},
	"odd":      {"custom-http-errors": "404,502", "enable-cors": "true"},
	"tuned":    {"custom-http-errors": "404,502", "proxy-buffering": "on", "proxy-buffer-size": "16k"},
	"retried":  {"custom-http-errors": "418,503", "proxy-next-upstream": "error timeout http_503"},
	"streamed": {"custom-http-errors": "413,418", "proxy-request-buffering": "off"},
	"own-only": {"custom-http-errors": "404,502", "disable-proxy-intercept-errors": "true"},
	"denied":   {"custom-http-errors": "403", "allowlist-source-range": "203.0.113.1"},
	"moved":    {"custom-http-errors": "301", "permanent-redirect": "https://other.test/"},
	"sign-in":  withAuthURL(harness.Map{"custom-http-errors": "418", "auth-signin": "https://login.test/"}),
	"no-pages": {"custom-http-errors": "404,418,502", "default-backend": "empty"},
}

// serveErrorRoutes gives each route a backend that answers /STATUS with that status, and hangs up at /0.
func serveErrorRoutes(n *harness.Tenant) {
	resources := []harness.Resource{
		authService, harness.Service{Pods: harness.Pods("app", 2)}, harness.Service{Name: "pages"}, harness.Service{Name: "empty", Pods: []string{}},
	}
	for name, annotations := range errorRoutes {
		all := harness.Map{"default-backend": "pages"}
		maps.Copy(all, annotations)
		resources = append(resources, variantIngress(name, all))
	}
	n.Apply(resources...)
	n.Handle("app", func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.Header().Set("X-From", "app")
		w.WriteHeader(status)
		_, _ = fmt.Fprint(w, "the backend's own ", strings.Repeat("x", 200_000*(status%2)))
	})
	n.Handle("pages", func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.Header.Get("X-Code"))
		w.Header().Set("X-From", "pages")
		w.WriteHeader(status)
		_, _ = fmt.Fprint(w, "the page ", strings.Repeat("y", 100_000))
	})
}

// errorTranscript notes what clients and the error pages' backend see.
func errorTranscript(n *harness.Tenant) map[string]string {
	seen := map[string]string{}
	note := func(route, label string, request harness.Request) {
		scheme := "http://"
		if request.H2 {
			scheme = "https://"
		}
		request.URL, request.Headers = scheme+route+".{host}"+request.URL, []string{"Origin: https://shop.test"}
		answer := n.Do(request)
		text := fmt.Sprintf("%d, %d bytes, %.20q", answer.StatusCode, len(answer.Text), answer.Text)
		for _, name := range []string{"X-From", "WWW-Authenticate", "Access-Control-Allow-Origin", "Strict-Transport-Security"} {
			text += fmt.Sprint(" ", answer.Header.Values(name))
		}
		text += strings.Split(answer.Header.Get("Location"), "?")[0]
		for _, hit := range answer.Hits {
			if hit.Service == "pages" {
				text += fmt.Sprint("; ", hit.Method, hit.RequestURI, " ", hit.Header.Get("X-Code"), hit.Header.Get("X-Original-URI"), " ", len(hit.Content))
			}
		}
		seen[fmt.Sprint(route, " ", label, " h2=", request.H2)] = text
	}
	for route := range errorRoutes {
		for _, h2 := range []bool{false, true} {
			for _, path := range strings.Fields("/0 /302 /401 /404 /418 /500 /502 /503 /599") {
				note(route, path, harness.Request{URL: path, H2: h2})
			}
			note(route, "HEAD", harness.Request{URL: "/418", H2: h2, Method: "HEAD"})
			note(route, "POST", harness.Request{URL: "/418", H2: h2, Method: "POST", Body: make([]byte, 500)})
			note(route, "large", harness.Request{URL: "/418", H2: h2, Method: "POST", Body: make([]byte, 20_000)})
			note(route, "chunked", harness.Request{URL: "/418", H2: h2, Method: "POST", Stream: bytes.NewReader(make([]byte, 2000))})
		}
	}
	return seen
}

// With a template of one's own, NGINX's error_page catches each list, as in ingress-nginx.
func TestAnyErrorListWorksAsInNGINXWithNoReload(t *testing.T) {
	t.Parallel()
	template := filepath.Join(harness.TempDir(t), "own.tmpl")
	harness.Check(t, os.WriteFile(template, []byte(`{{ define "extra-http" }}{{ end }}`), 0o644))
	native := harness.New(t).Start("--template=" + template)
	g := harness.New(t).Start()
	serveErrorRoutes(native.Tenant)
	if !strings.Contains(native.Conf(), "error_page 418 ") {
		t.Fatal("NGINX does not catch the lists by itself")
	}
	g.NoReload(func() { serveErrorRoutes(g.Tenant) })
	if diff := cmp.Diff(errorTranscript(native.Tenant), errorTranscript(g.Tenant)); diff != "" {
		t.Errorf("-NGINX +Lua:\n%s", diff)
	}

	for url, closes := range map[string]bool{
		"usual.{host}/404": false, "usual.{host}/503": false, "usual.{host}/0": false, "mixed.{host}/404": false, "odd.{host}/0": false,
		"denied.{host}/200": false, "rare.{host}/404": false, "rare.{host}/0": false, "rare.{host}/418": true, "mixed.{host}/418": true,
	} {
		request := harness.Request{URL: "http://" + url}
		conn := g.Connect(request)
		if answer := conn.Get(request.URL); answer.Close != closes {
			t.Errorf("%s announces the end of the connection: %t", answer, answer.Close)
		} else if !closes {
			conn.Get(request.URL)
		}
	}
	request := harness.Request{URL: "https://rare.{host}/418", H2: true}
	conn := g.Connect(request)
	for range 3 {
		conn.Get(request.URL).Want(418).WantHeader("X-From", "pages")
	}
}

func TestErrorPagesBesideWhatLuaCannotCatch(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"})
	g.Outside("far", "pages.{host}")
	ownPage := harness.Map{"server-snippet": "error_page 502 =204 /none; location = /none { return 204; }"}
	g.Put(harness.Service{Name: "pages"}, harness.Service{Name: "external", ExternalName: "pages.{host}", Speaks: 80},
		variantIngress("external", harness.Map{"custom-http-errors": "418", "default-backend": "external"}),
		harness.Ingress{Annotations: harness.Map{"custom-http-errors": "418", "default-backend": "pages"}},
		harness.Ingress{Name: "raw", Paths: []string{"Prefix /raw app"}, Annotations: ownPage})
	g.Start()
	g.Handle("app", harness.Reply{Status: 418}.ServeHTTP)
	g.Get("http://external.{host}/").WantPod("far")
	g.Get("/").WantSeen("pages", "X-Code", "418")

	// Only a route with no list of its own inherits the snippet's page.
	g.Handle("app", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	g.Get("/raw").Want(204)
	g.Get("/").Want(502)
}
