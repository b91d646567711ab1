package compile

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

func verdictKey(s model.Subject) store.Key {
	return store.Key{Kind: kindVerdict, Namespace: string(s.Kind), Name: s.Text}
}

// MaxRegexLength is the longest pattern, in bytes.
const MaxRegexLength = 4096

// View is how one unit reads the world. It notes everything that is read.
type View struct {
	c     *Compiler
	unit  store.Key
	reads []store.Key
	// wanted holds the Secrets and ConfigMaps whose content is absent or stale.
	wanted []store.Key
	// waiting says that the result is not to be used, as something is still loading.
	waiting bool
	// unsure holds the regexes and cipher lists that NGINX should be asked about.
	unsure []model.Subject
	// asks holds the profiles that need room.
	asks []profileAsk
	// preview says that nothing of the result will be kept.
	preview bool
}

func (c *Compiler) view(unit store.Key) *View {
	v := &View{c: c, unit: unit, reads: c.spareReads}
	c.spareReads = nil
	return v
}

// Options returns the compiler's options.
func (v *View) Options() *Options { return &v.c.options }

// Config returns the ConfigMap's settings. A change to them makes every unit dirty.
func (v *View) Config() *settings.Config { return v.c.config }

// Depend has the unit compiled again when the readers of a key are marked. It is for what a front end keeps by itself.
func (v *View) Depend(key store.Key) { v.reads = append(v.reads, key) }

// Read returns an object, or nil.
func Read[T store.Object](v *View, key store.Key) T {
	v.Depend(key)
	return store.Get[T](v.c.store, key)
}

// Own returns the object that the unit is named after, or nil. The front end itself marks that unit when the object changes.
func Own[T store.Object](v *View) T { return store.Get[T](v.c.store, v.unit) }

// Watches reports whether the flags have the objects of a namespace served.
func (v *View) Watches(namespace string) bool {
	o := v.Options()
	if o.WatchNamespace != "" {
		return namespace == o.WatchNamespace
	}
	// The store holds only the namespaces that the selector matches.
	return o.WatchNamespaceSelector == "" || Read[*store.Namespace](v, store.Key{Kind: store.KindNamespace, Name: namespace}) != nil
}

// Keys lists the objects of one kind, in no order. The unit does not depend on the list.
func (v *View) Keys(kind store.Kind) []store.Key { return v.c.store.Keys(kind) }

// Data returns a Secret or a ConfigMap. It is nil if there is none, or if its content is still loading.
func (v *View) Data(kind store.Kind, ref value.Ref) (data *store.Data, loading bool) {
	data = Read[*store.Data](v, store.KeyOf(kind, ref))
	if data != nil && data.Loaded != data.Version {
		v.wanted = append(v.wanted, data.Key)
		if data.Loaded == "" {
			v.Wait()
			return nil, true
		}
	}
	return data, false
}

// Wait says that the unit's result rests on something that is still loading.
func (v *View) Wait() { v.waiting = true }

// Waiting reports whether the unit's result rests on something that is still loading.
func (v *View) Waiting() bool { return v.waiting }

// Refusal returns NGINX's reason for refusing the subject, or nil.
func (v *View) Refusal(kind model.SubjectKind, text string) error {
	subject := model.Subject{Kind: kind, Text: text}
	v.Depend(verdictKey(subject))
	if reason, refused := v.c.refusals[subject]; refused {
		return errors.New(reason)
	}
	if kind == model.RegexSubject || kind == model.CiphersSubject {
		v.unsure = append(v.unsure, subject)
	}
	return nil
}

// CheckRegex returns why a PCRE pattern cannot be used, or nil.
func (v *View) CheckRegex(pattern string) error {
	switch {
	case len(pattern) > MaxRegexLength:
		return fmt.Errorf("it is longer than %d bytes", MaxRegexLength)
	case strings.ContainsRune(pattern, 0):
		return errors.New("it holds a NUL character")
	case v.c.options.GuessRegexes || v.preview:
		return cmp.Or(v.Refusal(model.RegexSubject, pattern), value.GuessRegex(pattern))
	}
	return v.Refusal(model.RegexSubject, pattern)
}
