package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversAnnotations(TestTokens, "genkan.io/jwt-issuer", "genkan.io/jwt-audiences", "genkan.io/jwt-jwks-url", "genkan.io/jwt-keys-secret",
	"genkan.io/issuer-ca-secret", "genkan.io/required-claims", "genkan.io/required-scopes", "genkan.io/claim-headers")

func TestTokens(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "2", "enable-underscores-in-headers": "true", "no-auth-locations": "/public"}).Start()
	for name, check := range map[string]func(*testing.T, *harness.Tenant, *tokenIssuer){
		"unsound ones get 401": checkUnsoundTokens, "claims and scopes": checkRequiredClaims, "claim headers": checkClaimHeaders,
		"a verdict holds for its token, rules and time": checkRememberedVerdicts, "keys rotate": checkKeyRotation,
		"the issuer is down": checkIssuerOutage, "keys from a URL or a Secret": checkOtherKeySources, "TLS is verified": checkIssuerTLS,
		"satisfy": checkTokensBesideOtherGuards, "broken settings": checkBrokenTokenSettings, "on a route": checkTokensOnARoute,
		"the page's example": checkTokenExample,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := g.NewTenant(t)
			n.Put(issuerCA)
			check(t, n, newTokenIssuer(t))
		})
	}
}

func wantRefusal(t *testing.T, answer *harness.Response, status int, words string) {
	t.Helper()
	answer.Want(status)
	if got := answer.Header.Get("WWW-Authenticate"); !strings.HasPrefix(got, "Bearer realm=") || !strings.Contains(got, words) {
		t.Errorf("WWW-Authenticate is %q, and should say %q", got, words)
	}
	if answer.Pod() != "" {
		t.Errorf("the backend has answered: %s", answer)
	}
}

func checkUnsoundTokens(t *testing.T, n *harness.Tenant, i *tokenIssuer) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	harness.Check(t, err)
	rs256 := jose.JSONWebKey{Key: rsaKey, KeyID: "rsa", Algorithm: "RS256"}
	published := jose.JSONWebKey{Key: []byte(strings.Repeat("k", 32)), KeyID: "shared", Algorithm: "HS256"}
	i.publish(i.key, rs256, published)
	n.Apply(harness.Ingress{Annotations: i.annotations(nil)})
	sound := i.bearer(nil)
	for _, header := range []string{sound, i.signedBy(rs256, claimSet{"aud": []string{"other", "shop"}}), strings.Replace(sound, "Bearer ", "bearer  ", 1)} {
		n.Get("/", header).Want(200).WantSeen("app", "Authorization", strings.TrimPrefix(header, "Authorization: "))
	}

	encode, parts := base64.RawURLEncoding.EncodeToString, strings.Split(sound, ".")
	publicDER, err := x509.MarshalPKIXPublicKey(&rsaKey.PublicKey)
	harness.Check(t, err)
	for name, c := range map[string]struct{ header, words string }{
		"no token":                {"X-Nothing: 1", ""},
		"a password":              {"Authorization: Basic YTpi", ""},
		"no JWT":                  {"Authorization: Bearer \xff.b.c", "not a signed JWT"},
		"none":                    {"Authorization: Bearer " + encode([]byte(`{"alg":"none","kid":"first"}`)) + "." + parts[1] + ".", "not a signed JWT"},
		"no signature":            {parts[0] + "." + parts[1] + ".", "signature is wrong"},
		"other claims":            {parts[0] + "." + encode(i.claims(claimSet{"sub": "root"})) + "." + parts[2], "signature is wrong"},
		"another's key":           {i.signedBy(newSigningKey(t, "first"), nil), "signature is wrong"},
		"an unknown key":          {i.signedBy(newSigningKey(t, "second"), nil), "key is unknown"},
		"not the key's algorithm": {i.signedBy(jose.JSONWebKey{Key: rsaKey, KeyID: "rsa", Algorithm: "PS256"}, nil), "signature is wrong"},
		"the public key as HMAC":  {i.signedBy(jose.JSONWebKey{Key: publicDER, KeyID: "rsa", Algorithm: "HS256"}, nil), "signature is wrong"},
		"a published shared key":  {i.signedBy(published, nil), "key is unknown"},
		"another issuer":          {i.bearer(claimSet{"iss": i.url + "/"}), "another issuer"},
		"no issuer":               {i.bearer(claimSet{"iss": nil}), "another issuer"},
		"another audience":        {i.bearer(claimSet{"aud": "api shop"}), "another audience"},
		"no audience":             {i.bearer(claimSet{"aud": nil}), "another audience"},
		"no expiry":               {i.bearer(claimSet{"exp": nil}), "no expiry"},
		"an expiry as text":       {i.bearer(claimSet{"exp": "never"}), "invalid_token"},
		"expired":                 {i.bearer(claimSet{"exp": time.Now().Unix() - 1}), "has expired"},
		"not yet":                 {i.bearer(claimSet{"nbf": time.Now().Unix() + 600}), "not valid yet"},
	} {
		t.Log(name)
		wantRefusal(t, n.Get("/", c.header), 401, c.words)
	}
	n.Get("/?access_token=" + strings.TrimPrefix(sound, "Authorization: Bearer ")).Want(401)
}

