package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// Chromium sends each cookie as a field of its own, which quic-go does not.
func TestHTTP3SignsABrowserInAndChecksTokens(t *testing.T) {
	g, p, i := newWithHTTP3(t), newProvider(t), newTokenIssuer(t)
	certificate := harness.CA.Issue("site", g.Host)
	g.Put(issuerCA, p.secret(), harness.Secret{Name: "site", Cert: certificate},
		signInIngress(p, i.annotations(harness.Map{"genkan.io/claim-headers": "X-User=sub, X-Groups=groups"})))
	g.Handle("app", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Set-Cookie", "cart=1")
		fmt.Fprintf(w, `<!doctype html><link rel=icon href="data:,">%s has %q`, r.Header.Get("X-User"), r.Header.Get("Cookie"))
	})
	g.Start("--enable-http3")
	g.Do(overHTTP3("{host}", "X-User: root")).Want(401)
	g.Do(overHTTP3("{host}", "X-User: root", i.bearer(nil))).Want(200).WantSeen("app", "X-User", "ann")

	user := &mockoidc.MockUser{Subject: "bob"}
	for range 220 { // enough for a session of two cookies
		user.Groups = append(user.Groups, rand.Text())
	}
	p.mock.QueueUser(user)
	authority, key := fmt.Sprint(g.Host, ":", g.HTTPSPort), sha256.Sum256(certificate.Cert.RawSubjectPublicKeyInfo)
	browser := harness.NewBrowser(t, chromedp.IgnoreCertErrors, chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])),
		chromedp.Flag("disable-quic", false), chromedp.Flag("origin-to-force-quic-on", authority), chromedp.Flag("host-resolver-rules", "MAP "+g.Host+" "+harness.ProxyIP))
	for _, want := range []string{`bob has ""`, `bob has "cart=1"`} {
		browser.Load(chromedp.Navigate("https://" + authority + "/orders"))
		if shown := strings.Join(browser.Texts("body"), ""); shown != want {
			t.Fatalf("the browser shows %q, want %q", shown, want)
		}
	}
	g.AwaitStdout(`"GET /_genkan/callback HTTP/3.0" 302`)
	g.AwaitStdout(`"GET /orders HTTP/3.0" 200`)
}
