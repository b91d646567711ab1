package inspect

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
)

func describeTLS(t *TLS) (string, Tone) {
	switch t.Served {
	case NoHandshake:
		return "none: the handshake is refused, as no host has this name and ssl-reject-handshake is set or the port is a Gateway's own", Fault
	case SelfSigned:
		return "Genkan's self-signed default certificate, which clients refuse", Fault
	}
	c, text, tone := t.Certificate, "Secret "+t.Certificate.Name, Plain
	if t.Served == DefaultCertificate {
		text = "the default certificate, " + text
	}
	if c.NotAfter.IsZero() {
		return text, tone
	}
	validity := model.Validity{State: model.ValidityState(c.Validity.State), Intermediate: c.Validity.Intermediate, At: c.Validity.At}
	if validity.Rejected() || !t.Covers {
		tone = Fault
	} else if validity.State != model.Valid {
		tone = Warning
	}
	text += ", for " + strings.Join(c.Hosts, ", ")
	if !t.Covers {
		text += " and not for " + cmp.Or(t.Name, "an IP address") + ", so clients refuse it"
	}
	return text + ". It " + validity.Phrase(), tone
}

func describeUnmatched(u *Unmatched) string {
	text := "none, as no path matches"
	if u.Backend != "" {
		text += "; --default-backend-service gets the request"
	}
	if u.Ingress != "" {
		text += "; the annotations of Ingress " + u.Ingress + ", the host's oldest, still apply"
	}
	return text
}

func describeMatch(m Match) string {
	switch {
	case m.Origin == string(model.ByDefaultBackend):
		return fmt.Sprintf("%s of %s, for what matches no path", m.Origin, m.Owner())
	case m.Origin != "":
		return m.Origin + " of " + m.Owner()
	case m.Action == Native:
		return fmt.Sprintf("%s (%s), a location of a raw snippet", m.Path, m.Match)
	case m.Owner() == "":
		return fmt.Sprintf("%s (%s), Genkan's own", m.Path, m.Match)
	case m.Action == AddSlash:
		return fmt.Sprintf("%s of %s, without its last slash", m.Path, m.Owner())
	case m.Path == "":
		return m.Owner()
	}
	text := fmt.Sprintf("%s (%s) of %s", m.Path, strings.Join(append([]string{m.Match}, m.Conditions...), ", "), m.Owner())
	return strings.TrimSuffix(text+", "+m.Field, ", ")
}

func percent(share float64) string {
	if text := fmt.Sprintf("%.4g%%", 100*share); text != "100%" || share == 1 {
		return text
	}
	return "over 99.99%"
}

func describeCanary(c Canary) string {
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
		takes = append(takes, percent(c.Share)+" of requests by weight")
	}
	text := fmt.Sprintf("%s takes %s, to %s", owner(c.Ingress, Rule{Kind: c.Kind}), strings.Join(takes, ", "), c.Backend)
	switch {
	case c.Chosen:
		return text + "; it gets this one"
	case c.Idle:
		return text + "; it has no endpoints, and so gets nothing"
	}
	return text
}

// shareOfAnswer is empty if every request like this one gets the same answer.
func shareOfAnswer(e *Explanation) string {
	rest := 0.0
	for _, share := range e.Shares {
		if share.Answer == nil || *share.Answer != *e.Answer {
			rest += share.Share
		}
	}
	if rest == 0 {
		return ""
	}
	return ", for " + percent(1-rest) + " of requests"
}

func describeAnswer(a *Answer) string {
	text := strings.TrimSpace(fmt.Sprint(a.Status, " ", http.StatusText(a.Status)))
	switch {
	case a.Location != "":
		return text + ", to " + a.Location
	case a.Body != "":
		return fmt.Sprintf("%s, with the body %.200q", text, a.Body)
	case a.Status == 0:
		return "whatever the raw snippet's location makes of it"
	case a.Status == model.Disconnect:
		return "none: the connection is closed (444)"
	}
	return text
}

// describeOutcome says in a few words how a request ends.
func describeOutcome(e *Explanation) string {
	switch {
	case e.Answer != nil:
		return describeAnswer(e.Answer) + shareOfAnswer(e)
	case e.Upstream != nil:
		return "goes to " + e.Upstream.Backend
	case e.TLS != nil && e.TLS.Served == NoHandshake:
		return "none, as there is no TLS connection"
	}
	return "the connection is closed, as it has no route or no valid backend"
}
