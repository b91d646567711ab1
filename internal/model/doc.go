// Package model is the contract between the compiler and NGINX: plain types that
// are sent to Lua as JSON, and the few that shape nginx.conf. It speaks of
// matches, filters and backends, and knows nothing of annotations.
package model

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Digest names a value by its content. It is the only form in which a tenant's
// text may appear in nginx.conf or in a file name.
func Digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

// Confidential is a key or a password hash. It serialises whole, but fmt never prints it.
type Confidential string

// Format implements fmt.Formatter.
func (Confidential) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[redacted]") }

// Template is text with variables: literals at even positions, variable names at
// odd ones. A digit names a regex capture, and a leading dot a snippet's own variable.
type Template []string

// Literal is a template with no variables.
func Literal(text string) Template { return Template{text} }

// Constant returns the text of a template that has no variables.
func (t Template) Constant() (string, bool) {
	if len(t) == 1 {
		return t[0], true
	}
	return "", len(t) == 0
}

// Header is a header to set. An empty value removes it.
type Header struct {
	Name  string   `json:"name"`
	Value Template `json:"value,omitempty"`
}
