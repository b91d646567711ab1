// Package model is the contract between the compiler and NGINX: plain types that
// are sent to Lua as JSON, and the few that shape nginx.conf. It speaks of
// matches, filters and backends, and knows nothing of annotations.
package model

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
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

// Confidential is a key or a password hash. fmt never prints it, and its JSON is marked, so
// that the control endpoint can leave it out wherever it stands.
type Confidential string

// MarshalJSON implements json.Marshaler.
func (c Confidential) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"confidential": string(c)})
}

// Format implements fmt.Formatter.
func (Confidential) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[redacted]") }

// Source names the object that a part of the model comes from. It is empty for what Genkan adds by itself.
type Source struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Path is NAMESPACE/NAME, or empty.
func (s Source) Path() string { return strings.TrimPrefix(s.Namespace+"/"+s.Name, "/") }

func (s Source) String() string { return s.Kind + " " + s.Path() }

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
