package replay

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
)

// outcome is one way in which a request can end, as lua/genkan/replay/outcomes.lua describes it.
type outcome struct {
	// Host is the name under which it is stored.
	Host   string
	Source model.Source
	Path   string
	Action model.Action
	// Status is 0 if Backend gets the request. Otherwise Step is the filter that answers.
	Status  int
	Step    string
	Backend string
	// Moved says that the Location is not the logged one.
	Moved  bool
	Doubts string
	// Own is the route's backend, and Choices its canaries or all of its weighted backends.
	Own      string
	Choices  []string
	Canaries bool
	// Unmatched says that no rule has the path.
	Unmatched              bool
	Fallback, ErrorBackend string
	ErrorCodes             []int
	GlobalErrors           bool
	MaxBody                int64
}

// finding is a verdict on a request. A better one sorts first.
type finding int

const (
	alike finding = iota
	unjudged
	changed
)

// verdict compares the past of a request with its outcomes.
type verdict struct {
	finding
	doubt
	outcomes []*outcome
	// assumesScheme says that only one of HTTP and HTTPS gives the logged result.
	assumesScheme bool
}

// compare judges a request that ends in one way.
func (j *judge) compare(was *past, o *outcome) verdict {
	v := verdict{outcomes: []*outcome{o}}
	if o.Status == 0 {
		v.finding, v.reason = j.compareProxied(was, o)
	} else {
		v.finding, v.reason = j.compareAnswered(was, o)
	}
	if v.finding == changed && was.by != proxy && (was.redirected && o.Status == 0 || j.isPageOf(was.upstream, o)) {
		v.finding, v.reason = unjudged, ErrorPage
	}
	for _, d := range append(parseDoubts(o.Doubts), j.doubtsOn(o)...) {
		if v.finding != unjudged && j.matters(d.reason, was, o, v.finding) {
			v.finding, v.doubt = unjudged, d
		}
	}
	return v
}

// matters reports whether a doubt could turn a finding into the opposite one.
func (j *judge) matters(reason Reason, was *past, o *outcome, f finding) bool {
	switch reason {
	case Variable, RawSnippet, ClientUnknown, HostUnknown, PathRewritten:
		return true
	case ServiceAbsent:
		return f == alike
	case SettingsAbsent:
		return f == changed && (o.Step != "httpsRedirect" || was.by != backend && was.status/100 == 3)
	case CanaryChoice:
		return o.Status == 0 && (f == alike || was.by != proxy && j.isChoiceOf(was, o))
	case Session:
		return o.Status == 0 && f == changed && was.by != proxy && j.isChoiceOf(was, o)
	}
	return f == alike || was.by != backend && j.mayRefuseWith(reason, was.status)
}

// doubtsOn returns those that come from the input and the format, of which NGINX knows nothing.
func (j *judge) doubtsOn(o *outcome) (doubts []doubt) {
	add := func(reason Reason, applies bool) {
		if applies {
			doubts = append(doubts, doubt{reason: reason})
		}
	}
	isDefaultAnswer := o.Step == "httpsRedirect" || o.Step == "maxBody" && o.MaxBody == int64(j.Model.Config.ProxyBodySize) ||
		o.Step == "closed" && j.closing(o).Reason == diagnostic.Forbidden
	add(SettingsAbsent, isDefaultAnswer && !j.Whole && !j.HasSettings && len(j.Services) == 0)
	add(ServiceAbsent, o.Backend != "" && !o.Unmatched && len(j.Services) > 0 && j.service(refOf(o.Backend)) == nil)
	add(PathRewritten, j.reading.hasRewrittenPaths() && rewrites(j.Model.Hosts[o.Host]))
	add(RawSnippet, j.snippetsDecide)
	return doubts
}

// closing returns why an outcome's route is closed, if it is. A host that is closed whole has no object of its own.
func (j *judge) closing(o *outcome) diagnostic.Diagnostic {
	if o.Source.Name == "" {
		return j.ClosedHosts[o.Host]
	}
	return j.Closed[o.Source]
}

