package identity

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
)

// claims keeps each value as it is written, so that a long number loses no digit.
type claims map[string]json.RawMessage

// UnmarshalJSON implements json.Unmarshaler, for go-jose has a JSON package of its own.
func (c *claims) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(text, (*map[string]json.RawMessage)(c))
}

// find takes a name with dots as it stands if there is such a claim, as for a URL, and else as a path into nested objects.
func (c claims) find(name string) json.RawMessage {
	if found, is := c[name]; is {
		return found
	}
	for at := strings.LastIndexByte(name, '.'); at > 0; at = strings.LastIndexByte(name[:at], '.') {
		var inner claims
		if outer, is := c[name[:at]]; is && json.Unmarshal(outer, &inner) == nil {
			return inner.find(name[at+1:])
		}
	}
	return nil
}

// values returns a claim as text, with an item for each of a list's. An object is its JSON.
func (c claims) values(name string) (values []string, isList bool) {
	raw := c.find(name)
	var items []json.RawMessage
	if isList = json.Unmarshal(raw, &items) == nil; !isList && raw != nil {
		items = []json.RawMessage{raw}
	}
	for _, item := range items {
		var text string
		if json.Unmarshal(item, &text) != nil {
			var compact bytes.Buffer
			_ = json.Compact(&compact, item) // it has been parsed before
			text = compact.String()
		}
		if text != "" {
			values = append(values, text)
		}
	}
	return values, isList
}

// scopes reads RFC 9068's claim, and the one that Microsoft and Okta have in its place.
func (c claims) scopes() (scopes []string) {
	for _, name := range []string{"scope", "scp"} {
		values, _ := c.values(name)
		scopes = append(scopes, strings.Fields(strings.Join(values, " "))...)
	}
	return scopes
}

func (c claims) lackAnyOf(rules model.ClaimRules) bool {
	return slices.ContainsFunc(rules.Claims, func(rule model.RequiredClaim) bool { return c.find(rule.Claim) == nil }) ||
		slices.ContainsFunc(rules.Headers, func(header model.ClaimHeader) bool { return c.find(header.Claim) == nil })
}

// outcome is what the rules make of a client's claims.
type outcome struct {
	// Lacks says why the client is refused.
	Lacks   string   `json:"l,omitempty"`
	Headers []string `json:"h,omitempty"`
}

func judge(rules model.ClaimRules, c claims, scopes []string) (o outcome) {
	for _, rule := range rules.Claims {
		values, _ := c.values(rule.Claim)
		if !slices.ContainsFunc(values, func(v string) bool { return slices.Contains(rule.AnyOf, v) }) {
			return outcome{Lacks: "a required claim is missing"}
		}
	}
	if slices.ContainsFunc(rules.Scopes, func(scope string) bool { return !slices.Contains(scopes, scope) }) {
		return outcome{Lacks: "a required scope is missing"}
	}
	for _, header := range rules.Headers {
		o.Headers = append(o.Headers, headerValue(c.values(header.Claim)))
	}
	return o
}

// headerValue percent-encodes what would end the header, add an item to a list, or be trimmed on the way. Users choose some of their own claims.
func headerValue(values []string, isList bool) string {
	var out strings.Builder
	for n, text := range values {
		if n > 0 {
			out.WriteByte(',')
		}
		for i, b := range []byte(text) {
			if b < ' ' || b == 0x7f || b == ',' && isList || b == ' ' && (i == 0 || i == len(text)-1) {
				fmt.Fprintf(&out, "%%%02X", b)
			} else {
				out.WriteByte(b)
			}
		}
	}
	return out.String()
}