func checkRequiredClaims(t *testing.T, n *harness.Tenant, i *tokenIssuer) {
	n.Apply(harness.Ingress{Annotations: i.annotations(harness.Map{
		"genkan.io/required-claims": "groups: [admins, 'cn=ops,dc=shop']\r\nemail_verified: true\r\nrealm.roles: billing\r\nhttps://shop.test/tier: 1.10",
		"genkan.io/required-scopes": "read write",
	})})
	with := func(changes claimSet) *harness.Response {
		claims := claimSet{
			"groups": []string{"users", "admins"}, "email_verified": true, "realm": claimSet{"roles": []string{"billing"}},
			"https://shop.test/tier": "1.10", "scope": "write openid read",
		}
		maps.Copy(claims, changes)
		return n.Get("/", i.bearer(claims))
	}
	for _, enough := range []claimSet{nil, {"groups": "cn=ops,dc=shop"}, {"scope": nil, "scp": []string{"read", "write"}}} {
		with(enough).Want(200)
	}
	for _, lacking := range []claimSet{
		{"groups": nil}, {"groups": []string{"Admins", "admins2"}}, {"groups": "users,admins"}, {"email_verified": false}, {"realm": "billing"},
		{"https://shop.test/tier": 1.1}, {"scope": "read"}, {"scope": "read writer"}, {"scope": nil},
	} {
		wantRefusal(t, with(lacking), 403, "insufficient_scope")
	}
}

func checkClaimHeaders(_ *testing.T, n *harness.Tenant, i *tokenIssuer) {
	n.Apply(harness.Ingress{Paths: []string{"Prefix / app", "Prefix /public app"}, Annotations: i.annotations(harness.Map{
		"genkan.io/claim-headers": "X-User=sub, X-Email=email,\nX-Groups=groups, X-ID=account.id",
	})}, harness.Ingress{Name: "files", Paths: []string{"Prefix /files files"}})
	forged := []string{"X-User: root", "x-user: root", "X_User: root", "X-Email: root@example.com"}
	token := i.bearer(claimSet{"sub": "zoë\r\nX-Admin: 1", "groups": []string{"a,admins", "b"}, "account": claimSet{"id": int64(1<<60 + 1)}})
	for range 4 { // each worker's first request asks, and the later ones remember
		n.Get("/", append(forged, token)...).Want(200).WantSeen("app", "X-User", "zoë%0D%0AX-Admin: 1").WantSeen("app", "X-Groups", "a%2Cadmins,b").
			WantSeen("app", "X-ID", "1152921504606846977").WantSeen("app", "X-Email", "").WantSeen("app", "X_User", "").WantSeen("app", "X-Admin", "")
	}
	n.Get("/public/a", forged...).Want(200).WantSeen("app", "X-User", "").WantSeen("app", "X_User", "")
	n.Handle("app", harness.Reply{Headers: []string{"X-Accel-Redirect: /files/a"}}.ServeHTTP)
	n.Get("/", append(forged, token)...).Want(200).WantSeen("files", "X-User", "").WantSeen("files", "X-Email", "")
}

