package nginx

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// simpleMap is a map of nginx.conf with at most one key, which lua/genkan/ffi/maps.lua works
// out sooner than NGINX would. Source, Value and Default are each a literal or one $variable.
type simpleMap struct {
	Name    string `json:"name"`
	Source  string `json:"source,omitempty"`
	Key     string `json:"key"`
	Value   string `json:"value"`
	Default string `json:"default"`
}

var (
	// hotMaps are read for every proxied request. Each comes after those that it may read.
	hotMaps = strings.Fields(`best_http_host genkan_upstream_host connection_upgrade genkan_connection req_id
		genkan_forwarded_for pass_access_scheme pass_port genkan_server loggable`)
	// earlyVariables have their last value before a backend is called, and Lua can find them by name.
	earlyVariables = strings.Fields(`host http_host genkan_request_id remote_addr scheme server_port
		pass_server_port proxy_protocol_server_port`)

	// NGINX numbers variables as it meets them. It keeps no names for most headers, so Lua finds these by their order.
	firstVariables = regexp.MustCompile(`\A[^$]*map "" \$genkan_first \{ default "\$http_host \$http_upgrade \$http_x_request_id"; \}`)
	afterHost      = []string{"http_upgrade", "http_x_request_id"}

	mapStart = regexp.MustCompile(`\$(\w+)["']?\s*\{`)
	mapLine  = regexp.MustCompile(`(?m)^\s*map (""|\$\w+) \$(\w+) \{ (?:(""|\d+) (""|\$?\w+); )?default (""|\$?\w+); \}$`)
)

// simpleMaps reads the text itself, so that a map which a template or a snippet has changed keeps its meaning.
func simpleMaps(text string) (found []simpleMap) {
	definitions, byName := map[string]int{}, map[string]simpleMap{}
	for _, m := range mapStart.FindAllStringSubmatch(text, -1) {
		definitions[strings.ToLower(m[1])]++
	}
	for _, m := range mapLine.FindAllStringSubmatch(text, -1) {
		parsed := simpleMap{Name: m[2], Key: strings.Trim(m[3], `"`), Value: strings.Trim(m[4], `"`), Default: strings.Trim(m[5], `"`)}
		if hasKey := m[3] != ""; hasKey && m[1] == `""` {
			continue
		} else if hasKey {
			parsed.Source = m[1]
		}
		byName[parsed.Name] = parsed
	}
	known := slices.Clone(earlyVariables)
	if firstVariables.MatchString(text) && !strings.Contains(text[:strings.IndexByte(text, '$')+1], "include") {
		known = append(known, afterHost...)
	}
	isLate := func(operand string) bool {
		return strings.HasPrefix(operand, "$") && !slices.Contains(known, operand[1:])
	}
	for _, name := range hotMaps {
		if m, ok := byName[name]; ok && definitions[name] == 1 && !slices.ContainsFunc([]string{m.Source, m.Value, m.Default}, isLate) {
			found, known = append(found, m), append(known, name)
		}
	}
	return found
}

// ports holds the values of $server_port.
type ports struct {
	Plain string `json:"plain"`
	TLS   string `json:"tls"`
}

var listenDirective = regexp.MustCompile(`\blisten\s+([^;]*);`)

// onlyPorts returns nil unless TLS alone tells which port a request came to. A snippet or a template may add one.
func onlyPorts(data *Data, text string) *ports {
	if data.Proxied() {
		return nil
	}
	known := []string{nginxconf.Quote("unix:" + data.Paths.Control), nginxconf.Quote("unix:" + data.Paths.Relay)}
	for _, server := range data.Servers {
		known = append(known, server.Listen...)
	}
	for _, stream := range data.Streams {
		known = append(known, stream.Listen...)
	}
	for _, m := range listenDirective.FindAllStringSubmatch(text, -1) {
		if !slices.Contains(known, m[1]) {
			return nil
		}
	}
	return &ports{strconv.Itoa(data.HTTPPort), strconv.Itoa(data.HTTPSPort)}
}
