package annotation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/value"
)

// dispute is a value that ingress-nginx does not honour, or that Genkan cannot read.
type dispute struct {
	written     string
	fate        fate
	byValidator bool
	// lacks names the annotation for want of which ingress-nginx ignores this one.
	lacks string
	// applied says that Genkan has read the value.
	applied bool
	// ours is the value as read, and theirs the default of ingress-nginx. Both are empty if there is no default.
	ours, theirs string
}

// withoutValue says what ingress-nginx does when it ignores an annotation that has no default.
var withoutValue = map[string]string{
	"affinity":               "sets no cookie",
	"app-root":               "does not redirect /",
	"auth-cache-key":         "asks the auth service about every request",
	"auth-signin":            "answers 401 with no redirect",
	"canary-by-header-value": "takes the header's always and never instead",
	"cors-expose-headers":    "exposes no header",
	"global-rate-limit":      "limits nothing, as it dropped the feature in v1.12",
	"mirror-target":          "mirrors nothing",
	"proxy-cookie-domain":    "leaves the cookies' Domain to the ConfigMap",
	"proxy-cookie-path":      "leaves the cookies' Path to the ConfigMap",
	"rewrite-target":         "does not rewrite the path",
	"temporal-redirect":      "does not redirect",
}

var consequences = map[fate]string{
	dropsIngress: "drops the whole Ingress",
	closesPaths:  "answers 503 on the Ingress's paths",
	closesHost:   "answers 403 on the whole host",
	skipsAuth:    "serves the Ingress without asking auth-url",
}

func (in *Reader) disputeOver(name string, d *dispute) {
	if in.disputes == nil {
		in.disputes = map[string]*dispute{}
	}
	in.disputes[name] = d
}

func (in *Reader) askOriginal(d *Declaration, written string) {
	r := cmp.Or(ruleByName()[d.Name], ruleByName()[d.AliasOf])
	if r == nil {
		return
	}
	if needed := in.Written(r.needs); r.needs != "" && (needed == "" || needed == "false") {
		in.disputeOver(d.Name, &dispute{written: written, fate: ignored, lacks: r.needs})
	} else if fate, byValidator := r.judge(written); fate != honoured {
		in.disputeOver(d.Name, &dispute{written: written, fate: fate, byValidator: byValidator})
	}
}

// noteResult records what Genkan has made of a value. name is the annotation's, or its alias.
func (a *Annotation[T]) noteResult(in *Reader, name string, parsed T, err error) {
	d := in.disputes[name]
	switch {
	case d == nil && err != nil && a.ComparedWithOriginal():
		in.disputeOver(name, &dispute{written: in.values[name], fate: honoured})
	case d != nil && err == nil:
		d.applied = true
		usual := a.Declaration.Default
		if a.Key != "" {
			usual = in.Config.AsOriginalReads(a.Key)
		}
		if _, isSwitch := any(parsed).(bool); isSwitch {
			usual = cmp.Or(usual, "false")
		}
		if fallback, err := a.parse(value.Scope{}, usual); usual != "" && err == nil && withoutValue[a.Name] == "" {
			d.ours, d.theirs = settings.Effect(a.Name, parsed, in.values[name]), settings.Effect(a.Name, fallback, usual)
		}
	}
}

// reportDisputes comes last, as a feature may read a value and then set it aside.
func (in *Reader) reportDisputes() {
	for _, name := range slices.Sorted(maps.Keys(in.disputes)) {
		d := in.disputes[name]
		if in.ClosedBy(name) && !d.applied {
			continue
		}
		setAside := slices.ContainsFunc(in.Diagnostics, func(found diagnostic.Diagnostic) bool {
			return found.Field == name && (found.Reason == diagnostic.NoEffect || strings.Contains(found.Message, "It is ignored"))
		})
		if message := d.describe(name, d.applied && !setAside); message != "" {
			in.Differs(name, "%s", message).ByValidator = d.byValidator
		}
	}
}

// describe says what changes, or returns "" if nothing does.
func (d *dispute) describe(name string, applied bool) string {
	text := value.Quote(d.written)
	switch {
	case d.fate == honoured:
		return fmt.Sprintf("ingress-nginx accepts %s. Genkan does not, and goes on as if it were not set.", text)
	case consequences[d.fate] != "" && applied:
		return fmt.Sprintf("ingress-nginx %s because of %s. Genkan applies the value.", consequences[d.fate], text)
	case consequences[d.fate] != "":
		return fmt.Sprintf("ingress-nginx %s because of %s. Genkan goes on as if it were not set.", consequences[d.fate], text)
	case !applied, d.lacks != "" && d.ours != "" && d.ours == d.theirs:
		return ""
	case d.lacks != "":
		return fmt.Sprintf("ingress-nginx ignores it without %s. Genkan applies %s.", d.lacks, text)
	case d.fate == ignored && d.ours != "":
		return fmt.Sprintf("ingress-nginx ignores %s and %s. Genkan %s.", text, d.theirs, d.ours)
	case withoutValue[name] != "":
		return fmt.Sprintf("ingress-nginx ignores %s and %s. Genkan applies it.", text, withoutValue[name])
	}
	return fmt.Sprintf("ingress-nginx ignores %s. Genkan %s.", text, cmp.Or(d.ours, "applies it"))
}
