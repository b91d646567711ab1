// Package jwks reads the keys that tokens are verified with, and keeps only those that are fit for it.
package jwks

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/go-jose/go-jose/v4"
)

const (
	// MaxKeys bounds a set.
	MaxKeys = 100
	// A longer RSA key would make each check of a forged token expensive.
	minRSABits, maxRSABits = 2048, 8192
	minSharedBytes         = 32
)

// Fit says, for messages, which keys are kept.
const Fit = "RSA of 2048 to 8192 bits, ECDSA, Ed25519, or in a Secret a shared key of 32 bytes or more"

// Set holds public keys, and shared ones for HMAC.
type Set []jose.JSONWebKey

// Parse reads a JSON Web Key Set. As RFC 7517 asks, it passes over the keys that it cannot use.
// A shared key counts only if the set is secret: with one that is published, anyone could sign.
func Parse(text []byte, secret bool) (Set, error) {
	var document struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(text, &document) != nil || document.Keys == nil {
		return nil, errors.New(`is not a JSON Web Key Set, which looks like {"keys": [...]}`)
	}
	if len(document.Keys) > MaxKeys {
		return nil, fmt.Errorf("has %d keys; the limit is %d", len(document.Keys), MaxKeys)
	}
	var set Set
	for _, raw := range document.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && (key.Use == "" || key.Use == "sig") {
			set = set.with(key, secret)
		}
	}
	return set, nil
}

// ParsePEM reads public keys and certificates.
func ParsePEM(text []byte) (set Set) {
	for block, rest := pem.Decode(text); block != nil && len(set) < MaxKeys; block, rest = pem.Decode(rest) {
		var key jose.JSONWebKey // one that cannot be read stays nil, and is passed over
		switch block.Type {
		case "PUBLIC KEY":
			key.Key, _ = x509.ParsePKIXPublicKey(block.Bytes)
		case "RSA PUBLIC KEY":
			if public, err := x509.ParsePKCS1PublicKey(block.Bytes); err == nil {
				key.Key = public
			}
		case "CERTIFICATE":
			if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
				key.Key = certificate.PublicKey
			}
		}
		set = set.with(key, false)
	}
	return set
}

// with adds no more of a key than verifying needs.
func (s Set) with(key jose.JSONWebKey, secret bool) Set {
	kept := jose.JSONWebKey{Key: key.Key, KeyID: key.KeyID, Algorithm: key.Algorithm}
	shared, fit := key.Key.([]byte)
	if fit {
		fit = secret && len(shared) >= minSharedBytes
	} else {
		kept = kept.Public()
	}
	switch public := kept.Key.(type) {
	case *rsa.PublicKey:
		fit = public.N.BitLen() >= minRSABits && public.N.BitLen() <= maxRSABits
	case *ecdsa.PublicKey:
		fit = public.Params().BitSize >= 256
	case ed25519.PublicKey:
		fit = true
	}
	if !fit {
		return s
	}
	return append(s, kept)
}

// JSON writes what Parse reads.
func (s Set) JSON() string {
	text, _ := json.Marshal(jose.JSONWebKeySet{Keys: s}) // go-jose can write every key that is kept
	return string(text)
}