func checkRememberedVerdicts(t *testing.T, n *harness.Tenant, i *tokenIssuer) {
	open := harness.Ingress{Annotations: i.annotations(nil)}
	n.Apply(open, variantIngress("strict", i.annotations(harness.Map{"genkan.io/required-claims": "groups: admins"})),
		variantIngress("other", i.annotations(harness.Map{"genkan.io/jwt-audiences": "other"})))
	connection, token := n.Connect(harness.Request{}), i.bearer(nil) // and so one worker
	connection.Get("/", token).Want(200)
	connection.Get("http://strict.{host}/", token).Want(403)
	connection.Get("http://other.{host}/", token).Want(401)
	connection.Get("/", token[:len(token)-4]).Want(401)
	open.Annotations["genkan.io/required-scopes"] = "write"
	n.Apply(open)
	connection.Get("/", token).Want(403)

	admitted := false
	harness.Eventually(t, func() error { // on a busy machine, a token may expire before its first request
		expiry := time.Now().Truncate(time.Second).Add(2 * time.Second)
		brief := i.bearer(claimSet{"exp": expiry.Unix(), "scope": "write"})
		harness.Eventually(t, func() error {
			sent := time.Now()
			if connection.Get("/", brief).StatusCode != http.StatusOK {
				return nil
			}
			if admitted = true; sent.After(expiry) {
				t.Fatalf("the token is admitted %s after its expiry", sent.Sub(expiry))
			}
			return fmt.Errorf("the token is still admitted")
		})
		if !admitted {
			return fmt.Errorf("the token was never admitted")
		}
		return nil
	})
}

func checkKeyRotation(t *testing.T, n *harness.Tenant, i *tokenIssuer) {
	n.Apply(harness.Ingress{Annotations: i.annotations(nil)})
	n.Get("/", i.bearer(nil)).Want(200)
	next := newSigningKey(t, "next")
	i.publish(next)
	if got := atOnce(n, 20, harness.Request{Headers: []string{i.signedBy(next, nil)}}); got[200] != 20 {
		t.Errorf("tokens of the new key got %v", got)
	}
	n.Get("/", i.bearer(claimSet{"sub": "bob"})).Want(401)

	before, began := i.fetches.Load(), time.Now()
	for guess := range 60 {
		n.Get("/", i.signedBy(newSigningKey(t, fmt.Sprint(guess)), nil)).Want(401)
	}
	if got, most := i.fetches.Load()-before, 3+int32(time.Since(began)/(5*time.Second)); got > most {
		t.Errorf("unknown key IDs have caused %d fetches, and may cause %d", got, most)
	}
	n.Get("/", i.signedBy(next, claimSet{"sub": "bob"})).Want(200)
}

func checkIssuerOutage(t *testing.T, n *harness.Tenant, i *tokenIssuer) {
	i.answerWith(harness.Reply{Status: 500}.ServeHTTP)
	n.Apply(harness.Ingress{Annotations: i.annotations(nil)})
	n.Get("/", i.bearer(nil)).Want(503)
	n.AwaitStderr("keys cannot be fetched", "{ns}", "500")
	i.answerWith(nil)
	n.Await(harness.Request{Headers: []string{i.bearer(nil)}}, 200)
	for round, failure := range []harness.Reply{{Status: 500}, {Status: 200}} { // the second is no key set
		i.answerWith(failure.ServeHTTP)
		before := i.fetches.Load()
		n.Get("/", i.signedBy(newSigningKey(t, "unknown"), nil)).Want(401)
		awaitCount(t, "fetches have been tried", &i.fetches, before+1)
		n.Get("/", i.bearer(claimSet{"sub": fmt.Sprint("new-", round)})).Want(200)
	}
}

