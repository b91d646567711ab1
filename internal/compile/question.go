package compile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Question says what NGINX does with a request, and asks why.
type Question struct {
	// Name and Path are the request's. HTTPS says that it came over TLS.
	Name, Path string
	HTTPS      bool
	// Host is the stored name of the host that has the request.
	Host string
	// Object has the route, or lends its annotations to a request that has none. Rule counts into a route's rules.
	Object store.Key
	Rule   int
	// RoutePath is the path that won, as it is written. Unmatched says that none did, although all were tried.
	RoutePath string
	Unmatched bool
	// Closed says that the request met a closed route or, with no Object, a closed host.
	Closed bool
	// Handshake is nil if no certificate is shown.
	Handshake *Handshake
}

// Handshake is the part of a Question that is about the certificate.
type Handshake struct {
	// Name is the SNI, and Host the stored name of the host that it leads to.
	Name, Host string
	// Secret is that host's certificate. It is empty if the host has none, and so gets the default.
	Secret string
}

// Topic is the part of a request's way that a Cause bears on.
type Topic string

// The topics. Users' scripts read these names.
const (
	Unserved      Topic = "unserved"    // an object that would take the request is not served
	NearHost      Topic = "nearHost"    // an object has a host that the name just misses
	ClosedRoute   Topic = "closed"      // why the route or the host is closed
	NoBackend     Topic = "backend"     // why a backend has no ready endpoint, or is invalid
	OfCertificate Topic = "certificate" // why this certificate is served
	Scope         Topic = "scope"       // what the answer does not cover, or takes for granted
)

// Cause is one part of the answer to a Question.
type Cause struct {
	diagnostic.Diagnostic
	Topic Topic
}

// MaxCauses bounds the causes of one topic in an answer.
const MaxCauses = 10

// Inquiry is a Question while the front ends answer it. Nothing that is read through its View is kept.
type Inquiry struct {
	*View
	Question
	causes []Cause
}

// Explain answers a question. It keeps nothing, and so walks every object.
func (c *Compiler) Explain(question Question) []Cause {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.config == nil {
		return nil
	}
	q := &Inquiry{View: &View{c: c, unit: HostUnit(question.Host), preview: true}, Question: question}
	if q.Closed {
		q.Add(ClosedRoute, slices.DeleteFunc(c.global.findings(), func(d diagnostic.Diagnostic) bool { return !d.Closes })...)
	}
	for _, frontEnd := range c.frontEnds {
		frontEnd.Explain(q)
	}
	if q.Handshake != nil && (q.Handshake.Secret == "" || q.Handshake.Host == model.DefaultHost) {
		q.Add(OfCertificate, slices.DeleteFunc(c.global.findings(), func(d diagnostic.Diagnostic) bool { return d.Field != defaultCertificateFlag })...)
	}
	if namespace := c.options.WatchNamespace; namespace != "" && q.Unmatched {
		q.Say(Scope, &store.Metadata{}, "", "under --watch-namespace, only objects of the namespace %s are served, and those of others may not be known here.", namespace)
	}
	return bounded(q.causes)
}

// bounded drops repeats, and counts what a topic has past MaxCauses.
func bounded(all []Cause) (kept []Cause) {
	seen, counts := map[Cause]bool{}, map[Topic]int{}
	for _, cause := range all {
		if !seen[cause] {
			seen[cause] = true
			if counts[cause.Topic]++; counts[cause.Topic] <= MaxCauses {
				kept = append(kept, cause)
			}
		}
	}
	for _, topic := range []Topic{Unserved, NearHost, ClosedRoute, NoBackend, OfCertificate} {
		if more := counts[topic] - MaxCauses; more > 0 {
			kept = append(kept, Cause{Topic: topic, Diagnostic: diagnostic.Diagnostic{Message: fmt.Sprintf("and %d more; genkan check lists them all.", more)}})
		}
	}
	return kept
}

// Add puts diagnostics into the answer.
func (q *Inquiry) Add(topic Topic, found ...diagnostic.Diagnostic) {
	for _, d := range found {
		q.causes = append(q.causes, Cause{Diagnostic: d, Topic: topic})
	}
}

// Say adds a cause that is no diagnostic of its object, as it matters only to this request.
func (q *Inquiry) Say(topic Topic, object *store.Metadata, field, format string, args ...any) {
	q.Add(topic, diagnostic.New(object, field, diagnostic.Note, diagnostic.NoEffect, format, args...))
}

// Diagnostics returns those that pass a test, of an object by itself and on these hosts.
func (q *Inquiry) Diagnostics(object store.Key, passes func(diagnostic.Diagnostic) bool, hosts ...string) []diagnostic.Diagnostic {
	found := slices.Clone(cmp.Or(q.c.results[object], &Result{}).Diagnostics)
	for _, host := range hosts {
		found = append(found, cmp.Or(q.c.hosts[host], &HostRecord{}).Diagnostics[object]...)
	}
	return slices.DeleteFunc(found, func(d diagnostic.Diagnostic) bool { return d.Object != object || !passes(d) })
}

