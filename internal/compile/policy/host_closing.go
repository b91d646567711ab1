package policy

import (
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
)

// close closes every route, because an annotation that guards the whole host cannot be applied.
func (h Host[M]) close(status int, owner M, field string) {
	if h.OwnPolicy().Closed != 0 {
		return
	}
	h.OwnPolicy().Closed = status
	others := slices.DeleteFunc(slices.Clone(h.Members), func(m M) bool { return m == owner })
	h.CloseFor(owner, field, others, diagnostic.Textf("%s of %s guards all of %s, and cannot be applied; have that %s fixed. The host answers %d.",
		field, nameOf(owner), h.Label, sourceOf(owner).Kind, status))
}

// CloseFor tells members that they are closed by a fault in another's annotation, and tells that one too. Both get the fault itself.
func (h Host[M]) CloseFor(owner M, field string, closed []M, message diagnostic.Text) {
	fault := h.faultOf(owner, field)
	cause, _, _ := strings.Cut(fault.Detail(), " The "+sourceOf(owner).Kind+" is closed")
	var because diagnostic.Text
	if cause != "" {
		because = diagnostic.Text{Message: " The cause is its " + cause, Cause: fault.Cause}
	}
	for _, m := range closed {
		d := h.Report(m, h.Rules, diagnostic.Warning, diagnostic.Conflict, "%s%s", message, because)
		d.Closes, d.Other, d.Absent = true, keyOf(owner), fault.Absent
	}
	if len(closed) == 0 {
		return
	}
	whom := diagnostic.Textf("%s", nameOf(closed[0]))
	if len(closed) > 1 {
		whom = diagnostic.Textf("%s and %d more", nameOf(closed[0]), len(closed)-1)
	}
	h.Report(owner, field, diagnostic.Warning, diagnostic.Conflict, "holds for others on %s too, and so also closes %s there.%s", h.Label, whom.Message, because).Absent = fault.Absent
}

// faultOf returns what has closed a member: in the annotation, or else in one of its kin, or else in any.
func (h Host[M]) faultOf(m M, field string) diagnostic.Diagnostic {
	faults := m.Compiled().faults
	if h.Reported != nil {
		faults = slices.Concat(faults, h.Reported(m))
	}
	for _, prefix := range []string{field, field[:strings.LastIndex(field, "-")+1], ""} {
		if at := slices.IndexFunc(faults, func(d diagnostic.Diagnostic) bool {
			return d.Closes && d.Other.Name == "" && strings.HasPrefix(d.Field, prefix)
		}); at >= 0 {
			return faults[at]
		}
	}
	return diagnostic.Diagnostic{}
}
