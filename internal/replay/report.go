package replay

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
)

// Report is what a replay has found. Requests is the sum of Alike, Changed and Unjudged.
type Report struct {
	Requests int `json:"requests"`
	Alike    int `json:"alike"`
	Changed  int `json:"changed"`
	Unjudged int `json:"unjudged"`
	// AssumedScheme counts those of Alike that are so by only one of HTTP and HTTPS, while the log does not say which it was.
	AssumedScheme int `json:"assumedScheme"`
	// OtherLines are messages, and TCP and UDP connections. BadLines are neither, and do not fit the format.
	OtherLines  int       `json:"otherLines"`
	BadLines    int       `json:"badLines"`
	BadExamples []Example `json:"badExamples"`
	Changes     []*Group  `json:"changes"`
	NotJudged   []*Doubt  `json:"notJudged"`
	// Faults says which logs were not read to their end.
	Faults      []string `json:"faults"`
	Assumptions []string `json:"assumptions"`
}

// Doubt is the requests that could not be judged for one reason.
type Doubt struct {
	Reason   Reason   `json:"reason"`
	Why      string   `json:"why"`
	Fix      string   `json:"fix,omitempty"`
	Requests int      `json:"requests"`
	Groups   []*Group `json:"groups"`
}

// Group is the requests that ended in one way, and would now end in one way.
type Group struct {
	Requests int `json:"requests"`
	Was      Was `json:"was,omitzero"`
	// Now has several if weights choose among them, or the host is not known.
	Now []Decision `json:"now"`
	// Hosts is how many the requests may have been for, if the log names none.
	Hosts int `json:"possibleHosts,omitempty"`
	// Orphan says that no route leads to their upstream, and Host is theirs if no object has it.
	Orphan bool   `json:"upstreamHasNoRoute,omitempty"`
	Host   string `json:"unknownHost,omitempty"`
	// Inferred says that the files lack that upstream or host, and have one in its place that the log never names.
	Inferred bool `json:"inferred,omitempty"`
	// Variable is the one that the log lacks.
	Variable string `json:"variable,omitempty"`
	// Rest says that the group holds all for which there was no room.
	Rest     bool      `json:"rest,omitempty"`
	Examples []Example `json:"examples"`

	doubt doubt
}

// Was is what a log says of a request. Status is set unless a backend is known to have answered.
type Was struct {
	Upstream string `json:"upstream,omitempty"`
	Status   int    `json:"status,omitempty"`
}

// Decision is how a request would end, and what decides that. Either Backend or Status is set.
type Decision struct {
	Backend string `json:"backend,omitempty"`
	Status  int    `json:"status,omitempty"`
	// Why says what gives the Status.
	Why    string       `json:"why,omitempty"`
	Host   string       `json:"host"`
	Path   string       `json:"path,omitempty"`
	Object model.Source `json:"object,omitzero"`
}

// Example is a line of a log. Text is its request, or the start of a bad line, with escapes for all that is not printable.
type Example struct {
	Log  string `json:"log"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

func (q *request) example(log string) Example {
	text := strings.TrimSpace(q.method + " " + q.host + q.target)
	if text = excerpt(text); q.client != "" {
		text += " from " + excerpt(q.client)
	}
	return Example{Log: log, Line: q.line, Text: text}
}

// excerpt makes a client's text short, and safe for a terminal.
func excerpt(text string) string {
	const length = 120
	if len(text) > length {
		text = text[:length] + "..."
	}
	quoted := strconv.Quote(text)
	return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(quoted[1 : len(quoted)-1])
}

func (j *judge) describePast(was *past) Was {
	upstream := excerpt(cmp.Or(was.canary, was.upstream))
	if was.by == proxy || was.by == anyone && (j.isDefault(was.upstream) || mayBeOwn(was.status)) {
		return Was{Upstream: excerpt(was.upstream), Status: was.status}
	}
	return Was{Upstream: upstream}
}

func hostnameOf(o *outcome) string {
	_, hostname := model.SplitHostName(o.Host)
	return hostname
}

func (j *judge) describe(o *outcome) Decision {
	d := Decision{Backend: o.Backend, Status: o.Status, Host: hostnameOf(o), Path: o.Path, Object: o.Source}
	if o.Unmatched && (o.Status == 0 || o.Status == http.StatusNotFound) {
		d.Path, d.Object = "", model.Source{} // nobody wrote that route
	}
	if o.Status != 0 {
		d.Why = j.why(o)
	}
	if o.Step == "closed" && o.Source.Name == "" {
		d.Object = j.closing(o).Object.Source()
	}
	return d
}

func (j *judge) why(o *outcome) string {
	closed := j.closing(o)
	switch {
	case o.Moved:
		return "with another Location"
	case closed.Closes && (o.Step == "closed" || o.Step == "noBackend"):
		return strings.TrimSuffix(closed.Detail(), ".")
	case o.Action == model.AddSlash && o.Step == "backend":
		return "adds a slash"
	case o.Status == http.StatusNotFound && (o.Step == "backend" || o.Step == "route"):
		return "no path matches"
	case o.Status == http.StatusServiceUnavailable && o.Step == "backend" && o.Own != "":
		return fmt.Sprintf("the Service or the port of %s does not exist, or is not allowed", o.Own)
	case o.Step == "access" && o.Status == http.StatusForbidden:
		return "the client's address is not allowed"
	case o.Step == "access":
		return "the request has no credentials"
	case o.Step == "script":
		return "a redirect or a snippet"
	case o.Step == "blockList":
		return "a block list of the ConfigMap"
	}
	filter, _ := model.FindFilter(o.Step)
	return filter.Name
}
