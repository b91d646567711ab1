package replay

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
)

// distinct keeps one of the hosts that treat every request alike. It returns none if too many differ.
func (a *atlas) distinct(hostnames []string) (kept []string) {
	if len(hostnames) <= fewHosts {
		return hostnames
	}
	seen := map[string]bool{}
	for _, hostname := range hostnames {
		if signature := a.signature(hostname); !seen[signature] {
			seen[signature], kept = true, append(kept, hostname)
		}
		if len(kept) > maxHosts {
			return nil
		}
	}
	return kept
}

var (
	// ownName matches the parts of a host that differ among copies, and have no say in where a request goes.
	ownName = regexp.MustCompile(`"source":\{[^{}]*\}|"fromIngress":"[^"]*"|"wafName":\[[^\]]*\]`)
	// testsHost matches a script that may treat names differently.
	testsHost = regexp.MustCompile(`"(?:subject|equals|path|value)":\[[^\]]*(?:host|server_name)`)
)

func (a *atlas) signature(hostname string) string {
	if signature, found := a.signatures[hostname]; found {
		return signature
	}
	var parts []string
	for _, host := range a.hosts[hostname] {
		listener, _ := model.SplitHostName(host.Name)
		text, _ := json.Marshal(model.Host{Name: listener, Routes: host.Routes, Policies: host.Policies, Policy: host.Policy, ServerID: host.ServerID, TLS: host.TLS}) // as for NGINX
		if testsHost.Match(text) {
			text = append(text, hostname...)
		} else if _, parent, _ := strings.Cut(hostname, "."); host.FallsThrough {
			text = append(text, parent...)
		}
		parts = append(parts, ownName.ReplaceAllString(string(text), ""))
	}
	slices.Sort(parts)
	a.signatures[hostname] = strings.Join(parts, "\n")
	return a.signatures[hostname]
}
