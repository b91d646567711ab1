//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// withIssuer lacks the annotations that name the issuer. Plain NGINX can check neither a token
// nor a session, so it gets the same requests and only sets a header.
func withIssuer(t *testing.T, f *filter) *mockoidc.MockOIDC {
	t.Helper()
	issuer, err := mockoidc.Run()
	harness.Check(t, err)
	t.Cleanup(func() { _ = issuer.Shutdown() })
	f.annotations = harness.Map{"genkan.io/claim-headers": "X-User=sub", "genkan.io/required-claims": "groups: engineering"}
	f.plain = directives{location: "proxy_set_header X-User $remote_addr;" + toApp}
	f.tallied, f.judge = userHeader, oneValueEach(loadConnections)
	f.probe = func(p *proxy) error {
		if p.name != "Genkan" {
			return nil
		}
		return (&caller{port: p.port}).wantStatus(newRequest(filterHost, usualPath), http.StatusUnauthorized, 1)
	}
	return issuer
}

func benchUser(client int) *mockoidc.MockUser {
	return &mockoidc.MockUser{Subject: fmt.Sprint("client-", client), Groups: []string{"engineering", "design"}}
}

func bearerToken() filter {
	return filter{name: "token", label: "a remembered token", setUp: func(t *testing.T, f *filter) {
		issuer := withIssuer(t, f)
		f.annotations["genkan.io/jwt-issuer"], f.annotations["genkan.io/jwt-audiences"] = issuer.Issuer(), "api"
		id, err := issuer.Keypair.KeyID()
		harness.Check(t, err)
		signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: jose.JSONWebKey{Key: issuer.Keypair.PrivateKey, KeyID: id}}, nil)
		harness.Check(t, err)
		f.credential = func(_ *proxy, client int) string {
			user := benchUser(client)
			claims := jwt.Claims{Issuer: issuer.Issuer(), Audience: []string{"api"}, Subject: user.Subject, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}
			token, err := jwt.Signed(signer).Claims(claims).Claims(struct {
				Groups []string `json:"groups"`
			}{user.Groups}).Serialize()
			harness.Check(t, err)
			return "Authorization: Bearer " + token
		}
	}}
}

func session() filter {
	return filter{name: "session", label: "a remembered session", setUp: func(t *testing.T, f *filter) {
		issuer := withIssuer(t, f)
		f.annotations["genkan.io/oidc-issuer"], f.annotations["genkan.io/oidc-client-secret"], f.annotations["genkan.io/oidc-scopes"] = issuer.Issuer(), "login", "groups"
		f.resources = []harness.Resource{harness.Secret{Name: "login", Data: harness.Map{"client-id": issuer.ClientID, "client-secret": issuer.ClientSecret}}}
		f.credential = func(p *proxy, client int) string {
			c, cookies := caller{port: p.port}, "Cookie: theme=dark"
			defer c.hangUp()
			redirectOf := func(path string) string {
				answer, _, err := c.send(newRequest(filterHost, path, "Accept: text/html", cookies))
				harness.Check(t, err)
				for _, cookie := range answer.Cookies() {
					cookies += "; " + cookie.Name + "=" + cookie.Value
				}
				return answer.Header.Get("Location")
			}
			issuer.QueueUser(benchUser(client))
			authorize, err := http.NewRequestWithContext(t.Context(), http.MethodGet, redirectOf(usualPath), nil)
			harness.Check(t, err)
			answer, err := http.DefaultTransport.RoundTrip(authorize)
			harness.Check(t, err)
			defer answer.Body.Close()
			redirectOf(strings.TrimPrefix(answer.Header.Get("Location"), "http://"+filterHost))
			return cookies
		}
	}}
}
