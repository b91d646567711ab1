package statuspage

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
)

const (
	// maxText is longer than any object's name with its namespace.
	maxText = 400
	// A search that starts with one of these is for the users of exactly that backend or certificate.
	backendPrefix, certificatePrefix = "backend:", "certificate:"
)

// search is what a visitor has typed, read in each way that it can be meant.
type search struct {
	// Text is in lower case. Name and Port are set if it can be a host's name, an address or a URL.
	Text, Name, Port string
	// Routed holds the hosts that NGINX's router has found for Name.
	Routed []string

	// url is nil unless there is a Name. It has no scheme if none was typed.
	url *url.URL
}

func parseSearch(typed string) search {
	typed = strings.TrimSpace(typed)
	s := search{Text: strings.ToLower(strings.Join(strings.Fields(typed), " "))}
	s.Text = strings.ToValidUTF8(s.Text[:min(len(s.Text), maxText)], "")
	typed = strings.Trim(typed, `"'<>`) // as a log or a mail has a URL
	if address, err := netip.ParseAddr(typed); err == nil {
		s.Name = address.String()
		return s
	}
	if scheme, _, found := strings.Cut(typed, "://"); !found || strings.ContainsAny(scheme, "/?") {
		typed = "//" + typed
	}
	target, err := url.Parse(typed)
	if err != nil { // a stray % in its path does not make it another host's
		target, err = url.Parse(strings.ReplaceAll(typed, "%", "%25"))
	}
	if err != nil || len(target.Host) > maxText {
		return s
	}
	if name, err := idna.ToASCII(strings.ToLower(strings.TrimSuffix(target.Hostname(), "."))); err == nil && name != "" {
		s.Name, s.Port, s.url = name, target.Port(), target
		target.Host, target.User, target.Fragment = strings.Replace(target.Host, target.Hostname(), name, 1), nil, ""
	}
	return s
}

// urls lists those that the search may stand for.
func (s search) urls() (all []string) {
	switch _, isAddress := s.address(); {
	case s.url == nil || isAddress && s.url.Scheme == "":
		return nil
	case s.url.Scheme != "":
		return []string{s.url.String()}
	}
	return []string{"https:" + s.url.String(), "http:" + s.url.String()}
}

func (s search) address() (netip.Addr, bool) {
	address, err := netip.ParseAddr(s.Name)
	return address, err == nil
}

func (s search) matches(text string) bool { return strings.Contains(strings.ToLower(text), s.Text) }

func (s search) matchesAny(texts ...string) bool { return slices.ContainsFunc(texts, s.matches) }

// matchesPod takes a whole address as a whole, so that 10.0.0.1 does not find 10.0.0.12.
func (s search) matchesPod(pod compile.Pod) bool {
	if address, is := s.address(); is {
		return address == pod.Address.Addr() && (s.Port == "" || strings.HasSuffix(pod.Address.String(), ":"+s.Port))
	}
	return s.matches(pod.Name) || strings.HasPrefix(pod.Address.Addr().String(), s.Text) && strings.ContainsAny(s.Text, ".:")
}

// namesHost reports whether requests for the search's Name get to a host. The router
// answers for the shared address only, so Gateways with their own are matched here.
func (s search) namesHost(stored string) bool {
	listener, hostname := model.SplitHostName(stored)
	isDedicated := listener != "" && listener != model.SharedHTTP && listener != model.SharedHTTPS
	suffix, isWildcard := strings.CutPrefix(hostname, "*")
	return hostname == s.Name || slices.Contains(s.Routed, stored) || isDedicated && isWildcard && strings.HasSuffix(s.Name, suffix)
}

// isCoveredBy reports whether one of a certificate's names is for the search's Name.
func (s search) isCoveredBy(names []string) bool {
	_, parent, _ := strings.Cut(s.Name, ".")
	return s.Name != "" && slices.ContainsFunc(names, func(name string) bool {
		return strings.EqualFold(name, s.Name) || strings.EqualFold(name, "*."+cmp.Or(parent, "."))
	})
}