func checkOtherKeySources(t *testing.T, n *harness.Tenant, i *tokenIssuer) {
	shared, inPEM := jose.JSONWebKey{Key: []byte(rand.Text() + rand.Text()), KeyID: "shared", Algorithm: "HS256"}, newSigningKey(t, "any")
	der, err := x509.MarshalPKIXPublicKey(inPEM.Public().Key)
	harness.Check(t, err)
	keys := harness.Secret{Name: "keys", Data: harness.Map{
		"jwks.json": "\ufeff" + keySet(t, shared) + "\r\n",
		"key.pem":   "\ufeff" + strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})), "\n", "\r\n"),
	}}
	n.Apply(keys, variantIngress("url", i.annotations(harness.Map{"genkan.io/jwt-issuer": "shop", "genkan.io/jwt-jwks-url": i.url + "/keys"})),
		harness.Ingress{Annotations: i.annotations(harness.Map{"genkan.io/jwt-keys-secret": "keys", "genkan.io/issuer-ca-secret": harness.None})})
	byShared := i.signedBy(shared, nil)
	n.Get("/", byShared).Want(200)
	n.Get("/", i.signedBy(inPEM, nil)).Want(200)
	n.Get("/", i.bearer(nil)).Want(401)
	if i.fetches.Load() != 0 {
		t.Error("keys were fetched, although a Secret has them")
	}
	n.Get("http://url.{host}/", i.bearer(claimSet{"iss": "shop"})).Want(200)

	connection := n.Connect(harness.Request{})
	connection.Get("/", byShared).Want(200)
	delete(keys.Data, "jwks.json")
	n.Apply(keys)
	connection.Get("/", byShared).Want(401)
}

func checkIssuerTLS(_ *testing.T, n *harness.Tenant, i *tokenIssuer) {
	n.Outside("plain", "plain.{host}")
	n.Handle("plain", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, *i.keys.Load()) })
	plainKeys := n.Expand("http://plain.{host}/keys")
	n.Apply(harness.Secret{Name: "other-ca", CA: harness.NewCA("other")}, harness.Ingress{Annotations: i.annotations(nil)},
		variantIngress("public-ca", i.annotations(harness.Map{"genkan.io/issuer-ca-secret": harness.None})),
		variantIngress("other-ca", i.annotations(harness.Map{"genkan.io/issuer-ca-secret": "other-ca"})),
		variantIngress("other-name", i.annotations(harness.Map{"genkan.io/jwt-jwks-url": strings.Replace(i.url, "localhost", "127.0.0.1", 1) + "/keys"})),
		variantIngress("redirect", i.annotations(harness.Map{"genkan.io/jwt-jwks-url": i.url + "/moved"})),
		variantIngress("asked-for", i.annotations(harness.Map{"genkan.io/jwt-jwks-url": plainKeys})))
	n.Get("/", i.bearer(nil)).Want(200)
	i.answerWith(http.RedirectHandler(plainKeys, http.StatusFound).ServeHTTP)
	for name, cause := range map[string]string{"public-ca": "unknown authority", "other-ca": "unknown authority", "other-name": "IP SANs", "redirect": "URL without"} {
		n.Get("http://"+name+".{host}/", i.bearer(nil)).Want(503)
		n.AwaitStderr("{ns}", cause)
	}
	n.Get("http://asked-for.{host}/", i.bearer(nil)).Want(200)
}

