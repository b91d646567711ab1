package settings

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/value"
)

var trusted = value.Scope{Trusted: true}

// stringSyntax holds the parsers that the tag "is" names on a string.
var stringSyntax = map[string]func(string) (string, error){
	"":                 value.ParseLine,
	"text":             func(text string) (string, error) { return text, nil },
	"affinity":         value.Matching(`auto(?: [01]+)?|[01]+(?: +[01]+)*`, "auto or a list of CPU masks such as 01 10"),
	"algorithm":        value.ParseAlgorithm,
	"buffers":          value.Matching(`\d+ +\d+[kKmM]?`, "a number and a size, such as 4 8k"),
	"cache-times":      checked(value.ParseCacheTimes),
	"ciphers":          value.ParseCiphers,
	"header":           value.Matching(`[\w-]+`, "a header's name"),
	"host":             value.Matching(`[\w.-]+|\[[0-9a-fA-F:]+\]`, "a host's name or address"),
	"http-version":     value.OneOf("1.0", "1.1"),
	"link":             checked(trusted.Link),
	"log-level":        value.OneOf("debug", "info", "notice", "warn", "error", "crit", "alert", "emerg"),
	"method":           value.ParseMethod,
	"redis-url":        value.Matching(`rediss?://\S+`, "a URL such as redis://redis.ingress.svc:6379/0"),
	"redirect-code":    value.OneOf("301", "302", "307", "308"),
	"retry-conditions": value.ParseRetryConditions,
	"risk":             value.OneOf("Low", "Medium", "High", "Critical"),
	"snippet":          checked(nginxconf.Parse),
	"template":         checked(trusted.Line),
	"ticket-key":       parseTicketKey,
	"tls-versions":     value.ParseTLSVersions,
	"token":            value.ParseToken,
	"url":              checked(trusted.URL),
	"workers":          value.Matching(`auto|[1-9]\d{0,2}`, "auto or a number from 1 to 999"),
}

// listSyntax holds those that it names on a list.
var listSyntax = map[string]func(string) ([]string, error){
	"":          func(text string) ([]string, error) { return value.Each(value.List(text), unquote) },
	"addresses": func(text string) ([]string, error) { return value.Each(value.Fields(text), parseAddress) },
	"headers":   value.ParseHeaderNames,
	"pair":      value.ParsePair,
	"types":     func(text string) ([]string, error) { return value.Each(value.Fields(text), parseType) },
}

var parseType = value.Matching(`\*|[\w.+-]+/[\w.+*-]+`, "a list of content types, such as text/css text/plain")

// checked keeps the text as it is, if it parses.
func checked[T any](parse func(string) (T, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		_, err := parse(text)
		return text, err
	}
}

// unquote drops the quotes that ingress-nginx needed around an item with spaces.
func unquote(item string) (string, error) {
	if last := len(item) - 1; last > 0 && item[0] == item[last] && (item[0] == '"' || item[0] == '\'') {
		item = item[1:last]
	}
	return value.ParseLine(item)
}

func parseAddress(text string) (string, error) {
	addr, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		return "", fmt.Errorf("has %s, which is not an IP address", value.Quote(text))
	}
	return addr.String(), nil
}

func parseTicketKey(text string) (string, error) {
	if key, err := base64.StdEncoding.DecodeString(text); err != nil || len(key) != 48 && len(key) != 80 {
		return "", errors.New("is not 48 or 80 bytes in base64; make it with `openssl rand 80 | base64 -w0`")
	}
	return text, nil
}

func parsePatterns(text string) ([]model.Pattern, error) {
	return value.Each(value.List(text), func(item string) (model.Pattern, error) {
		item, err := unquote(item)
		regex, isRegex := value.CutRegex(item)
		if err != nil || !isRegex {
			return model.Pattern{Text: strings.ToLower(item)}, err
		}
		if err := value.GuessRegex(regex); err != nil {
			return model.Pattern{}, fmt.Errorf("has %s, which is not a regex: %w", value.Quote(item), err)
		}
		return model.Pattern{Regex: regex}, nil
	})
}

// originalDicts were ingress-nginx's own; their sizes mean nothing here.
var originalDicts = strings.Fields(`certificate_data certificate_servers balancer_ewma
	balancer_ewma_last_touched_at balancer_ewma_locks ocsp_response_cache global_throttle_cache`)

var parseDictName = value.Matching(`[A-Za-z]\w*`, "")

func parseDicts(text string) (map[string]value.Size, error) {
	dicts := map[string]value.Size{}
	for _, item := range value.List(text) {
		name, amount, _ := strings.Cut(strings.ReplaceAll(item, " ", ""), ":")
		if _, err := strconv.Atoi(amount); err == nil {
			amount += "m"
		}
		size, err := value.ParseSize(amount)
		if _, nameErr := parseDictName(name); err != nil || nameErr != nil || strings.HasPrefix(name, "genkan") {
			return nil, fmt.Errorf("has %s, which is not a dict; write for example my_dict: 5", value.Quote(item))
		}
		dicts[name] = size
	}
	for _, name := range originalDicts {
		delete(dicts, name)
	}
	return dicts, nil
}
