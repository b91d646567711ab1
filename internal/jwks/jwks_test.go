package jwks

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
)

func rsaOf(bits uint) *rsa.PublicKey {
	return &rsa.PublicKey{N: new(big.Int).SetBit(big.NewInt(1), int(bits-1), 1), E: 65537}
}

func mixedSet() string {
	private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return strings.Replace(Set{
		{KeyID: "rsa", Key: rsaOf(2048)}, {KeyID: "short", Key: rsaOf(1024)}, {KeyID: "long", Key: rsaOf(16384)}, {KeyID: "for-encryption", Key: rsaOf(2048), Use: "enc"},
		{KeyID: "private", Key: private}, {KeyID: "edwards", Key: ed25519.PublicKey(ed25519.NewKeyFromSeed(make([]byte, 32))[32:])},
		{KeyID: "shared", Key: make([]byte, 32)}, {KeyID: "guessable", Key: make([]byte, 31)},
	}.JSON(), "[", `[{"kty": "of the future"}, 7, null,`, 1)
}

func TestOnlyFitKeysAreKept(t *testing.T) {
	for secret, want := range map[bool]string{false: "rsa private edwards", true: "rsa private edwards shared"} {
		set, err := Parse([]byte(mixedSet()), secret)
		var ids []string
		for _, key := range set {
			ids = append(ids, key.KeyID)
		}
		if got := strings.Join(ids, " "); got != want || err != nil || strings.Contains(set.JSON(), `"d":`) {
			t.Errorf("with secret %v, got %s, %v: %s", secret, got, err, set.JSON())
		}
	}
	for _, text := range []string{"", "{}", "[]", `{"keys": null}`, "<html>", slices.Repeat(Set{{Key: rsaOf(2048)}}, MaxKeys+1).JSON()} {
		if _, err := Parse([]byte(text), true); err == nil {
			t.Errorf("%.40q is taken for a set", text)
		}
	}
}

func FuzzKeptKeysReadBack(f *testing.F) {
	f.Add(mixedSet())
	f.Add(string(pem.EncodeToMemory(&pem.Block{Type: "RSA PUBLIC KEY", Bytes: x509.MarshalPKCS1PublicKey(rsaOf(2048))})))
	f.Add("-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n")
	f.Fuzz(func(t *testing.T, text string) {
		set, _ := Parse([]byte(text), false)
		set = append(set, ParsePEM([]byte(text))...)
		again, _ := Parse([]byte(set.JSON()), false)
		if len(again) != len(set) || slices.ContainsFunc(set, func(key jose.JSONWebKey) bool { return !key.IsPublic() }) {
			t.Errorf("%d keys are kept, and %d read back: %s", len(set), len(again), set.JSON())
		}
	})
}
