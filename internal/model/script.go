package model

// Step is one directive of NGINX's rewrite phase. Exactly one field is set.
type Step struct {
	Set     *Assignment `json:"set,omitempty"`
	If      *If         `json:"when,omitempty"`
	Rewrite *Rewrite    `json:"rewrite,omitempty"`
	Return  *Return     `json:"answer,omitempty"`
	Break   bool        `json:"stop,omitempty"`
}

// Assignment sets a variable, named as in a Template.
type Assignment struct {
	Name  string   `json:"name"`
	Value Template `json:"value"`
}

// If runs steps when a variable passes a test: a Regex, Equals, or else being neither empty nor "0".
type If struct {
	Subject Template `json:"subject"`
	Regex   string   `json:"regex,omitempty"`
	Equals  Template `json:"equals,omitempty"`
	Not     bool     `json:"negate,omitempty"`
	Steps   []Step   `json:"steps,omitempty"`
	// Response and Quiet replace the policy's, as the last true `if` does in NGINX.
	Response *Response `json:"response,omitempty"`
	Quiet    bool      `json:"quiet,omitempty"`
}

// Rewrite changes a path that matches Regex, or without one, the route's own path.
type Rewrite struct {
	Regex string   `json:"regex,omitempty"`
	Path  Template `json:"path"`
	// Query is what follows a question mark in the replacement.
	Query     Template `json:"query,omitempty"`
	DropQuery bool     `json:"dropQuery,omitempty"`
	// Redirect is a status code; Flag is "", "last" or "break".
	Redirect int    `json:"redirect,omitempty"`
	Flag     string `json:"flag,omitempty"`
}

// Return answers the request.
type Return struct {
	Code     int      `json:"code"`
	Location Template `json:"location,omitempty"`
	Body     Template `json:"body,omitempty"`
	// Annotation has made it, if no snippet has. Source is whose, if not the policy's. Both are for diagnostics.
	Annotation string `json:"-"`
	Source     Source `json:"-"`
}

// Response edits a response's headers, in the order of its fields.
type Response struct {
	Hide []string     `json:"hide,omitempty"`
	Set  []HeaderEdit `json:"set,omitempty"`
	// Expires is a number of seconds, "epoch" or "max".
	Expires     string        `json:"expires,omitempty"`
	Add         []AddedHeader `json:"add,omitempty"`
	DefaultType string        `json:"defaultType,omitempty"`
}

// HeaderEdit replaces a header, in responses of these codes and types or in all.
// A name that ends in a star removes every header that starts so.
type HeaderEdit struct {
	Header
	Codes []int    `json:"codes,omitempty"`
	Types []string `json:"types,omitempty"`
}

// AddedHeader is one more header, on successful responses unless Always.
type AddedHeader struct {
	Header
	Always bool `json:"always,omitempty"`
}
