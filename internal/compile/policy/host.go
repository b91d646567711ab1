package policy

import (
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Member is an Ingress or a route on a host.
type Member interface {
	comparable
	Compiled() *Result
}

// Compiled makes a Member of whatever embeds a Result.
func (r *Result) Compiled() *Result { return r }

// Host applies the annotations that reach beyond their object, to the whole of a host.
type Host[M Member] struct {
	*model.Host
	// Members are oldest first.
	Members []M
	// Label names the host in messages, and Rules the field of a member that puts it there.
	Label, Rules string
	Report       func(m M, field string, severity diagnostic.Severity, reason diagnostic.Reason, format string, args ...any) *diagnostic.Diagnostic
	// Reported, if it is set, returns what Report has said of a member.
	Reported func(m M) []diagnostic.Diagnostic
	// CloseHere closes a member on this host alone.
	CloseHere func(m M, status int)
	// Won, if it is set, is told whose annotation applies.
	Won func(field string, winner M)
}

// hostWide holds those of an object's annotations that only a Host can apply.
type hostWide struct {
	appRoot    model.Template
	ciphers    model.Ciphers
	badCiphers bool
	// serverSnippet is as it was written, even if it may not be used.
	serverSnippet string
}

// nothingHostWide stands in for the many objects that have no such annotation.
var nothingHostWide = &hostWide{}

// hostWide returns the object's host-wide settings, for writing.
func (in *Reader) hostWide() *hostWide {
	if in.out.hostWide == nothingHostWide {
		in.out.hostWide = &hostWide{}
	}
	return in.out.hostWide
}

func wideOf[M Member](m M) *hostWide { return m.Compiled().hostWide }

func sourceOf[M Member](m M) model.Source { return m.Compiled().Policy.Source }

func keyOf[M Member](m M) store.Key { return store.KeyOfSource(sourceOf(m)) }

// nameOf names a member in messages, as in "Ingress shop/web".
func nameOf[M Member](m M) string { return sourceOf(m).Kind + " " + sourceOf(m).Path() }

// First returns the oldest member that has a host-wide setting, and warns the later ones that differ.
func (h Host[M]) First(field string, has func(M) bool, same func(a, b M) bool) (winner M, found bool) {
	for _, m := range h.Members {
		switch {
		case !has(m):
		case !found:
			winner, found = m, true
		case !same(winner, m):
			h.Report(m, field, diagnostic.Warning, diagnostic.NoEffect, "has no effect on %s, where the older %s has set it for the whole host.", h.Label, nameOf(winner))
		}
	}
	if found {
		h.won(field, winner)
	}
	return winner, found
}

func (h Host[M]) won(field string, winner M) {
	if h.Won != nil {
		h.Won(field, winner)
	}
}

// OwnPolicy returns the policy that runs before a route is chosen, for writing.
func (h Host[M]) OwnPolicy() *model.Policy {
	if h.Policy == nil {
		h.Policy = &model.Policy{GlobalErrors: h.Name != model.DefaultHost} // which has the health check
	}
	return h.Policy
}
