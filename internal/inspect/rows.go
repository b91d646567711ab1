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
	r.addHTTP3(e.TLS)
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

func (r *rows) addHTTP3(tls *TLS) {
	switch {
	case tls == nil || tls.HTTP3 == nil:
	case tls.HTTP3.Obstacle != "":
		r.add("HTTP/3", Warning, "off: "+tls.HTTP3.Obstacle)
	default:
		r.add("HTTP/3", Plain, "on, and advertised with Alt-Svc: "+tls.HTTP3.AltSvc)
	}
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

func toneOf(a *Answer) Tone {
	if a.Status >= http.StatusBadRequest {
		return Fault
	}
	return Plain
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
		if way.Loop && (len(way.Hops) == MaxRedirects && i == shown || i > 0 && hop.URL == way.Hops[i-1].URL) {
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
			r.addCauses(e, unknown, "Unknown", Warning)
		}
	}
	if way.Loop {
		r.add("Loop", Fault, way.End)
	} else {
		r.add("End", Plain, way.End)
	}
}
