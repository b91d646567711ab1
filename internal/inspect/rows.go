package inspect

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
)

// Row is one line of an explanation for people. The command and the status page show the same rows.
type Row struct {
	Label, Text string
	Tone        Tone
	// Filter and Outcome are set in the row of a Step, whose Text is the detail.
	Filter, Outcome string
	// Place is FILE:LINE, if the row is about an object from a file.
	Place string
	// Diagnosed names an object that has the Text among its diagnostics.
	Diagnosed string
}

// Tone says how much a Row should stand out.
type Tone string

// The tones.
const (
	Plain   Tone = ""
	Warning Tone = "warn"
	Fault   Tone = "bad"
)

type rows []Row

func (r *rows) add(label string, tone Tone, text string) {
	*r = append(*r, Row{Label: label, Tone: tone, Text: text})
}

func (r *rows) addCauses(e *Explanation, topic compile.Topic, label string, tone Tone) {
	for _, cause := range e.Causes {
		if cause.About != string(topic) {
			continue
		}
		row := Row{Label: label, Tone: tone, Text: cause.String(), Place: cause.Place()}
		if topic == compile.ClosedRoute && cause.Field != "" {
			row.Diagnosed = cause.Owner()
		}
		*r = append(*r, row)
	}
}

// Rows describes the explanation, in the order of the request's way.
func (e *Explanation) Rows() []Row {
	var r rows
	r.addHost(e)
	r.addTLS(e)
	r.addRoute(e)
	r.addSteps(e)
	for _, canary := range e.Canaries {
		r.add("Canary", Plain, describeCanary(canary))
	}
	r.addShares(e)
	r.addOutcome(e)
	r.addFaults(e)
	r.addRedirects(e.Follow)
	r.addCauses(e, compile.Scope, "Note", Plain)
	r.addCauses(e, unknown, "Unknown", Warning)
	return r
}

func (r *rows) addFaults(e *Explanation) {
	r.addCauses(e, compile.ClosedRoute, "Closed", Fault)
	r.addCauses(e, compile.NoBackend, "Cause", Fault)
	r.addCauses(e, compile.Unserved, "Not served", Fault)
	r.addCauses(e, ignoredHeader, "Ignored", Warning)
}

func (r *rows) addHost(e *Explanation) {
	switch {
	case e.Host != model.DefaultHost:
		r.add("Host", Plain, e.Host)
	case e.Listener != nil:
		r.add("Host", Plain, "any name that has no host of its own on the listener")
	default:
		r.add("Host", Plain, "the default host, as nothing that is served has this name")
	}
	if e.Listener != nil {
		r.add("Listener", Plain, e.Listener.String())
	}
	for _, note := range e.Notes {
		r.add("Note", Plain, note)
	}
}

func (r *rows) addTLS(e *Explanation) {
	if e.TLS == nil {
		return
	}
	text, tone := describeTLS(e.TLS)
	r.add("Certificate", tone, text)
	r.addCauses(e, compile.OfCertificate, "Because", Plain)
}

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

func (r *rows) addRoute(e *Explanation) {
	if e.Route != nil {
		r.add("Route", Plain, describeMatch(*e.Route))
	} else if e.Unmatched != nil {
		r.add("Route", Warning, describeUnmatched(e.Unmatched))
	}
	for _, lost := range e.Lost {
		r.add("Lost", Plain, describeMatch(lost)+": "+lost.Why)
	}
	for _, near := range e.Near {
		r.add("Near miss", Warning, describeMatch(near)+": "+near.Why)
	}
	r.addCauses(e, compile.NearHost, "Near miss", Warning)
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

func (r *rows) addSteps(e *Explanation) {
	for _, step := range e.Steps {
		row := Row{Label: "Filters", Filter: step.Filter, Outcome: string(step.Outcome), Text: step.Detail}
		if step.URI != "" {
			row.Text += ", giving " + step.URI
		}
		if slices.ContainsFunc(e.Causes, func(c Cause) bool { return c.String() == step.Detail }) {
			row.Text = "" // it has a row of its own
		}
		switch step.Outcome {
		case Skipped:
			row.Outcome = "not run"
		case Answered:
			row.Tone = Warning
		}
		*r = append(*r, row)
	}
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
	text := fmt.Sprintf("Ingress %s takes %s, to %s", c.Ingress, strings.Join(takes, ", "), c.Backend)
	switch {
	case c.Chosen:
		return text + "; it gets this one"
	case c.Idle:
		return text + "; it has no endpoints, and so gets nothing"
	}
	return text
}

func (r *rows) addShares(e *Explanation) {
	label := "Weight"
	if e.Canaries != nil { // these also count headers, cookies and pods
		label = "Share"
	}
	for _, share := range e.Shares {
		text, tone := percent(share.Share)+" to "+cmp.Or(share.Backend, "no valid backend"), Plain
		if share.Answer != nil {
			text, tone = text+", answered with "+describeAnswer(share.Answer), toneOf(share.Answer)
		}
		r.add(label, tone, text)
	}
}

func (r *rows) addOutcome(e *Explanation) {
	switch u := e.Upstream; {
	case e.Answer != nil:
		r.add("Answer", toneOf(e.Answer), describeAnswer(e.Answer)+shareOfAnswer(e))
	case u == nil:
		r.add("Answer", Fault, describeOutcome(e))
	default:
		r.addUpstream(u)
	}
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

func toneOf(a *Answer) Tone {
	if a.Status >= http.StatusBadRequest {
		return Fault
	}
	return Plain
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

func (r *rows) addUpstream(u *Upstream) {
	switch u.Scheme {
	case "passthrough":
		r.add("Backend", Plain, u.Backend+", which gets the TLS connection unopened, and shows its own certificate")
	case "tcp", "udp":
		r.add("Backend", Plain, u.Backend+", over plain "+strings.ToUpper(u.Scheme))
	default:
		r.add("Backend", Plain, u.Backend+", by "+u.Balancing)
		r.add("Sent as", Plain, u.Scheme+"://"+u.Host+u.URI)
	}
	endpoints := cmp.Or(strings.Join(u.Endpoints, ", "), "none are listed")
	if u.External != "" {
		endpoints += ", the addresses of " + u.External
	}
	r.add("Endpoints", Plain, endpoints)
}

func (r *rows) addRedirects(way *Redirects) {
	if way == nil {
		return
	}
	const shown = 5 // of a way that only grows longer
	for i, hop := range way.Hops {
		e := hop.Explanation
		if way.Loop && len(way.Hops) == MaxRedirects && i == shown {
			break
		}
		text := fmt.Sprintf("%s %s: %s", hop.Method, hop.URL, describeOutcome(e))
		if e.Route != nil {
			text += ", by " + describeMatch(*e.Route)
		}
		r.add("Then", toneOf(cmp.Or(e.Answer, &Answer{})), text)
		r.addTLS(e)
		if i == len(way.Hops)-1 && !way.Loop && e.Route == nil {
			r.addRoute(e)
		}
		r.addShares(e)
		if !way.Loop {
			r.addFaults(e)
		}
	}
	if way.Loop {
		r.add("Loop", Fault, way.End)
	} else {
		r.add("End", Plain, way.End)
	}
}
