package value

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/genkan-ingress/genkan/internal/model"
)

// MaxClaimHeaders bounds how often a token's claims can be repeated in a request.
const MaxClaimHeaders = 32

// ownHeaders frame a request, or NGINX sets them for every one. A claim could not replace them.
// lua/genkan/request/headers.lua has the latter as FIXED.
var ownHeaders = strings.Fields(`connection cookie expect host keep-alive proxy te upgrade x-forwarded-for x-forwarded-host x-forwarded-port
	x-forwarded-proto x-forwarded-scheme x-original-forwarded-for x-original-forwarded-host x-original-uri x-real-ip x-request-id x-scheme`)

// ParseClaimHeaders reads a list of HEADER=CLAIM, with commas or line breaks between the pairs.
func ParseClaimHeaders(text string) (headers []model.ClaimHeader, err error) {
	pairs := List(strings.ReplaceAll(text, "\n", ","))
	if len(pairs) == 0 || len(pairs) > MaxClaimHeaders {
		return nil, fmt.Errorf("is not a list of 1 to %d pairs, such as X-User=sub, X-Email=email", MaxClaimHeaders)
	}
	for _, pair := range pairs {
		name, claim, _ := strings.Cut(pair, "=")
		name, claim = strings.TrimSpace(name), strings.TrimSpace(claim)
		if len(Fields(claim)) != 1 {
			return nil, fmt.Errorf("has %s, which is not HEADER=CLAIM; write for example X-User=sub, X-Email=email", Quote(pair))
		}
		if _, err := ParseHeaderName(name); err != nil {
			return nil, err
		}
		if slices.Contains(ownHeaders, foldHeader(name)) {
			return nil, fmt.Errorf("sets %s, which a claim cannot replace; choose another header", name)
		}
		if slices.ContainsFunc(headers, func(h model.ClaimHeader) bool { return foldHeader(h.Name) == foldHeader(name) }) {
			return nil, fmt.Errorf("sets %s twice; remove one", name)
		}
		headers = append(headers, model.ClaimHeader{Name: name, Claim: claim})
	}
	return headers, nil
}

func foldHeader(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// ParseRequiredClaims reads a YAML map from claims to a value, or to a list of values of which one is enough.
// Values stay as they are written, so that 1.10 is not 1.1.
func ParseRequiredClaims(text string) (rules []model.RequiredClaim, err error) {
	var document, further yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if decoder.Decode(&document) != nil || !errors.Is(decoder.Decode(&further), io.EOF) ||
		document.Content[0].Kind != yaml.MappingNode || len(document.Content[0].Content) == 0 {
		return nil, errors.New(`is not a YAML map of claims; write a line for each, such as "groups: [admins, support]"`)
	}
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		rule, values := model.RequiredClaim{Claim: pair[0].Value}, []*yaml.Node{pair[1]}
		if pair[1].Kind == yaml.SequenceNode {
			values = pair[1].Content
		}
		if !isText(pair[0]) || len(values) == 0 || slices.ContainsFunc(values, func(n *yaml.Node) bool { return !isText(n) }) {
			return nil, fmt.Errorf(`gives %s no value or list of values; write for example "groups: admins", or for a nested claim "realm_access.roles: admin"`, Quote(rule.Claim))
		}
		if slices.ContainsFunc(rules, func(r model.RequiredClaim) bool { return r.Claim == rule.Claim }) {
			return nil, fmt.Errorf("names %s twice; list its values in one line", Quote(rule.Claim))
		}
		for _, v := range values {
			rule.AnyOf = append(rule.AnyOf, v.Value)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func isText(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Tag != "!!null" && n.Value != ""
}

var parseScope = Matching(`[!#-\[\]-~]+`, "a list of scopes, such as openid email")

// ParseScopes reads a list of OAuth scopes.
func ParseScopes(text string) ([]string, error) {
	if len(Fields(text)) == 0 {
		return nil, errors.New("names no scope")
	}
	return Each(Fields(text), parseScope)
}

// ParseAudiences reads a list of the names that a token may be meant for.
func ParseAudiences(text string) ([]string, error) {
	if audiences := Fields(text); len(audiences) > 0 {
		return audiences, nil
	}
	return nil, errors.New("names no audience")
}

// ParseWebURL reads an HTTP or HTTPS URL with no variables and no password.
func ParseWebURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "" || parsed.User != nil || strings.ContainsAny(text, " #") {
		return nil, errors.New("is not a URL such as https://login.example.com")
	}
	return parsed, nil
}
