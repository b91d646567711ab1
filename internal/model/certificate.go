package model

import (
	"fmt"
	"time"
)

// ExpiryWarning is how long before its end a certificate ends soon.
const ExpiryWarning = 21 * 24 * time.Hour

// DateFormat is how sentences give a certificate's dates.
const DateFormat = "2006-01-02 at 15:04:05 UTC"

// Certificate is a PEM chain with its key. Its times are Unix times.
type Certificate struct {
	Name      string       `json:"name"`
	Chain     string       `json:"chain,omitempty"`
	Key       Confidential `json:"key,omitempty"`
	Subject   string       `json:"subject"`
	Issuer    string       `json:"issuer"`
	Serial    string       `json:"serial"`
	Hosts     []string     `json:"hosts,omitempty"`
	NotBefore int64        `json:"notBefore"`
	NotAfter  int64        `json:"notAfter"`
	// Renewed says that cert-manager renews it, which it does when a third of its life is left.
	// A short-lived one then ends soon only in its last quarter, and not from its first day.
	Renewed bool `json:"renewed,omitempty"`
	// Intermediates holds those that clients need, and that begin later or end sooner than the certificate.
	Intermediates []Intermediate `json:"intermediates,omitempty"`
	// Staple is an OCSP response that holds until StapleUntil.
	Staple      []byte `json:"staple,omitempty"`
	StapleUntil int64  `json:"stapleUntil,omitempty"`
}

// Intermediate is an authority between a certificate and its root.
type Intermediate struct {
	Subject   string `json:"subject"`
	NotBefore int64  `json:"notBefore"`
	NotAfter  int64  `json:"notAfter"`
}

// Description returns a copy with no chain, key or staple.
func (c *Certificate) Description() Certificate {
	d := *c
	d.Chain, d.Key, d.Staple, d.StapleUntil = "", "", nil, 0
	return d
}

// ValidityState says where a time lies in the life of a certificate.
type ValidityState string

// The states.
const (
	Valid       ValidityState = "valid"
	EndsSoon    ValidityState = "ends soon"
	NotValidYet ValidityState = "not valid yet"
	Expired     ValidityState = "expired"
)

var validityRanks = map[ValidityState]int{Valid: 0, EndsSoon: 1, NotValidYet: 2, Expired: 3}

// Validity is the worst state of a certificate and its intermediates, at one time.
type Validity struct {
	State ValidityState `json:"state"`
	// Intermediate names the intermediate that is in this state. It is empty if the certificate itself is.
	Intermediate string `json:"intermediate,omitempty"`
	// At is when it begins, if it is not valid yet, and otherwise when it ends.
	At time.Time `json:"at"`
	// Next is when to ask again, or zero if the answer will never change.
	Next time.Time `json:"next,omitzero"`
}

// Validity judges the certificate and its chain by their dates.
func (c *Certificate) Validity(now time.Time) Validity {
	worst := c.validityOf(Intermediate{NotBefore: c.NotBefore, NotAfter: c.NotAfter}, now.Unix())
	next := worst.Next
	for _, intermediate := range c.Intermediates {
		v := c.validityOf(intermediate, now.Unix())
		if v.State == EndsSoon && intermediate.NotAfter >= c.NotAfter { // it lasts for as long as it is needed
			v.State = Valid
		}
		if next.IsZero() || !v.Next.IsZero() && v.Next.Before(next) {
			next = v.Next
		}
		if validityRanks[v.State] > validityRanks[worst.State] || v.State == EndsSoon && worst.State == EndsSoon && v.At.Before(worst.At) {
			worst = v
		}
	}
	worst.Next = next
	return worst
}

func (c *Certificate) validityOf(part Intermediate, now int64) Validity {
	at := func(unix int64) time.Time { return time.Unix(unix, 0).UTC() }
	soon := part.NotAfter - int64(ExpiryWarning/time.Second)
	if c.Renewed {
		soon = max(soon, part.NotAfter-(part.NotAfter-part.NotBefore)/4)
	}
	switch {
	case now >= part.NotAfter:
		return Validity{Expired, part.Subject, at(part.NotAfter), time.Time{}}
	case now < part.NotBefore:
		return Validity{NotValidYet, part.Subject, at(part.NotBefore), at(part.NotBefore)}
	case now >= soon:
		return Validity{EndsSoon, part.Subject, at(part.NotAfter), at(part.NotAfter)}
	}
	return Validity{Valid, part.Subject, at(part.NotAfter), at(soon)}
}

// Rejected reports whether clients refuse the certificate.
func (v Validity) Rejected() bool { return v.State == Expired || v.State == NotValidYet }

// Label is a few words for a table, such as "ends soon" or "intermediate expired".
func (v Validity) Label() string {
	if v.Intermediate != "" {
		return "intermediate " + string(v.State)
	}
	return string(v.State)
}

// Phrase completes a sentence that begins "The certificate". It stays the same for as long as the state does.
func (v Validity) Phrase() string {
	date, subject, fix := v.At.Format(DateFormat), "", "renew it"
	if v.Intermediate != "" {
		subject, fix = fmt.Sprintf("has an intermediate, %.100q, that ", v.Intermediate), "put the issuer's current chain in tls.crt"
	}
	switch v.State {
	case EndsSoon:
		return fmt.Sprintf("%sexpires on %s; %s.", subject, date, fix)
	case Expired:
		return fmt.Sprintf("%sexpired on %s, so clients refuse it; %s.", subject, date, fix)
	case NotValidYet:
		return fmt.Sprintf("%sis not valid yet, so clients refuse it until %s; check the issuer's clock.", subject, date)
	}
	return "is valid until " + date + "."
}

// Sentence says the state and its fix.
func (v Validity) Sentence() string { return "The certificate " + v.Phrase() }
