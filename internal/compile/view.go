package compile

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

func verdictKey(s model.Subject) store.Key {
	return store.Key{Kind: kindVerdict, Namespace: string(s.Kind), Name: s.Text}
}

// MaxRegexLength is the longest pattern, in bytes.
const MaxRegexLength = 4096

// view is how one unit reads the world. It notes everything that is read.
type view struct {
	*Compiler
	reads []store.Key
	// wanted holds the Secrets and ConfigMaps whose content is absent or stale.
	wanted []store.Key
	// waiting says that the result is not to be used, as something is still loading.
	waiting bool
	// unsure holds the regexes and cipher lists that NGINX should be asked about.
	unsure []model.Subject
	// asks holds the profiles that need room.
	asks []profileAsk
	// candidate stands in for the stored Ingress of its name, in a preview.
	candidate *ingress
}

func read[T store.Object](v *view, key store.Key) T {
	v.reads = append(v.reads, key)
	return store.Get[T](v.store, key)
}

// data returns a Secret or a ConfigMap, or nil.
func (v *view) data(kind store.Kind, ref value.Ref) *store.Data {
	data := read[*store.Data](v, store.KeyOf(kind, ref))
	if data != nil && data.Loaded != data.Version {
		v.wanted = append(v.wanted, data.Key)
		if data.Loaded == "" {
			v.waiting = true
			return nil
		}
	}
	return data
}

// verdict returns NGINX's reason for refusing the subject, or nil.
func (v *view) verdict(kind model.SubjectKind, text string) error {
	subject := model.Subject{Kind: kind, Text: text}
	v.reads = append(v.reads, verdictKey(subject))
	if reason, refused := v.refusals[subject]; refused {
		return errors.New(reason)
	}
	if kind == model.RegexSubject || kind == model.CiphersSubject {
		v.unsure = append(v.unsure, subject)
	}
	return nil
}

func (v *view) checkRegex(pattern string) error {
	switch {
	case len(pattern) > MaxRegexLength:
		return fmt.Errorf("it is longer than %d bytes", MaxRegexLength)
	case strings.ContainsRune(pattern, 0):
		return errors.New("it holds a NUL character")
	case v.options.GuessRegexes || v.candidate != nil:
		return cmp.Or(v.verdict(model.RegexSubject, pattern), value.GuessRegex(pattern))
	}
	return v.verdict(model.RegexSubject, pattern)
}

// mayBeLocal reports whether tenants' names may lead to loopback and link-local addresses.
func (v *view) mayBeLocal() bool { return v.options.Folder || v.config.AllowLocalAddresses }
