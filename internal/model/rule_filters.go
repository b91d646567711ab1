package model

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// The filters in this file take their text literally: it holds no variables.

// HeaderChanges is applied in order.
type HeaderChanges []HeaderChange

// HeaderChange replaces a header, or with no value removes it.
type HeaderChange struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	// Add keeps the values that the header has.
	Add bool `json:"add,omitempty"`
}

// Describe implements Describer.
func (changes HeaderChanges) Describe() string {
	var parts []string
	for _, c := range changes {
		parts = append(parts, cmp.Or(when(c.Add, "adds "), when(c.Value == "", "removes "), "sets ")+c.Name)
	}
	return join(parts...)
}

// PathChange replaces a request's path, or its start. The rest keeps its escapes, and the query stays.
type PathChange struct {
	// To is escaped as in a URL. Where it replaces a prefix, it does not end in a slash.
	To string `json:"to"`
	// Prefix is decoded, and does not end in a slash. Without one, To replaces the whole path.
	Prefix *string `json:"prefix,omitempty"`
}

// Describe implements Describer.
func (c *PathChange) Describe() string {
	if c.Prefix == nil {
		return "the path becomes " + c.To
	}
	return fmt.Sprintf("the prefix %s becomes %s", cmp.Or(*c.Prefix, "/"), cmp.Or(c.To, "/"))
}

// Redirect answers with another URL.
type Redirect struct {
	Code   int    `json:"code"`
	Scheme string `json:"scheme"`
	// Host is the request's if empty, and Port the scheme's usual one if 0.
	Host string      `json:"host,omitempty"`
	Port int         `json:"port,omitempty"`
	Path *PathChange `json:"path,omitempty"`
}

// Describe implements Describer.
func (r *Redirect) Describe() string {
	text := fmt.Sprintf("%d to %s://%s", r.Code, r.Scheme, cmp.Or(r.Host, "HOST")) + when(r.Port != 0, fmt.Sprint(":", r.Port))
	if r.Path != nil {
		text += ", " + r.Path.Describe()
	}
	return text
}

// CrossOrigin is CORS in which a list may be a star, which stands for whatever the browser asks for.
type CrossOrigin struct {
	// Origins are a star, or in lower case and with a port. A star in a host stands for one or more labels.
	Origins     []string `json:"origins,omitempty"`
	Credentials bool     `json:"credentials,omitempty"`
	// Methods, Headers and Expose are the values of response headers.
	Methods string `json:"methods,omitempty"`
	Headers string `json:"headers,omitempty"`
	Expose  string `json:"expose,omitempty"`
	MaxAge  int    `json:"maxAge"`
}

// Describe implements Describer.
func (c *CrossOrigin) Describe() string { return "allows " + cmp.Or(firstFew(c.Origins), "no origin") }

// Callee is a backend that a filter calls.
type Callee struct {
	Backend string `json:"backend"`
	HTTP2   bool   `json:"http2,omitempty"`
	// TLS has a Verification, if it is set.
	TLS *BackendTLS `json:"tls,omitempty"`
}

// Copies are mirrors whose answers nothing waits for.
type Copies []Copy

// Copy sends a share of the requests to a second backend too.
type Copy struct {
	Callee
	// Share is above 0, and at most 1.
	Share float64 `json:"share"`
}

// Describe implements Describer.
func (copies Copies) Describe() string {
	var parts []string
	for _, c := range copies {
		parts = append(parts, fmt.Sprintf("copies %.4g%% of requests to %s", 100*c.Share, c.Backend))
	}
	return join(parts...)
}

// Deadline bounds a whole exchange, where Upstream's timeouts bound its pauses. Times are in milliseconds, and 0 is no bound.
type Deadline struct {
	// Request counts from the request's first byte, and Attempt from each call of the backend.
	Request int64 `json:"request,omitempty"`
	Attempt int64 `json:"attempt,omitempty"`
}

// Describe implements Describer.
func (d *Deadline) Describe() string {
	return join(when(d.Request > 0, milliseconds(d.Request)+" for the request"), when(d.Attempt > 0, milliseconds(d.Attempt)+" for each attempt"))
}

// MaxBackoffs is how often one request can wait to be retried. Each wait takes one of NGINX's ten internal redirects.
const MaxBackoffs = 7

// Retry repeats the attempts that the profile takes for failed, and those that pass their deadline.
type Retry struct {
	// Times does not count the first attempt. Backoff is in milliseconds, and needs a profile with Backoff.
	Times   int   `json:"times"`
	Backoff int64 `json:"backoff,omitempty"`
}

// Describe implements Describer.
func (r *Retry) Describe() string {
	return fmt.Sprintf("up to %d times", r.Times) + when(r.Backoff > 0, ", each after "+milliseconds(r.Backoff))
}

// ForwardAuth sends a request's head to a backend first, and goes on only if that answers 200. The client gets any other answer.
type ForwardAuth struct {
	Callee
	// Prefix goes before the request's path.
	Prefix string `json:"prefix,omitempty"`
	// Send lists the request's headers that the service gets, and Pass those of its answer that go on; without a list, all do. Both are in lower case.
	Send []string `json:"send"`
	Pass []string `json:"pass,omitempty"`
}

// Describe implements Describer.
func (a *ForwardAuth) Describe() string {
	return "would ask " + a.Backend + ", with the headers " + strings.Join(a.Send, " ")
}

func milliseconds(count int64) string { return (time.Duration(count) * time.Millisecond).String() }
