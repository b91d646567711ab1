package statuspage

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
)

// selfSigned stands for the certificate that Genkan makes itself. Unlike a Secret's name, it has no slash.
const selfSigned = "self-signed"

// certificateState is what a host shows of its certificate.
type certificateState struct {
	Name string
	// Default says that it serves the hosts that have none of their own.
	Default bool
	// Words is for a badge, and Sentence says more.
	Words, Sentence string
	Tone            tone
}

// IsSecret is false for Genkan's own.
func (c certificateState) IsSecret() bool { return c.Name != selfSigned }

// certificateEntry is a certificate with its users.
type certificateEntry struct {
	certificateState
	Issuer, Until string
	Names         sample[string]
	// Hosts holds those that ask for TLS, and Others those that get the default certificate if a client tries HTTPS all the same.
	Hosts, Others sample[string]

	found bool
}

func stateOf(c *model.Certificate, now time.Time) certificateState {
	const day = 24 * time.Hour
	validity := c.Validity(now)
	left := validity.At.Sub(now)
	state := certificateState{Name: c.Name, Words: fmt.Sprintf("%d days left", left/day), Sentence: validity.Sentence(), Tone: good}
	if left < 2*day {
		state.Words = fmt.Sprintf("%d h left", left/time.Hour)
	}
	switch {
	case validity.Rejected():
		state.Words, state.Tone = validity.Label(), bad
	case validity.State == model.EndsSoon && validity.Intermediate != "":
		state.Words, state.Tone = validity.Label(), warn
	case validity.State == model.EndsSoon:
		state.Tone = warn
	}
	return state
}

func (s *survey) gatherCertificates() {
	s.byName, s.defaultName = map[string]*certificateEntry{}, selfSigned
	now := time.Now()
	for _, c := range s.compiler.Certificates() {
		entry := &certificateEntry{certificateState: stateOf(&c, now), Issuer: c.Issuer, Until: time.Unix(c.NotAfter, 0).UTC().Format("2006-01-02 15:04 UTC")}
		entry.found = s.Search.matchesAny(c.Name, c.Subject, c.Issuer, entry.Words) || s.Search.matchesAny(c.Hosts...) || s.Search.isCoveredBy(c.Hosts)
		for _, name := range c.Hosts {
			entry.Names.add(name)
		}
		s.certificates, s.byName[c.Name] = append(s.certificates, entry), entry
	}
	s.Summary.Certificates = len(s.certificates)
	s.Summary.Expiring = count(s.certificates, func(c *certificateEntry) bool { return c.Tone != good })
	s.Summary.Refused = count(s.certificates, func(c *certificateEntry) bool { return c.Tone == bad })
	s.addDefault()
	slices.SortStableFunc(s.certificates, func(a, b *certificateEntry) int { return a.rank() - b.rank() })
}

// rank puts the default certificate behind those that need care, and before the rest.
func (c *certificateEntry) rank() int {
	if c.Default && c.Tone == good {
		return plain.rank()
	}
	return c.Tone.rank()
}

// addDefault marks the certificate of the default host, or adds the self-signed one.
func (s *survey) addDefault() {
	if at := slices.IndexFunc(s.hosts, func(h compile.ListedHost) bool { return h.Name == model.DefaultHost }); at >= 0 {
		if names := s.hosts[at].Outline.Certificates(); len(names) > 0 && s.byName[names[0]] != nil {
			s.defaultName = names[0]
		}
	}
	if s.defaultName == selfSigned {
		own := &certificateEntry{certificateState: certificateState{Name: selfSigned, Words: selfSigned, Tone: warn}, found: s.Search.matches(selfSigned)}
		own.Sentence = "Genkan made it when it started, and no client trusts it. To replace it, set --default-ssl-certificate."
		s.certificates, s.byName[selfSigned] = append(s.certificates, own), own
	}
	fallback := s.byName[s.defaultName]
	fallback.Default, fallback.found = true, fallback.found || s.Search.matches("default")
}

// certificatesOf names those that a host shows to a client that asks for TLS.
func (s *survey) certificatesOf(h compile.ListedHost) []string {
	if names := h.Outline.Certificates(); len(names) > 0 || !h.Outline.EndsTLS {
		return names
	}
	return []string{s.defaultName}
}

func (s *survey) findCertificates() (found []certificateEntry) {
	for _, h := range s.hosts {
		for _, name := range s.certificatesOf(h) {
			entry := s.byName[name]
			if entry == nil { // it has changed since it was listed
				continue
			}
			users := &entry.Hosts
			if !h.Outline.ExpectsTLS && len(h.Outline.Certificates()) == 0 {
				users = &entry.Others
			}
			users.add(h.Name)
			if s.Search.Text != "" && s.namesHost(h.Name) {
				entry.found = true
			}
			if s.Search.namesHost(h.Name) { // the host that was asked for is not to be among "more"
				users.First[len(users.First)-1] = h.Name
			}
		}
	}
	for _, entry := range s.certificates {
		if entry.found {
			found = append(found, *entry)
		}
	}
	return found
}

func (v *visit) certificates(context.Context) (any, error) { return v.overview.Certificates, nil }