// Closers adds what closes an object on the host, and what is wrong with any other object that this names.
// bears tells the diagnostics of the route that was asked about from those of the object's other routes.
func (q *Inquiry) Closers(object store.Key, bears func(diagnostic.Diagnostic) bool) {
	own := q.Diagnostics(object, func(d diagnostic.Diagnostic) bool { return d.Closes && bears(d) }, q.Host)
	q.Add(ClosedRoute, own...)
	for _, d := range own {
		if d.Other.Name != "" && d.Other != object {
			q.Add(ClosedRoute, q.Diagnostics(d.Other, func(theirs diagnostic.Diagnostic) bool { return theirs.Closes && theirs.Other.Name == "" }, q.Host)...)
		}
	}
}

// HostClosers adds what closes a whole host that these objects are on. That is the fault of one of them, which the others' diagnostics name.
func (q *Inquiry) HostClosers(members []store.Key) {
	if q.Config().BrokenGuard != "" {
		return
	}
	var told []diagnostic.Diagnostic
	for _, key := range members {
		told = append(told, q.Diagnostics(key, func(d diagnostic.Diagnostic) bool {
			return d.Closes && slices.Contains(members, d.Other) && d.Other != key
		}, q.Host)...)
	}
	if told != nil {
		members = []store.Key{told[0].Other}
	}
	for _, key := range members {
		q.Closers(key, func(d diagnostic.Diagnostic) bool { return !strings.HasPrefix(d.Field, "spec.rules[") })
	}
	q.Add(ClosedRoute, told...)
}

// Sorted lists the objects of one kind by name, so that an answer is the same each time.
func (q *Inquiry) Sorted(kind store.Kind, passes func(store.Object) bool) (found []store.Object) {
	for _, key := range q.Keys(kind) {
		if object := store.Get[store.Object](q.c.store, key); object != nil && passes(object) {
			found = append(found, object)
		}
	}
	slices.SortFunc(found, func(a, b store.Object) int { return strings.Compare(a.Meta().Path(), b.Meta().Path()) })
	return found
}

// WhyUnwatched completes a sentence about an object of a namespace, or is empty if the namespace is watched.
func (q *Inquiry) WhyUnwatched(namespace string) string {
	switch o := q.Options(); {
	case q.Watches(namespace):
		return ""
	case o.WatchNamespace != "":
		return fmt.Sprintf("is in the namespace %s, and --watch-namespace is %s; move it there, or remove the flag.", namespace, o.WatchNamespace)
	default:
		return fmt.Sprintf("is in the namespace %s, which --watch-namespace-selector does not select; give the namespace labels that match %s.", namespace, value.Quote(o.WatchNamespaceSelector))
	}
}

// Fit says how closely a host fits a name. A host that fits better takes all of the name's requests.
type Fit int

// The fits, from the worst.
const (
	NoFit Fit = iota
	AnyName
	ByPattern
	ByWildcard
	ByName
)

// FitOf returns how a host fits the names that it matches.
func FitOf(hostname string) Fit {
	switch {
	case hostname == model.DefaultHost:
		return AnyName
	case strings.HasPrefix(hostname, "*."):
		return ByWildcard
	case strings.ContainsAny(hostname, "~*"):
		return ByPattern
	}
	return ByName
}

// Hostname is the name of the request's host without its listener.
func (q *Inquiry) Hostname() string {
	_, hostname := model.SplitHostName(q.Host)
	return hostname
}

// Contests reports whether a path that matches the request, on a host with this fit, would compete for it.
func (q *Inquiry) Contests(fit Fit, path string, exact bool) bool {
	own := FitOf(q.Hostname())
	return fit > own || fit == own && (q.Unmatched || q.RoutePath != "" && (exact || len(path) >= len(q.RoutePath)))
}

// MissesHost says how the request's name just misses a hostname, or is empty. It is for a name that no host has.
func (q *Inquiry) MissesHost(hostname string) string {
	parent, isWildcard := strings.CutPrefix(hostname, "*.")
	switch {
	case q.Hostname() != model.DefaultHost:
		return ""
	case isWildcard && parent == q.Name:
		return fmt.Sprintf("%s needs a label in place of the *; add the host %s.", hostname, q.Name)
	case isWildcard && strings.HasSuffix(q.Name, hostname[1:]):
		_, above, _ := strings.Cut(q.Name, ".")
		return fmt.Sprintf("the * of %s stands for one label only; add the host %s or *.%s.", hostname, q.Name, above)
	case hostname == "www."+q.Name || "www."+hostname == q.Name:
		return fmt.Sprintf("%s is not %s; add that host, or redirect it.", hostname, q.Name)
	}
	return ""
}
