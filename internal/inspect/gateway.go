package inspect

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

// Rule says where a route of Gateway API comes from, and what it asks of a request besides its path. It is empty for an Ingress.
type Rule struct {
	// Kind is such as HTTPRoute, Object is its NAMESPACE/NAME, and Field is such as spec.rules[1].
	Kind   string `json:"kind,omitempty"`
	Object string `json:"object,omitempty"`
	Field  string `json:"rule,omitempty"`
	// Conditions are in words, as in "method POST".
	Conditions []string `json:"conditions,omitempty"`
}

// ruleOf returns either the NAMESPACE/NAME of an Ingress, or a rule.
func ruleOf(source model.Source, index int, when *model.Conditions) (ingress string, rule Rule) {
	if source.Kind == "Ingress" || source.Name == "" {
		return source.Path(), Rule{}
	}
	return "", Rule{source.Kind, source.Path(), fmt.Sprintf("spec.rules[%d]", index), describeConditions(when)}
}

// owner names an Ingress or a route with its kind, or is empty.
func owner(ingress string, rule Rule) string {
	if path := cmp.Or(ingress, rule.Object); path != "" {
		return cmp.Or(rule.Kind, "Ingress") + " " + path
	}
	return ""
}

func describeConditions(when *model.Conditions) (words []string) {
	if when == nil {
		return nil
	}
	if when.Method != "" {
		words = append(words, "method "+when.Method)
	}
	add := func(what string, matches []model.ValueMatch) {
		for _, m := range matches {
			if m.Regex == "" {
				words = append(words, fmt.Sprintf("%s %s is %q", what, m.Name, m.Value))
			} else { // without the anchors that the compiler adds
				words = append(words, fmt.Sprintf("%s %s matches %s", what, m.Name, strings.TrimSuffix(strings.TrimPrefix(m.Regex, "^(?s:"), `)\z`)))
			}
		}
	}
	add("header", when.Headers)
	add("query", when.Query)
	return words
}

// Listener is a listener of a Gateway.
type Listener struct {
	// Gateway and ListenerSet are NAMESPACE/NAME. The latter is set if the listener is written in one.
	Gateway     string `json:"gateway"`
	ListenerSet string `json:"listenerSet,omitempty"`
	Name        string `json:"name"`
	Protocol    string `json:"protocol"`
	Port        int    `json:"port"`
	// Shared says that the Gateway has the address of the Ingresses.
	Shared bool `json:"shared"`
}

// listenerOf returns nil for a host of Ingresses.
func listenerOf(host string, l *model.GatewayListener) *Listener {
	if l == nil {
		return nil
	}
	name, _ := model.SplitHostName(host)
	return &Listener{l.Gateway, l.ListenerSet, l.Name, l.Protocol, l.Port, name == model.SharedHTTP || name == model.SharedHTTPS}
}

func (l *Listener) String() string {
	parent, address := "Gateway "+l.Gateway, "its own"
	if l.ListenerSet != "" {
		parent = "ListenerSet " + l.ListenerSet + " on " + parent
	}
	if l.Shared {
		address = "the shared"
	}
	return fmt.Sprintf("%s of %s: %s on port %d of %s address", l.Name, parent, l.Protocol, l.Port, address)
}

// sharesOf returns nothing for a single backend.
func sharesOf(backends []model.WeightedBackend) (shares []Share) {
	sum := 0
	for _, b := range backends {
		sum += b.Weight
	}
	if len(backends) < 2 || sum == 0 {
		return nil
	}
	for _, b := range backends {
		shares = append(shares, Share{Backend: b.Name, Share: float64(b.Weight) / float64(sum)})
	}
	return shares
}

// publicPort is the port that a URL names or implies.
func publicPort(target *url.URL) string {
	return cmp.Or(target.Port(), map[string]string{"http": "80", "https": "443", "tls": "443"}[target.Scheme])
}

// portOf returns the port of NGINX behind a port of a Gateway with an address of its own, or 0.
func (c *Client) portOf(ctx context.Context, gateway string, target *url.URL) (int, error) {
	name := gateway + ":" + publicPort(target)
	if target.Scheme == "udp" {
		name += "/udp"
	}
	settings, err := list[struct{ Listeners []model.Listener }](ctx, c, nginx.Settings)
	for _, s := range settings {
		if at := slices.IndexFunc(s.Listeners, func(l model.Listener) bool { return l.Name == name }); at >= 0 {
			return s.Listeners[at].Port, nil
		}
	}
	return 0, err
}

// checkListener refuses an explanation that is not of the Gateway and the protocol that were asked about.
func checkListener(e *Explanation, gateway string, target *url.URL, dedicated bool) error {
	l := e.Listener
	switch {
	case gateway == "":
	case l == nil && dedicated:
		e.Notes = append(e.Notes, fmt.Sprintf("no listener of Gateway %s on port %s takes this hostname", gateway, publicPort(target)))
	case l == nil || l.Gateway != gateway || fmt.Sprint(l.Port) != publicPort(target):
		return fmt.Errorf("Gateway %s serves no %s on port %s; genkan check or its status says why. On the shared address, leave the Gateway out",
			gateway, target.Hostname(), publicPort(target))
	case !strings.EqualFold(l.Protocol, target.Scheme) && (l.Protocol != "TLS" || target.Scheme != "https"):
		return fmt.Errorf("the listener %s of Gateway %s speaks %s; start the URL with %s://", l.Name, gateway, l.Protocol, strings.ToLower(l.Protocol))
	}
	return nil
}
