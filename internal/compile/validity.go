package compile

import (
	"maps"
	"slices"
	"time"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Time changes no host, so nothing is compiled when a certificate's date comes. Units note which certificates their
// objects use, and the findings are worked out from those notes whenever diagnostics are read.

// CertificateUse says that the clients of an object get a certificate.
type CertificateUse struct {
	object *store.Metadata
	field  string
	// certificate is nil for that of --default-ssl-certificate.
	certificate *model.Certificate
}

// UseCertificate returns the note for the unit's Result or HostRecord. certificate is nil for the default one.
func (v *View) UseCertificate(object *store.Metadata, field string, certificate *model.Certificate) CertificateUse {
	v.Depend(validityKey(v.c.nameOf(certificate)))
	return CertificateUse{object, field, certificate}
}

func (c *Compiler) nameOf(certificate *model.Certificate) string {
	if certificate == nil {
		return c.options.DefaultSSLCertificate.String()
	}
	return certificate.Name
}

// moveUses diagnoses the objects that may gain or lose a finding as their host is replaced.
func (c *Compiler) moveUses(old, current []CertificateUse) {
	for _, use := range slices.Concat(old, current) {
		if watched := c.dates.byName[c.nameOf(use.certificate)]; watched != nil && watched.phrase != "" {
			c.delta.Diagnosed[use.object.Key] = struct{}{}
		}
	}
}

func validityKey(name string) store.Key { return store.Key{Kind: kindValidity, Name: name} }

// SetTime sets the time by which certificates are judged, and returns the objects whose diagnostics have changed by that.
// The time must not go back. A compiler that has none says nothing of dates.
func (c *Compiler) SetTime(now time.Time) (diagnosed []store.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = now
	changed := map[store.Key]struct{}{}
	for len(c.dates.queue) > 0 && c.dates.queue[0].next <= now.Unix() {
		c.review(c.dates.queue[0].certificate, changed)
	}
	return slices.Collect(maps.Keys(changed))
}

// NextDate returns when SetTime may next change something. It is zero for never.
func (c *Compiler) NextDate() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.dates.queue) == 0 || c.dates.queue[0].next == never {
		return time.Time{}
	}
	return time.Unix(c.dates.queue[0].next, 0)
}

// reviewChanged follows the certificates of the delta.
func (c *Compiler) reviewChanged() {
	for name, certificate := range c.delta.Certificates {
		switch watched := c.dates.byName[name]; {
		case certificate == nil && watched != nil:
			c.diagnoseUsers(name, c.delta.Diagnosed)
			c.dates.remove(watched)
		case certificate != nil && (watched == nil || watched.certificate != certificate):
			c.review(certificate, c.delta.Diagnosed)
		}
	}
}

// review notes what there is to say of a certificate, and when to look again.
func (c *Compiler) review(certificate *model.Certificate, diagnosed map[store.Key]struct{}) {
	next := c.now.Unix()
	if !c.now.IsZero() {
		next = never
		if at := certificate.Validity(c.now).Next; !at.IsZero() {
			next = at.Unix()
		}
	}
	watched := c.dates.set(certificate, next)
	if phrase := c.aboutDates(certificate); phrase != watched.phrase {
		watched.phrase = phrase
		c.diagnoseUsers(certificate.Name, diagnosed)
	}
}

func (c *Compiler) diagnoseUsers(name string, diagnosed map[store.Key]struct{}) {
	if ref := c.options.DefaultSSLCertificate; name == ref.String() {
		diagnosed[store.KeyOf(store.KindSecret, ref)] = struct{}{}
	}
	units := dirtySet{}
	units.addReaders(c.index, validityKey(name))
	for _, ofKind := range units {
		for unit := range ofKind {
			if unit.Kind != KindHost {
				diagnosed[unit] = struct{}{}
			} else if record := c.hosts[unit.Name]; record != nil {
				for _, use := range record.CertificateUses {
					diagnosed[use.object.Key] = struct{}{}
				}
			}
		}
	}
}

// withDateFindings lists the objects that use a certificate of which there is something to say.
func (c *Compiler) withDateFindings() []store.Key {
	found := map[store.Key]struct{}{}
	for name, watched := range c.dates.byName {
		if watched.phrase != "" {
			c.diagnoseUsers(name, found)
		}
	}
	return slices.Collect(maps.Keys(found))
}

// aboutDates returns the end of a sentence about the certificate, or "" if there is nothing to say.
func (c *Compiler) aboutDates(certificate *model.Certificate) string {
	if certificate == nil || c.now.IsZero() {
		return ""
	}
	if validity := certificate.Validity(c.now); validity.State != model.Valid {
		return validity.Phrase()
	}
	return ""
}

// dateFindings judges the certificates that one object uses.
func (c *Compiler) dateFindings(object store.Key, uses []CertificateUse) (found []diagnostic.Diagnostic) {
	for _, use := range uses {
		if use.object.Key != object {
			continue
		}
		certificate, subject := use.certificate, "the certificate"
		if record := c.hosts[model.DefaultHost]; certificate == nil && record != nil {
			certificate, subject = record.Certificate, "the default certificate"
		}
		if phrase := c.aboutDates(certificate); phrase != "" {
			found = append(found, diagnostic.New(use.object, use.field, diagnostic.Warning, diagnostic.Certificate, "%s in Secret %s %s", subject, certificate.Name, phrase))
		}
	}
	return found
}

// defaultUse has the Secret of the default certificate told too, as no Ingress may use it.
func (c *Compiler) defaultUse() []CertificateUse {
	secret := &store.Metadata{Key: store.KeyOf(store.KindSecret, c.options.DefaultSSLCertificate)}
	return []CertificateUse{{object: secret, field: "--default-ssl-certificate"}}
}
