package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// issuerCA is the Secret that verifies the tests' issuers.
var issuerCA = harness.Secret{Name: "issuer-ca", CA: harness.CA}

// tokenIssuer publishes keys over HTTPS, on loopback.
type tokenIssuer struct {
	t       *testing.T
	url     string
	key     jose.JSONWebKey
	keys    atomic.Pointer[string]
	fetches atomic.Int32
	// instead, if it is set, answers every request.
	instead atomic.Pointer[http.HandlerFunc]
}

func newTokenIssuer(t *testing.T) *tokenIssuer {
	t.Helper()
	i := &tokenIssuer{t: t, key: newSigningKey(t, "first")}
	i.publish(i.key)
	server := httptest.NewUnstartedServer(i)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{harness.CA.Issue("issuer", "localhost").Pair()}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // some clients must refuse the certificate
	i.url = "https://" + strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	server.StartTLS()
	t.Cleanup(server.Close)
	return i
}

func newSigningKey(t *testing.T, id string) jose.JSONWebKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Check(t, err)
	return jose.JSONWebKey{Key: key, KeyID: id, Algorithm: "ES256"}
}

func keySet(t *testing.T, keys ...jose.JSONWebKey) string {
	t.Helper()
	for i, key := range keys {
		if _, shared := key.Key.([]byte); !shared {
			keys[i] = key.Public()
		}
	}
	text, err := json.Marshal(jose.JSONWebKeySet{Keys: keys})
	harness.Check(t, err)
	return string(text)
}

func (i *tokenIssuer) publish(keys ...jose.JSONWebKey) { i.keys.Store(new(keySet(i.t, keys...))) }

func (i *tokenIssuer) answerWith(handler http.HandlerFunc) { i.instead.Store(&handler) }

func (i *tokenIssuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/keys" {
		i.fetches.Add(1)
	}
	if instead := i.instead.Load(); instead != nil && *instead != nil {
		(*instead)(w, r)
	} else if r.URL.Path == "/keys" {
		fmt.Fprint(w, *i.keys.Load())
	} else {
		fmt.Fprintf(w, `{"issuer": %q, "jwks_uri": %q}`, i.url, i.url+"/keys")
	}
}

// annotations returns those that require the issuer's tokens, with changes. The value None removes one.
func (i *tokenIssuer) annotations(changes harness.Map) harness.Map {
	return changed(harness.Map{
		"genkan.io/jwt-issuer": i.url, "genkan.io/jwt-audiences": "api, shop", "genkan.io/issuer-ca-secret": issuerCA.Name,
		"genkan.io/claim-headers": "X-User=sub, X-Email=email",
	}, changes)
}

func changed(annotations, changes harness.Map) harness.Map {
	annotations = merged(annotations, changes)
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == harness.None })
	return annotations
}

type claimSet = map[string]any

// claims returns those of a sound token, with changes. The value nil removes one.
func (i *tokenIssuer) claims(changes claimSet) []byte {
	claims := claimSet{"iss": i.url, "aud": "api", "sub": "ann", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	text, err := json.Marshal(claims)
	harness.Check(i.t, err)
	return text
}

// bearer returns the header line of a token.
func (i *tokenIssuer) bearer(changes claimSet) string { return i.signedBy(i.key, changes) }

func (i *tokenIssuer) signedBy(key jose.JSONWebKey, changes claimSet) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key.Key}, (&jose.SignerOptions{}).WithHeader("kid", key.KeyID))
	harness.Check(i.t, err)
	signed, err := signer.Sign(i.claims(changes))
	harness.Check(i.t, err)
	token, err := signed.CompactSerialize()
	harness.Check(i.t, err)
	return "Authorization: Bearer " + token
}
