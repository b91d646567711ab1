package e2e

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversAnnotations(TestSignIn, "genkan.io/oidc-issuer", "genkan.io/oidc-client-secret", "genkan.io/oidc-scopes", "genkan.io/oidc-session-lifetime")

const (
	site    = "https://{host}"
	janeSub = "1234567890" // of mockoidc's default user
)

func TestSignIn(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "2"})
	for name, check := range map[string]func(*testing.T, user){
		"the flow": checkFlow, "only browsers are sent on": checkOtherClients, "forged callbacks": checkForgedCallbacks, "unsound ID tokens": checkUnsoundIDTokens,
		"a session is bound": checkSessionBinding, "claims and scopes": checkSessionRules, "a large session": checkLargeSession,
		"a race refreshes once": checkRefreshRace, "a refresh fails": checkFailedRefresh, "a refresh judges anew": checkRefreshJudges, "lifetime": checkSessionLifetime,
		"beside a sticky cookie": checkSignInBesideAffinity, "userinfo": checkUserInfo,
		"sign-out": checkSignOut, "beside other guards": checkSignInBesideOtherGuards, "beside other routes": checkSignInBesideOtherRoutes, "on a route": checkSignInOnARoute,
	} {
		t.Run(name, func(t *testing.T) {
			n, p := g.NewTenant(t), newProvider(t)
			n.Put(issuerCA, p.secret(), signInIngress(p, nil))
			t.Parallel()
			check(t, p.newUser(n))
		})
	}
	g.Start()
}

func signInIngress(p *provider, changes harness.Map) harness.Ingress {
	return harness.Ingress{TLS: "site", Annotations: p.annotations(changes)}
}

