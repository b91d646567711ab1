package replay

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/model"
)

// judge compares what a log says with what NGINX finds.
type judge struct {
	*check.Serving
	*atlas
	reading *reading
	// outcomes is by NGINX's numbers.
	outcomes []*outcome
	// idle holds the backends that the input shows to have no pod now.
	idle map[string]bool
	// snippetsDecide says that the ConfigMap has a snippet that may answer any request, or send it elsewhere.
	snippetsDecide bool
	// snippetsNameUpstreams says that a raw snippet may lead to a backend that no route has.
	snippetsNameUpstreams bool
}

// deciding matches the directives that may do so.
var deciding = regexp.MustCompile(`(?:^|[\s;{}])(?:return|rewrite|deny|auth_\w+|limit_(?:req|conn|except)|\w+_pass|location|try_files|error_page|include|(?:rewrite|access|content)_by_lua\w*|set\s+\$proxy_upstream_name)\s`)

// decide takes NGINX's line about a request. See lua/genkan/replay/init.lua.
func (j *judge) decide(was *past, from *origin, line string) verdict {
	var hosts []verdict
	results := strings.Fields(line)
	for _, count := range []byte(from.ways) {
		var ways []verdict
		for _, result := range results[:count] {
			ways = append(ways, j.decideSchemes(was, result))
		}
		hosts, results = append(hosts, best(ways)), results[count:]
	}
	v := agreed(hosts)
	switch {
	case from.gap != "" && (v.finding != alike || from.orphan && from.hosts > 0) && !outlastsGap(from, v):
		v.finding, v.doubt = unjudged, doubt{reason: from.gap}
	case from.orphan && was.by == backend && v.reason == HostUnknown && !j.snippetsNameUpstreams: // whichever the host was
		v.finding, v.doubt = changed, doubt{}
	}
	return v
}

// outlastsGap reports whether a verdict stands although the input does not name the request's host.
func outlastsGap(from *origin, v verdict) bool {
	switch from.gap {
	case HostUnknown:
		return v.finding == unjudged
	case HostAbsent: // an alias that is a pattern may have it
		return hostnameOf(v.outcomes[0]) != model.DefaultHost
	}
	return false
}

// decideSchemes takes the request to have come by the scheme that gives the logged result, if that is likely.
func (j *judge) decideSchemes(was *past, result string) verdict {
	secureResult, plainResult, differs := strings.Cut(result, "/")
	secure := j.decideWeights(was, secureResult)
	if !differs {
		return secure
	}
	plain := j.decideWeights(was, plainResult)
	v := best([]verdict{secure, plain})
	switch o := v.outcomes[0]; {
	case v.finding != alike || secure.finding == plain.finding:
	case was.multiplexed && secure.finding == alike:
	case was.multiplexed && secure.finding == unjudged:
		return secure
	case was.multiplexed:
		return verdict{finding: unjudged, doubt: doubt{reason: SchemeUnknown}, outcomes: secure.outcomes}
	case secure.finding == alike && !j.expectsHTTPS(o):
		return verdict{finding: unjudged, doubt: doubt{reason: SchemeUnknown}, outcomes: plain.outcomes}
	default:
		v.assumesScheme = true
	}
	return v
}

func (j *judge) expectsHTTPS(o *outcome) bool {
	host := j.Model.Hosts[o.Host]
	return j.reading.mayBeSecure || host != nil && (host.TLS || host.Listener != nil)
}

// decideWeights finds a request alike if any backend that weights can choose is the logged one.
func (j *judge) decideWeights(was *past, result string) verdict {
	var choices []verdict
	var all []*outcome
	for text := range strings.SplitSeq(result, ",") {
		number, _ := strconv.Atoi(text) // NGINX has written it
		choices, all = append(choices, j.compare(was, j.outcomes[number])), append(all, j.outcomes[number])
	}
	v := best(choices)
	if v.finding == changed || v.reason == CanaryChoice { // naming one of several would pass for a forecast
		v.outcomes = all
	}
	return v
}

// best returns the verdict that is closest to the log. Of changes, it prefers one that the scheme or the port alone does not explain.
func best(verdicts []verdict) verdict {
	rank := func(v verdict) int {
		if o := v.outcomes[0]; o.Status == http.StatusNotFound && o.Source.Name == "" {
			return 3*int(v.finding) + 2
		} else if o.Step == "httpsRedirect" {
			return 3*int(v.finding) + 1
		}
		return 3 * int(v.finding)
	}
	return slices.MinFunc(verdicts, func(a, b verdict) int { return rank(a) - rank(b) })
}

// agreed returns the verdict that holds whichever of the hosts the request was for.
func agreed(hosts []verdict) verdict {
	if len(hosts) == 0 {
		return verdict{finding: unjudged, doubt: doubt{reason: HostUnknown}}
	}
	v := slices.MaxFunc(hosts, func(a, b verdict) int { return int(a.finding - b.finding) })
	v.assumesScheme = slices.ContainsFunc(hosts, func(host verdict) bool { return host.assumesScheme })
	if v.finding != changed {
		return v
	}
	v.outcomes = nil
	for _, host := range hosts {
		if host.finding == changed {
			v.outcomes = append(v.outcomes, host.outcomes...)
		} else {
			v.finding, v.reason = unjudged, HostUnknown
		}
	}
	return v
}