func rewrites(host *model.Host) bool {
	var inSteps func([]model.Step) bool
	inSteps = func(steps []model.Step) bool {
		return slices.ContainsFunc(steps, func(s model.Step) bool { return s.Rewrite != nil || s.If != nil && inSteps(s.If.Steps) })
	}
	inPolicy := func(p *model.Policy) bool { return p != nil && (inSteps(p.Script) || p.Errors != nil) }
	return host != nil && (inPolicy(host.Policy) || slices.ContainsFunc(host.Policies, inPolicy))
}

// compareAnswered is for a request that the proxy would answer itself.
func (j *judge) compareAnswered(was *past, o *outcome) (finding, Reason) {
	hasPage := slices.Contains(j.errorCodes(o), o.Status)
	switch same := was.status == o.Status; {
	case same && was.by != backend && !o.Moved:
		return alike, ""
	case was.redirected:
		return changed, ""
	case was.status == http.StatusServiceUnavailable && was.by != backend && o.Step == "access" && j.isChoiceOf(was, o):
		return unjudged, NoPod // a backend with no pod is answered for before the client is checked
	case hasPage && o.ErrorBackend == "" && j.shared.Service == "" && was.status == http.StatusNotFound && (was.by != backend || j.isDefault(was.upstream)):
		return alike, "" // nothing writes the page
	case same && hasPage && j.isPageOf(was.upstream, o):
		return alike, ""
	case was.by == backend && j.reading.namesUpstream() && j.isDefault(was.upstream) && o.Status == http.StatusNotFound:
		if same { // ingress-nginx passes these to a backend within itself
			return alike, ""
		} else if !j.Whole {
			return unjudged, ErrorPage
		}
	case same && was.by == backend && !j.reading.namesUpstream():
		return unjudged, UpstreamUnknown
	}
	return changed, ""
}

// compareProxied is for a request that a backend would get.
func (j *judge) compareProxied(was *past, o *outcome) (finding, Reason) {
	isNamed := j.reading.namesUpstream()
	if was.by == proxy {
		if was.status >= http.StatusInternalServerError && (!isNamed || j.isChoiceOf(was, o)) {
			return unjudged, NoPod
		}
		return changed, ""
	}
	switch same := j.reaches(was, o, o.Backend); {
	case !isNamed, j.reading.canary == nil && o.Canaries && j.isChoiceOf(was, o):
		return unjudged, UpstreamUnknown
	case same == no && j.idle[o.Backend] && o.Canaries && j.isChoiceOf(was, o):
		return unjudged, NoPod
	case same == no:
		return changed, ""
	case same == maybe:
		return unjudged, PortName
	case was.by == anyone && mayBeOwn(was.status):
		return unjudged, AnswererUnknown
	}
	return alike, ""
}

// mayBeOwn reports whether the proxy gives this status on a route that has a backend.
func mayBeOwn(status int) bool {
	return slices.Contains([]int{301, 302, 303, 307, 308, 401, 403, 413, 429, 503}, status)
}

// reaches reports whether a request went to one of a route's backends.
func (j *judge) reaches(was *past, o *outcome, backend string) certainty {
	if o.Unmatched && j.isDefault(was.upstream) {
		return yes
	}
	return j.names(cmp.Or(was.canary, was.upstream), refOf(backend))
}

// isChoiceOf reports whether the route can lead to the backend that a request went to.
func (j *judge) isChoiceOf(was *past, o *outcome) bool {
	return slices.ContainsFunc(append([]string{o.Own}, o.Choices...), func(backend string) bool { return j.reaches(was, o, backend) != no })
}

// isPageOf reports whether a log names what writes a route's error pages, or stands in for its pods.
func (j *judge) isPageOf(label string, o *outcome) bool {
	return j.names(label, refOf(o.Fallback)) == yes || len(j.errorCodes(o)) > 0 && label != "" && j.isDefault(label)
}

func (j *judge) errorCodes(o *outcome) []int {
	if o.ErrorCodes == nil && (o.GlobalErrors || o.Source.Name == "") {
		return j.Model.Config.CustomHTTPErrors
	}
	return o.ErrorCodes
}