func checkFlow(t *testing.T, u user) {
	const target = "//evil.test/a%2Fb?q=1&next=https://evil.test"
	begun := u.get(site+target, asPage, "X-Forwarded-Host: evil.test").Want(302).WantHeader("Cache-Control", "no-store")
	to, err := url.Parse(begun.Header.Get("Location"))
	harness.Check(t, err)
	for name, want := range (harness.Map{
		"redirect_uri": u.Expand(site + "/_genkan/callback"), "code_challenge_method": "S256", "scope": "openid email groups", "response_type": "code",
	}) {
		if got := to.Query().Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	ended := u.get(u.authorize(to.String()), asPage).Want(302).WantHeader("Location", u.Expand(site)+target)
	for _, c := range append(begun.Cookies(), ended.Cookies()...) {
		if !strings.HasPrefix(c.Name, "__Host-") || !c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode {
			t.Errorf("the cookie is %s", c)
		}
	}
	u.jar["cart"], u.jar["~theme"] = "1", "dark"
	for range 4 {
		u.get(site, "X-User: root").Want(200).WantSeen("app", "X-User", janeSub).WantSeen("app", "X-Email", "jane.doe@example.com").
			WantSeen("app", "Cookie", "cart=1; ~theme=dark").WantHeader("Set-Cookie", "")
	}

	tabs := u.newUser(u.Tenant) // two begin with no cookie, and the browser keeps the second's
	first := tabs.callbackFor(site + "/first")
	clear(tabs.jar)
	second := tabs.callbackFor(site + "/second")
	tabs.get(u.authorize(tabs.get(first).Want(302).Header.Get("Location"))).WantHeader("Location", u.Expand(site+"/first"))
	tabs.get(second).WantHeader("Location", u.Expand(site+"/second"))
}

func checkOtherClients(_ *testing.T, u user) {
	u.Get(site, "Sec-Fetch-Mode: navigate").Want(302).WantHeader("WWW-Authenticate", "")
	for _, r := range []harness.Request{
		{}, {Headers: []string{"Accept: */*"}}, {Headers: []string{asPage, "Sec-Fetch-Mode: cors"}}, {Method: http.MethodPost, Headers: []string{asPage}},
		{Headers: []string{"Authorization: Bearer a.b.c"}},
	} {
		r.URL = site
		u.Do(r).Want(401).WantHeader("Set-Cookie", "").WantHeader("WWW-Authenticate", u.Expand(`OpenID realm="{host}"`))
	}
}

// wantNoSession takes the answer of a callback.
func (u user) wantNoSession(answer *harness.Response, status int, words string) {
	u.t.Helper()
	if !strings.Contains(answer.Want(status).Text, words) || strings.Contains(answer.Text, "<script>") {
		u.t.Errorf("the page should say %q: %s", words, answer.Text)
	}
	u.get(site).Want(401)
}

func checkForgedCallbacks(t *testing.T, u user) {
	u.Apply(harness.Ingress{Name: "other", Hosts: []string{"other.{host}"}, TLS: "other", Annotations: u.annotations(nil)})
	attacker := u.newUser(u.Tenant)
	foreign := attacker.callbackFor(site)
	u.wantNoSession(u.get(foreign), 400, "another browser")
	own := u.callbackFor(site)
	u.wantNoSession(u.get(foreign), 302, "") // to the provider, for a sign-in of its own
	stolen, err := url.Parse(foreign)
	harness.Check(t, err)
	u.wantNoSession(u.get(withParameter(t, own, "code", stolen.Query().Get("code"))), 403, "invalid_grant") // by PKCE
	u.wantNoSession(u.get(site+"/_genkan/callback"), 400, "did not begin here")
	u.wantNoSession(u.get(own[:len(own)-3]), 400, "did not begin here")
	u.wantNoSession(u.get(strings.Replace(own, u.Host, "other."+u.Host, 1)), 400, "did not begin here")
	u.wantNoSession(u.get(withParameter(t, own, "iss", "https://other.test")), 403, "another provider")
	u.wantNoSession(u.get(withParameter(t, own, "error", "access_denied")), 403, "access_denied")
	u.wantNoSession(u.get(withParameter(t, own, "error", "<script>")).WantHeader("Content-Type", "text/plain; charset=utf-8"), 403, "with an error")
	replayed := u.newUser(u.Tenant)
	maps.Copy(replayed.jar, u.jar)
	u.get(own).Want(302)
	u.get(site).Want(200)
	replayed.wantNoSession(replayed.get(own), 403, "invalid_grant")
}

func checkUnsoundIDTokens(t *testing.T, u user) {
	withNonce := func(nonce string) *harness.Response {
		return u.get(u.authorize(withParameter(t, u.get(site, asPage).Header.Get("Location"), "nonce", nonce)))
	}
	u.wantNoSession(withNonce("other"), 403, "another sign-in")
	u.wantNoSession(withNonce(""), 403, "another sign-in")
	for words, edit := range map[string]func(claimSet){
		"no ID token":        func(answer claimSet) { delete(answer, "id_token") },
		"signature is wrong": func(answer claimSet) { answer["id_token"] = answer["id_token"].(string) + "AAAA" },
	} {
		u.change(func() { u.edit = edit })
		u.wantNoSession(u.signIn(site), 403, words)
	}
	u.change(func() { u.instead = harness.Reply{Status: 502}.ServeHTTP })
	u.wantNoSession(u.signIn(site), 503, "cannot be reached")
}

func checkSessionBinding(_ *testing.T, u user) {
	path := func(name string, changes harness.Map) harness.Ingress {
		return harness.Ingress{Name: name, Paths: []string{"Prefix /" + name + " app"}, Annotations: u.annotations(changes)}
	}
	u.Apply(path("same", nil), path("strict", harness.Map{"genkan.io/required-claims": "groups: design"}),
		harness.Ingress{Name: "other", Hosts: []string{"other.{host}"}, TLS: "other", Annotations: u.annotations(nil)})
	u.signIn(site).Want(302)
	connection := u.Connect(harness.Request{URL: site}) // whose worker remembers the session
	connection.Get(site+"/same", u.cookies()).Want(200)
	connection.Get(site+"/strict", u.cookies()).Want(401)
	connection.Get(site, "Host: other.{host}", u.cookies()).Want(401)

	loose := maps.Clone(u.jar)
	strict := u.signIn(site + "/strict").Want(302).Cookies()[0]
	u.get(site + "/strict").Want(200)
	u.get(site).Want(200)
	for name, value := range loose {
		u.Get(site+"/strict", "Cookie: "+strict.Name+"="+value).Want(401)
		u.Get(site, "Cookie: "+name+"="+value[:len(value)-4]+"AAAA").Want(401)
	}

	secret := u.secret()
	secret.Data["session-key"] = rand.Text()
	u.Apply(secret)
	connection.Get(site, u.cookies()).Want(401)
	u.signIn(site).Want(302)
	secret.Data["client-secret"] = "another, under the same session-key"
	u.Apply(secret)
	u.get(site).Want(200)
}

func checkSessionRules(_ *testing.T, u user) {
	u.Apply(signInIngress(u.provider, harness.Map{"genkan.io/required-claims": "groups: engineering", "genkan.io/required-scopes": "profile"}))
	u.signIn(site).Want(302)
	u.get(site, asPage).Want(200)

	outsider := u.newUser(u.Tenant)
	u.mock.QueueUser(&mockoidc.MockUser{Subject: "bob", Groups: []string{"sales"}})
	outsider.signIn(site).Want(302)
	outsider.get(site, asPage).Want(403)

	narrowed := u.newUser(u.Tenant) // and the refresh, which names no scopes, grants no more
	u.change(func() {
		u.edit = func(answer claimSet) { answer["scope"], answer["expires_in"], u.edit = "openid email", 2, nil }
	})
	narrowed.signIn(site).Want(302)
	narrowed.AwaitThat(harness.Request{URL: site, Headers: []string{narrowed.cookies()}}, func(r *harness.Response) bool { return len(r.Want(403).Cookies()) > 0 })
}

func checkUserInfo(_ *testing.T, u user) {
	u.Apply(signInIngress(u.provider, harness.Map{"genkan.io/required-claims": "team: shop"}))
	answerWith := func(handler http.HandlerFunc) {
		clear(u.jar)
		u.change(func() { u.userInfo = handler })
	}
	about := func(subject string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { // the provider's lock is held
			if slices.Contains(u.secrets, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
				fmt.Fprintf(w, `{"sub": %q, "team": "shop", "email": "other@example.com"}`, subject)
			}
		}
	}
	answerWith(about(janeSub))
	u.signIn(site).Want(302)
	u.get(site).Want(200).WantSeen("app", "X-Email", "jane.doe@example.com")
	for _, useless := range []http.HandlerFunc{about("another"), harness.Reply{Status: 401}.ServeHTTP, harness.Reply{}.ServeHTTP} {
		answerWith(useless)
		u.signIn(site).Want(302)
		u.get(site).Want(403)
	}
	answerWith(harness.Reply{Status: 502}.ServeHTTP)
	u.wantNoSession(u.signIn(site), 503, "cannot be reached")
}

func checkLargeSession(t *testing.T, u user) {
	u.Apply(signInIngress(u.provider, harness.Map{"genkan.io/claim-headers": "X-Groups=groups"}))
	groups := func(count int) (names []string) {
		for range count {
			names = append(names, rand.Text())
		}
		return names
	}
	many := groups(220)
	u.mock.QueueUser(&mockoidc.MockUser{Subject: "ann", Groups: many})
	pieces := u.signIn(site).Want(302).Header.Values("Set-Cookie")
	if len(pieces) != 2 || len(pieces[0]) > 4096 {
		t.Fatalf("the session has %d cookies, of which the first has %d bytes", len(pieces), len(pieces[0]))
	}
	u.get(site).Want(200).WantSeen("app", "X-Groups", strings.Join(many, ",")).WantSeen("app", "Cookie", "")
	u.Do(harness.Request{URL: site, H2: true, Headers: []string{u.cookies()}}).Want(200).WantSeen("app", "Cookie", "")

	fresh := u.newUser(u.Tenant)
	u.mock.QueueUser(&mockoidc.MockUser{Subject: "bob", Groups: groups(400)})
	fresh.wantNoSession(fresh.signIn(site), 500, "too large")
	u.AwaitStderr("{ns}", "large-client-header-buffers")

	callback := fresh.callbackFor(site) // a small session takes the place of both pieces
	for name, value := range u.jar {
		if !strings.HasSuffix(name, "browser") {
			fresh.jar[name] = value
		}
	}
	fresh.get(callback).Want(302)
	if fresh.get(site).Want(200).WantSeen("app", "X-Groups", "engineering,design"); len(fresh.jar) != 2 {
		t.Errorf("the browser has %d cookies", len(fresh.jar))
	}
}

func checkRefreshRace(t *testing.T, u user) {
	u.Handle("app", harness.Reply{Headers: []string{"Set-Cookie: cart=1"}}.ServeHTTP)
	u.expireSoon()
	u.signIn(site).Want(302)
	awaitExpiry(t)
	var clients sync.WaitGroup
	for range 24 {
		clients.Go(func() {
			answer, err := u.Send(harness.Request{URL: site, Headers: []string{u.cookies()}})
			if err != nil || answer.StatusCode != http.StatusOK || len(answer.Cookies()) != 2 || answer.Header.Get("Cache-Control") != "private" {
				t.Errorf("a request with the old cookie got %v, %v", answer, err)
			}
		})
	}
	clients.Wait()
	u.get(site).Want(200)
	u.get(site).Want(200).WantHeader("Set-Cookie", "cart=1").WantHeader("Cache-Control", "")
	if got := u.refreshes.Load(); got != 1 {
		t.Errorf("the session was refreshed %d times", got)
	}
}

func checkFailedRefresh(_ *testing.T, u user) {
	revoked := u.newUser(u.Tenant)
	u.expireSoon()
	revoked.signIn(site).Want(302)
	u.change(func() { clear(u.unused) })
	revoked.awaitStatus(site, 401)
	revoked.get(site, asPage).Want(302)

	u.expireSoon()
	callback := u.callbackFor(site)
	u.get(callback).Want(302)
	u.change(func() { u.instead = harness.Reply{Status: 503}.ServeHTTP })
	u.awaitStatus(site, 503)
	u.change(func() { u.instead = nil })
	u.awaitStatus(site, 200)
}

func checkRefreshJudges(_ *testing.T, u user) {
	u.Apply(signInIngress(u.provider, harness.Map{"genkan.io/required-claims": "groups: admins"}))
	demoted, swapped := &mockoidc.MockUser{Subject: "ann", Groups: []string{"admins"}}, &mockoidc.MockUser{Subject: "bob", Groups: []string{"admins"}}
	other := u.newUser(u.Tenant)
	for account, browser := range map[*mockoidc.MockUser]user{demoted: u, swapped: other} {
		u.mock.QueueUser(account)
		u.expireSoon()
		browser.signIn(site).Want(302)
	}
	u.change(func() { demoted.Groups, swapped.Subject = nil, "root" })
	u.awaitStatus(site, 403)
	other.awaitStatus(site, 401)
}

func checkSessionLifetime(t *testing.T, u user) {
	u.Apply(signInIngress(u.provider, harness.Map{"genkan.io/oidc-session-lifetime": "2s"}))
	if age := u.signIn(site).Want(302).Cookies()[0].MaxAge; age < 1 || age > 2 {
		t.Errorf("the cookie lasts %d s", age)
	}
	u.awaitStatus(site, 401)
	if u.refreshes.Load() != 0 {
		t.Error("the session was refreshed at its end")
	}
}

func checkSignOut(t *testing.T, u user) {
	u.Apply(harness.Ingress{Name: "admin", Paths: []string{"Prefix /admin app"}, Annotations: u.annotations(harness.Map{"genkan.io/required-claims": "groups: design"})})
	u.get(site + "/_genkan/sign-out").Want(200)
	u.signIn(site).Want(302)
	u.signIn(site + "/admin").Want(302)
	u.jar["cart"] = "1"
	answer := u.get(site + "/_genkan/sign-out?rd=https://evil.test").Want(302)
	to, removed := answer.Header.Get("Location"), answer.Cookies()
	if to != withParameter(t, u.mock.Addr()+signOutPage, "client_id", u.mock.ClientID) || len(u.jar) != 1 || !strings.HasSuffix(removed[len(removed)-1].Name, "-0") {
		t.Errorf("the browser goes to %s, with %v, after %v", to, u.jar, removed)
	}
	u.get(site).Want(401)
	u.change(func() {
		if len(u.unused) != 0 {
			t.Error("a refresh token was not revoked")
		}
	})
}

func checkSignInBesideOtherGuards(t *testing.T, u user) {
	const office = "198.51.100.7"
	i := newTokenIssuer(t)
	u.Apply(signInIngress(u.provider, i.annotations(harness.Map{"allowlist-source-range": office, "satisfy": "any"})))
	u.Do(harness.Request{URL: site, From: office, Headers: []string{asPage, "X-User: root"}}).Want(200).WantSeen("app", "X-User", "")
	u.get(site, i.bearer(nil)).Want(200).WantSeen("app", "X-User", "ann")
	u.signIn(site).Want(302)
	u.get(site).Want(200).WantSeen("app", "X-User", janeSub)
	u.get(site, asPage, i.bearer(claimSet{"aud": "other"})).Want(401)

	u.Apply(signInIngress(u.provider, harness.Map{"allowlist-source-range": office}))
	u.get(site, asPage).Want(403)
	u.Do(harness.Request{URL: site, From: office, Headers: []string{u.cookies()}}).Want(200)
	u.Do(harness.Request{URL: site, From: office}).Want(401)
}

func checkSignInBesideAffinity(_ *testing.T, u user) {
	u.Apply(harness.Service{Pods: harness.Pods("app", 4)}, signInIngress(u.provider, harness.Map{"affinity": "cookie"}))
	u.signIn(site).Want(302)
	pod := u.get(site).Want(200).Pod()
	for range 8 {
		u.get(site).WantPod(pod).WantHeader("Set-Cookie", "")
	}
}

func checkSignInBesideOtherRoutes(_ *testing.T, u user) {
	guarded := signInIngress(u.provider, harness.Map{"use-regex": "true", "rewrite-target": "/$1"})
	guarded.Paths = []string{"ImplementationSpecific /app/(.*) app"}
	greedy := harness.Ingress{Name: "greedy", Paths: []string{"Exact /_genkan/callback thief", "Prefix / thief"}}
	crowd := harness.Ingress{Name: "crowd"} // enough for a host that is stored in parts
	for path := range 140 {
		crowd.Paths = append(crowd.Paths, fmt.Sprintf("Exact /page-%d app", path))
	}
	for _, more := range []harness.Ingress{greedy, crowd} {
		u.Apply(guarded, more)
		clear(u.jar)
		u.signIn(site+"/app/a?b").Want(302).WantHeader("Location", u.Expand(site+"/app/a?b"))
		u.get(site+"/app/a?b").Want(200).WantSeen("app", "X-User", janeSub)
	}
	u.Delete(guarded)
	u.get(site + "/_genkan/callback").WantPod("thief-1")
}

func checkSignInOnARoute(_ *testing.T, u user) {
	u.signIn(site).Want(302)
	u.Delete(harness.Ingress{})
	u.Apply(harness.Route{Hostnames: []string{"{host}", "*.{host}"}, Annotations: u.annotations(nil)},
		harness.Route{Name: "api", Hostnames: []string{"eu.{host}"}, Rules: "[{matches: [{path: {value: /api}}], backendRefs: [{name: app, port: 80}]}]"})
	u.get(site).Want(200).WantSeen("app", "X-User", janeSub)                      // the Ingress's session goes on
	for _, origin := range []string{site, "http://{host}", "https://eu.{host}"} { // the last one's requests fall through to the wildcard
		clear(u.jar)
		u.signIn(origin+"/a").Want(302).WantHeader("Location", u.Expand(origin+"/a"))
		u.get(origin+"/a").Want(200).WantSeen("app", "X-User", janeSub)
	}
}
