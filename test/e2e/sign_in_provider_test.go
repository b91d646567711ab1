package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// provider is mockoidc over HTTPS, with what real providers add: refresh tokens that work once, revocation and a page to sign out.
type provider struct {
	t    *testing.T
	mock *mockoidc.MockOIDC
	// refreshes counts those that were granted.
	refreshes atomic.Int32

	// mu also guards the mock, which is not safe for concurrent use.
	mu sync.Mutex
	// unused holds the mock's refresh token by each of those that are given out in its place.
	unused map[string]string
	// secrets holds every code and token so far.
	secrets []string
	// edit changes the token endpoint's answer, and instead answers in its place.
	edit    func(answer claimSet)
	instead http.HandlerFunc
	// userInfo answers in place of that endpoint.
	userInfo http.HandlerFunc
}

const (
	signOutPage = mockoidc.UserinfoEndpoint + "?page=sign-out"
	revocation  = mockoidc.UserinfoEndpoint + "?page=revoke"
)

func newProvider(t *testing.T) *provider {
	t.Helper()
	mock, err := mockoidc.NewServer(nil)
	harness.Check(t, err)
	p := &provider{t: t, mock: mock, unused: map[string]string{}, secrets: []string{mock.ClientSecret}}
	harness.Check(t, mock.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.change(func() { p.serve(w, r, next) }) })
	}))
	identity := harness.CA.Sign("provider", func(c *x509.Certificate) { c.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)} })
	config := &tls.Config{Certificates: []tls.Certificate{identity.Pair()}}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", config)
	harness.Check(t, err)
	harness.Check(t, mock.Start(listener, config))
	t.Cleanup(func() { _ = mock.Server.Close() })
	return p
}

func (p *provider) change(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *provider) serve(w http.ResponseWriter, r *http.Request, mock http.Handler) {
	switch r.URL.Path + "?page=" + r.FormValue("page") {
	case signOutPage:
		fmt.Fprint(w, "signed out of ", r.FormValue("client_id"))
	case revocation:
		delete(p.unused, r.FormValue("token"))
	case mockoidc.DiscoveryEndpoint + "?page=":
		relay(w, r, mock, func(document claimSet) {
			document["end_session_endpoint"], document["revocation_endpoint"] = p.mock.Addr()+signOutPage, p.mock.Addr()+revocation
		})
	case mockoidc.TokenEndpoint + "?page=":
		p.serveToken(w, r, mock)
	case mockoidc.UserinfoEndpoint + "?page=":
		if p.userInfo != nil {
			mock = p.userInfo
		}
		mock.ServeHTTP(w, r)
	default:
		mock.ServeHTTP(w, r)
	}
}

func (p *provider) serveToken(w http.ResponseWriter, r *http.Request, mock http.Handler) {
	if p.instead != nil {
		p.instead(w, r)
		return
	}
	presented := r.FormValue("refresh_token")
	if presented != "" {
		r.Form.Set("refresh_token", p.unused[presented])
	}
	relay(w, r, mock, func(answer claimSet) {
		if presented != "" {
			delete(p.unused, presented)
			p.refreshes.Add(1)
		}
		next := rand.Text()
		p.unused[next], answer["refresh_token"] = answer["refresh_token"].(string), next
		p.secrets = append(p.secrets, next, r.FormValue("code")+r.FormValue("refresh_token"), answer["id_token"].(string), answer["access_token"].(string))
		delete(answer, "expires_in") // the mock writes nanoseconds
		if p.edit != nil {
			p.edit(answer)
		}
	})
}

// relay edits the mock's JSON, unless that is an error.
func relay(w http.ResponseWriter, r *http.Request, mock http.Handler, edit func(claimSet)) {
	recorded, answer := httptest.NewRecorder(), claimSet{}
	mock.ServeHTTP(recorded, r)
	if json.Unmarshal(recorded.Body.Bytes(), &answer) == nil && recorded.Code == http.StatusOK {
		edit(answer)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(recorded.Code)
	_ = json.NewEncoder(w).Encode(answer)
}

// expireSoon makes the next tokens last two seconds, and those after them long.
func (p *provider) expireSoon() {
	p.change(func() { p.edit = func(answer claimSet) { answer["expires_in"], p.edit = 2, nil } })
}

func (p *provider) secret() harness.Secret {
	return harness.Secret{Name: "login", Data: harness.Map{"client-id": p.mock.ClientID + "\n", "client-secret": p.mock.ClientSecret + "\r\n"}}
}

func (p *provider) annotations(changes harness.Map) harness.Map {
	return changed(harness.Map{
		"genkan.io/oidc-issuer": p.mock.Issuer(), "genkan.io/oidc-client-secret": "login", "genkan.io/issuer-ca-secret": issuerCA.Name,
		"genkan.io/oidc-scopes": "email groups", "genkan.io/claim-headers": "X-User=sub, X-Email=email",
	}, changes)
}

// authorize opens the provider's page, and returns the callback that it leads to.
func (p *provider) authorize(location string) string {
	p.t.Helper()
	roots := x509.NewCertPool()
	roots.AddCert(harness.CA.Cert)
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, location, nil)
	harness.Check(p.t, err)
	answer, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}).RoundTrip(request)
	harness.Check(p.t, err)
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusFound {
		p.t.Fatalf("the provider answers %d to %s", answer.StatusCode, location)
	}
	return answer.Header.Get("Location")
}

// user is a client that keeps cookies, but follows no redirect by itself.
type user struct {
	*harness.Tenant
	*provider
	jar map[string]string
}

const asPage = "Accept: text/html,*/*"

func (p *provider) newUser(n *harness.Tenant) user { return user{n, p, map[string]string{}} }

func (u user) cookies() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(u.jar)) {
		pairs = append(pairs, name+"="+u.jar[name])
	}
	return "Cookie: " + strings.Join(pairs, "; ")
}

func (u user) get(url string, headers ...string) *harness.Response {
	answer := u.Get(url, append(headers, u.cookies())...)
	for _, cookie := range answer.Cookies() {
		if u.jar[cookie.Name] = cookie.Value; cookie.MaxAge < 0 {
			delete(u.jar, cookie.Name)
		}
	}
	return answer
}

// callbackFor begins a sign-in, and returns the callback that would end it.
func (u user) callbackFor(url string) string {
	u.t.Helper()
	return u.authorize(u.get(url, asPage).Want(302).Header.Get("Location"))
}

// signIn returns the callback's answer.
func (u user) signIn(url string) *harness.Response {
	u.t.Helper()
	return u.get(u.callbackFor(url), asPage)
}

// awaitStatus repeats a request with the cookies as they are now.
func (u user) awaitStatus(url string, status int) {
	u.Await(harness.Request{URL: url, Headers: []string{u.cookies()}}, status)
}

// awaitExpiry lets the tokens of expireSoon run out with no request, which would refresh them.
func awaitExpiry(t *testing.T) {
	expiry := time.Now().Add(2 * time.Second)
	if !harness.Holds(func() bool { return time.Now().After(expiry) }) {
		t.Fatal("the clock stands still")
	}
}

func withParameter(t *testing.T, text, name, value string) string {
	t.Helper()
	parsed, err := url.Parse(text)
	harness.Check(t, err)
	query := parsed.Query()
	query.Set(name, value)
	parsed.RawQuery = query.Encode()
	return parsed.String()
}