func checkTokensBesideOtherGuards(t *testing.T, n *harness.Tenant, i *tokenIssuer) {
	const office = "198.51.100.7"
	n.Apply(authService, bcryptSecret(t, 4),
		variantIngress("all", i.annotations(withAuthURL(harness.Map{"allowlist-source-range": office, "enable-cors": "true"}))),
		variantIngress("any", i.annotations(harness.Map{"allowlist-source-range": office, "auth-type": "basic", "auth-secret": "users", "satisfy": "any"})))
	send := func(host, from, credential string) *harness.Response {
		return n.Do(harness.Request{URL: "http://" + host + ".{host}/", From: from, Headers: []string{credential, "X-User: root"}})
	}
	const nothing = "X-Nothing: 1"
	send("all", office, i.bearer(nil)).Want(200).WantSeen("app", "X-User", "ann")
	send("all", office, nothing).Want(401)
	send("all", "", i.bearer(nil)).Want(403)
	n.Do(harness.Request{URL: "http://all.{host}/", Method: http.MethodOptions, Headers: []string{"Origin: https://a.test"}}).Want(204)
	n.Handle("auth", harness.Reply{Status: 403}.ServeHTTP)
	send("all", office, i.bearer(nil)).Want(403)

	send("any", "", i.bearer(nil)).Want(200).WantSeen("app", "X-User", "ann").WantHeader("WWW-Authenticate", "")
	send("any", office, nothing).Want(200).WantSeen("app", "X-User", "")
	send("any", "", "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("ann:open-sesame"))).Want(200).WantSeen("app", "X-User", "")
	send("any", "", nothing).Want(401).WantHeader("WWW-Authenticate", n.Expand(`Basic realm="", Bearer realm="any.{host}"`))
}

func checkBrokenTokenSettings(_ *testing.T, n *harness.Tenant, i *tokenIssuer) {
	const own, none = "genkan.io/", harness.None
	signIn := func(secret string) harness.Map {
		return harness.Map{own + "oidc-issuer": i.url, own + "oidc-client-secret": secret}
	}
	cases := map[string]harness.Map{
		"is empty":                      {own + "jwt-issuer": ""},
		"did you mean " + own + "jwt-i": {own + "jwt-issuer": none, own + "jwt-isuer": i.url},
		"did you mean " + own + "requi": {own + "require-claims": "groups: admins"},
		"did you mean " + own + "oidc-": {"oidc-issuer": i.url},
		"checks nothing without":        {own + "jwt-issuer": none},
		"needs genkan.io/jwt-audiences": {own + "jwt-audiences": none},
		"names no audience":             {own + "jwt-audiences": ","},
		"is not a URL":                  {own + "jwt-issuer": "login.example.com"},
		"is not an issuer":              {own + "jwt-issuer": i.url + "/.well-known/openid-configuration"},
		"cannot stand beside":           {own + "jwt-jwks-url": i.url, own + "jwt-keys-secret": "junk"},
		"absent does not exist":         {own + "jwt-keys-secret": "absent"},
		"is not a JSON Web Key Set":     {own + "jwt-keys-secret": "junk"},
		"has no certificate":            {own + "issuer-ca-secret": "junk"},
		"is in another namespace":       {own + "issuer-ca-secret": "elsewhere/ca"},
		"is not a YAML map":             {own + "required-claims": "groups=admins"},
		"is not HEADER=CLAIM":           {own + "claim-headers": "X-User"},
		"a claim cannot replace":        {own + "claim-headers": "X-Real-IP=sub"},
		"needs genkan.io/oidc-client":   signIn(none),
		"has no client-id":              signIn("junk"),
		"has no session-key":            signIn("weak"),
	}
	n.Put(harness.Secret{Name: "junk", Data: harness.Map{"jwks.json": "[]"}}, harness.Secret{Name: "weak", Data: harness.Map{"client-id": "shop", "client-secret": "short"}})
	var ingresses []harness.Resource
	names := map[string]string{}
	for words, changes := range cases {
		names[words] = fmt.Sprint("case-", len(names))
		ingresses = append(ingresses, variantIngress(names[words], i.annotations(changes)))
	}
	n.Apply(ingresses...)
	for words, name := range names {
		n.Get("http://"+name+".{host}/", i.bearer(nil)).Want(503)
		n.AwaitStderr("{ns}/"+name, words, "is closed")
	}
}

func checkTokensOnARoute(_ *testing.T, n *harness.Tenant, i *tokenIssuer) {
	n.Apply(harness.Route{Annotations: i.annotations(harness.Map{"genkan.io/required-claims": "sub: ann"})})
	n.Get("/", i.bearer(nil), "X-Email: root").Want(200).WantSeen("app", "X-User", "ann").WantSeen("app", "X-Email", "")
	n.Get("/").Want(401)
	n.Get("/", i.bearer(claimSet{"sub": "bob"})).Want(403)
}

// withIssuer points a page's example to one of the tests' issuers.
func (r recipe) withIssuer(url string) recipe {
	return r.edited("https://login.example.com", url+"\n    genkan.io/issuer-ca-secret: "+issuerCA.Name)
}

func checkTokenExample(t *testing.T, n *harness.Tenant, i *tokenIssuer) {
	n.Apply(append(readExample(t, "tokens.md", "Example").withIssuer(i.url).objects("Ingress"),
		harness.Secret{Name: "shop-tls", Cert: harness.CA.Issue("shop", n.Host)}, harness.Service{Name: "api"})...)
	n.Get("https://{host}/api", i.bearer(claimSet{"aud": "shop-api", "scope": "orders.read"})).Want(200).WantSeen("api", "X-User", "ann")
	n.Get("https://{host}/api", i.bearer(claimSet{"aud": "shop-api"})).Want(403)
	n.Get("https://{host}/api").Want(401)
}
