package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/internal/model"
)

func describeExplanation(e *inspect.Explanation) string {
	var rows table
	rows.add("Host", e.Host)
	if e.Host == model.DefaultHost && e.Listener != nil {
		rows[0][1] = "any name that has no host of its own on the listener"
	} else if e.Host == model.DefaultHost {
		rows[0][1] = "the default host, as no Ingress names this one"
	}
	if e.Listener != nil {
		rows.add("Listener", e.Listener.String())
	}
	for _, note := range e.Notes {
		rows.add("Note", note)
	}
	if e.Certificate != "" {
		rows.add("Certificate", "Secret "+e.Certificate)
	}
	if e.Route != nil {
		rows.add("Route", describeMatch(*e.Route))
	}
	for _, lost := range e.Lost {
		rows.add("Lost", describeMatch(lost)+": "+lost.Why)
	}
	var steps table
	for _, step := range e.Steps {
		detail := step.Detail
		if step.URI != "" {
			detail += ", giving " + step.URI
		}
		steps.add(step.Filter, strings.Replace(string(step.Outcome), string(inspect.Skipped), "not run", 1), detail)
	}
	label := "Filters"
	for line := range strings.Lines(steps.String()) {
		rows.add(label, strings.TrimSuffix(line, "\n"))
		label = ""
	}
	for _, canary := range e.Canaries {
		rows.add("Canary", describeCanary(canary))
	}
	for _, share := range e.Shares {
		rows.add("Weight", share.String())
	}
	switch {
	case e.Answer != nil:
		rows.add("Answer", describeAnswer(e))
	case e.Upstream != nil:
		addUpstream(&rows, e.Upstream)
	default:
		rows.add("Answer", "the connection is closed, as it has no route or no valid backend")
	}
	return rows.String()
}

func describeMatch(m inspect.Match) string {
	switch {
	case m.Owner() == "":
		return fmt.Sprintf("%s (%s), Genkan's own", m.Path, m.Match)
	case m.Path == "":
		return m.Owner()
	}
	text := fmt.Sprintf("%s (%s) of %s", m.Path, strings.Join(append([]string{m.Match}, m.Conditions...), ", "), m.Owner())
	return strings.TrimSuffix(text+", "+m.Field, ", ")
}

func describeCanary(c inspect.Canary) string {
	var takes []string
	switch {
	case c.HeaderPattern != "":
		takes = append(takes, fmt.Sprintf("the header %s matching %s", c.Header, c.HeaderPattern))
	case c.Header != "":
		takes = append(takes, fmt.Sprintf("the header %s: %s", c.Header, cmp.Or(c.HeaderValue, "always")))
	}
	if c.Cookie != "" {
		takes = append(takes, fmt.Sprintf("the cookie %s=always", c.Cookie))
	}
	if c.Share > 0 || len(takes) == 0 {
		takes = append(takes, fmt.Sprintf("%.4g%% of requests by weight", 100*c.Share))
	}
	text := fmt.Sprintf("Ingress %s takes %s, to %s", c.Ingress, strings.Join(takes, ", "), c.Backend)
	switch {
	case c.Chosen:
		return text + "; it gets this one"
	case c.Idle:
		return text + "; it has no endpoints"
	}
	return text
}

func describeAnswer(e *inspect.Explanation) string {
	text := strings.TrimSpace(fmt.Sprint(e.Answer.Status, " ", http.StatusText(e.Answer.Status)))
	switch {
	case e.Answer.Location != "":
		return text + ", to " + e.Answer.Location
	case e.Answer.Body != "":
		return fmt.Sprintf("%s, with the body %.200q", text, e.Answer.Body)
	case e.Answer.Status == 0:
		return "whatever the raw snippet's location makes of it"
	}
	return text
}

func addUpstream(rows *table, u *inspect.Upstream) {
	switch u.Scheme {
	case "passthrough":
		rows.add("Backend", u.Backend+", which gets the TLS connection unopened")
	case "tcp", "udp":
		rows.add("Backend", u.Backend+", over plain "+strings.ToUpper(u.Scheme))
	default:
		rows.add("Backend", u.Backend+", by "+u.Balancing)
		rows.add("Sent as", u.Scheme+"://"+u.Host+u.URI)
	}
	endpoints := cmp.Or(strings.Join(u.Endpoints, ", "), "none are listed")
	if u.External != "" {
		endpoints += ", the addresses of " + u.External
	}
	rows.add("Endpoints", endpoints)
}
