package replay

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/genkan-ingress/genkan/internal/model"
)

// maxShown is how many groups of one reason, and how many decisions of one group, the text has. The JSON has more.
const maxShown = 3

// Count writes a number with its noun, as in "1,204 requests".
func Count(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return message.NewPrinter(language.English).Sprintf("%d %s", number, noun)
}

// Lines is the report for people. Objects' names and paths in it are as their authors wrote them.
func (r *Report) Lines() (lines []string) {
	for _, g := range r.Changes {
		lines = append(append(append(lines, "Changed: "+Count(g.Requests, "request")), g.lines("  ", maxExamples)...), "")
	}
	for _, d := range r.NotJudged {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("Not judged: %s, as %s. %s", Count(d.Requests, "request"), d.Why, d.Fix)))
		for _, g := range d.Groups[:min(len(d.Groups), maxShown)] {
			lines = append(append(lines, "  "+Count(g.Requests, "request")), g.lines("    ", 1)...)
		}
		if more := len(d.Groups) - maxShown; more > 0 {
			lines = append(lines, fmt.Sprintf("  and %s more; -o json has all", Count(more, "group")))
		}
		lines = append(lines, "")
	}
	if r.BadLines > 0 {
		lines = append(lines, "Not in the log's format: "+Count(r.BadLines, "line"))
		for _, e := range r.BadExamples {
			lines = append(lines, "  "+e.String())
		}
		lines = append(lines, "")
	}
	lines = append(append(lines, r.Assumptions...), r.Faults...)
	if r.AssumedScheme > 0 {
		lines = append(lines, fmt.Sprintf("The log has no scheme, so %s of those alike took the one, HTTP or HTTPS, that gives the logged result. "+
			"A new redirect to HTTPS does not show; add $scheme to log-format-upstream, or give --scheme.", Count(r.AssumedScheme, "request")))
	}
	return append(lines, r.summary())
}

func (r *Report) summary() string {
	text := message.NewPrinter(language.English).Sprintf("%s: %d changed, %d alike, %d not judged.", Count(r.Requests, "request"), r.Changed, r.Alike, r.Unjudged)
	if r.BadLines+r.OtherLines > 0 {
		text += fmt.Sprintf(" Skipped %s and %s.", Count(r.BadLines, "bad line"), Count(r.OtherLines, "other line"))
	}
	return text
}

func (e Example) String() string { return fmt.Sprintf("%s:%d: %s", e.Log, e.Line, e.Text) }

func (g *Group) lines(indent string, examples int) (lines []string) {
	add := func(label, text string) { lines = append(lines, fmt.Sprintf("%s%-5s %s", indent, label, text)) }
	if g.Rest {
		add("", fmt.Sprintf("of further causes, past the first %d", maxGroups))
	} else if g.Was != (Was{}) {
		add("was", g.Was.String())
	}
	for i, d := range g.Now[:min(len(g.Now), maxShown)] {
		switch {
		case i > 0:
			add("or", d.String())
		case g.doubt.reason != "":
			add("maybe", d.String())
		default:
			add("now", d.String())
		}
	}
	if note := g.note(); note != "" {
		add("note", note)
	}
	for _, e := range g.Examples[:min(len(g.Examples), examples)] {
		lines = append(lines, indent+e.String())
	}
	return lines
}

func (g *Group) note() string {
	switch {
	case g.Inferred:
		return fmt.Sprintf("the files do not have %s, and have one in its place that the log never names", excerpt(cmp.Or(g.Host, g.Was.Upstream)))
	case g.Variable != "":
		return "the log lacks $" + g.Variable
	case g.Orphan && g.doubt.reason == "":
		return "no route leads to " + g.Was.Upstream
	case g.Hosts > 1 && !g.Orphan:
		return "the request may have been for any of " + Count(g.Hosts, "host")
	}
	return ""
}

func (w Was) String() string {
	if w.Status == 0 {
		return w.Upstream
	} else if w.Upstream == "" || w.Upstream == defaultUpstream {
		return fmt.Sprintf("answer %d", w.Status)
	}
	return fmt.Sprintf("answer %d, on a route to %s", w.Status, w.Upstream)
}

func (d Decision) String() string {
	text := d.Backend
	if d.Status != 0 {
		text = strings.TrimSuffix(fmt.Sprintf("answer %d (%s)", d.Status, d.Why), " ()")
	}
	host := d.Host
	if host == model.DefaultHost {
		host = "the default host"
	}
	if d.Object.Name == "" {
		return text + ", on " + host
	}
	return fmt.Sprintf("%s, by %s on %s", text, strings.TrimPrefix(d.Path+" of "+d.Object.String(), " of "), host)
}
