package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// oauth2Proxy stands in for that program, with a provider that signs everyone in at once.
type oauth2Proxy struct {
	// session numbers the one session that is valid, as with a provider whose refresh tokens work only once.
	session atomic.Int64
	// refreshDue makes the next check refresh the session.
	refreshDue atomic.Bool
}

const (
	// Together the parts have the 30 KB that the recipe promises.
	sessionParts, sessionPartSize = 8, 3750
	signedInAs                    = "ann@example.com"
)

func sessionPart(session int64, part int) *http.Cookie {
	return &http.Cookie{
		Name: fmt.Sprint("_oauth2_proxy_", part), Value: fmt.Sprintf("%0*d", sessionPartSize, session),
		Path: "/", MaxAge: 604800, HttpOnly: true, Secure: true,
	}
}

func (p *oauth2Proxy) saveSession(w http.ResponseWriter) {
	session := p.session.Add(1)
	for part := range sessionParts {
		http.SetCookie(w, sessionPart(session, part))
	}
}

func (p *oauth2Proxy) hasSession(r *http.Request) bool {
	for part := range sessionParts {
		want := sessionPart(p.session.Load(), part)
		if got, err := r.Cookie(want.Name); err != nil || got.Value != want.Value {
			return false
		}
	}
	return true
}

func (p *oauth2Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/oauth2/start":
		http.Redirect(w, r, "/oauth2/callback?state="+url.QueryEscape(r.FormValue("rd")), http.StatusFound)
	case r.URL.Path == "/oauth2/callback":
		p.saveSession(w)
		http.Redirect(w, r, r.FormValue("state"), http.StatusFound)
	case r.URL.Path == "/oauth2/auth" && p.hasSession(r):
		if p.refreshDue.Swap(false) {
			p.saveSession(w)
		}
		w.Header().Set("X-Auth-Request-Email", signedInAs)
		w.WriteHeader(http.StatusAccepted)
	default:
		w.WriteHeader(http.StatusUnauthorized)
	}
}

// visitor follows redirects on the tenant's host, and keeps cookies.
type visitor struct {
	*harness.Tenant
	h2      bool
	cookies map[string]string
}

func (v visitor) visit(path string, headers ...string) (answer *harness.Response) {
	const mostRedirects = 5
	for range mostRedirects {
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(v.cookies)) {
			pairs = append(pairs, name+"="+v.cookies[name])
		}
		answer = v.Do(harness.Request{URL: "https://{host}" + path, H2: v.h2, Headers: append(headers, "Cookie: "+strings.Join(pairs, "; "))})
		for _, cookie := range answer.Cookies() {
			v.cookies[cookie.Name] = cookie.Value
		}
		if answer.StatusCode != http.StatusFound {
			break
		}
		path = strings.TrimPrefix(answer.Header.Get("Location"), "https://"+v.Host)
	}
	return answer
}

func serveOAuth2Proxy(g *harness.Genkan, r recipe) (visitor, *oauth2Proxy) {
	n, proxy := r.serve(g, "Ingress", harness.Service{Name: "web"}, harness.Service{Name: "oauth2-proxy", Port: 4180}), &oauth2Proxy{}
	n.Handle("oauth2-proxy", proxy.ServeHTTP)
	n.Handle("web", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/missing" {
			http.NotFound(w, r)
		}
	})
	return visitor{Tenant: n, cookies: map[string]string{}}, proxy
}

func TestOAuth2ProxyRecipe(t *testing.T) {
	t.Parallel()
	r := readRecipe(t, "oauth2-proxy")
	g := harness.New(t).Configure(r.settings())
	user, proxy := serveOAuth2Proxy(g, r)
	defaultBuffer, _ := serveOAuth2Proxy(g, r.without("proxy-buffer-size"))
	forgetful, itsProxy := serveOAuth2Proxy(g, r.without("auth-always-set-cookie"))
	g.Start()

	for _, h2 := range []bool{true, false} {
		user.h2 = h2
		clear(user.cookies)
		const page = "/cart?item=a%26b&count=2"
		hit := user.visit(page, "X-Auth-Request-Email: forged", "X-Auth-Request-User: forged").Want(200).
			WantSeen("web", "X-Auth-Request-Email", signedInAs).WantSeen("web", "X-Auth-Request-User", "").Hit("web")
		if hit.RequestURI != page || len(hit.Cookies()) != sessionParts {
			t.Errorf("after sign-in the application got %s with %d cookies", hit.RequestURI, len(hit.Cookies()))
		}
		for path, status := range map[string]int{"/": 200, "/missing": 404} {
			proxy.refreshDue.Store(true)
			if parts := len(user.visit(path).Want(status).Cookies()); parts != sessionParts {
				t.Errorf("a refresh at %s set %d cookies, want %d", path, parts, sessionParts)
			}
			refreshed := proxy.session.Load()
			if user.visit("/").Want(200); proxy.session.Load() != refreshed {
				t.Errorf("after a refresh at %s the user had to sign in again", path)
			}
		}
	}

	defaultBuffer.visit("/").Want(200)

	forgetful.visit("/").Want(200)
	itsProxy.refreshDue.Store(true)
	forgetful.visit("/missing").Want(404).WantHeader("Set-Cookie", "")

	g.Configure(nil)
	user.Await(harness.Request{URL: "https://{host}/", Headers: []string{"Cookie: a=" + strings.Repeat("x", 8<<10)}}, 400)
}
