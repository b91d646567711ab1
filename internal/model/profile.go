package model

import (
	"encoding/json"
	"fmt"
)

// Protocol is the NGINX module that speaks to a backend.
type Protocol string

// The protocols. Relay carries a call to an auth service through a raw snippet.
const (
	HTTP  Protocol = "proxy"
	GRPC  Protocol = "grpc"
	FCGI  Protocol = "fastcgi"
	Relay Protocol = "relay"
)

// Profile holds the directives that cannot vary by request. Routes with equal
// profiles share one named location. Apart from Snippet, every field is a number,
// a word from a fixed list, a digest or a FastCGI parameter's name.
type Profile struct {
	// ID is the digest of the other fields; WithID sets it.
	ID       string   `json:"-"`
	Protocol Protocol `json:",omitempty"`
	// MaxBody binds a body that is passed on as it arrives; 0 is no limit.
	MaxBody    int64 `json:",omitempty"`
	StreamBody bool  `json:",omitempty"`
	BodyBuffer int64 `json:",omitempty"`
	Buffer     int64 `json:",omitempty"`
	// LargeBuffer says that nobody has chosen Buffer, so LargeBufferSize takes its place, except for upgrades.
	LargeBuffer bool `json:",omitempty"`
	// Buffers is 0 unless responses are buffered.
	Buffers     int   `json:",omitempty"`
	BusyBuffers int64 `json:",omitempty"`
	MaxTempFile int64 `json:",omitempty"`
	HTTP10      bool  `json:",omitempty"`
	// RetryOn lists conditions of proxy_next_upstream; RetryFor is in milliseconds.
	RetryOn  string `json:",omitempty"`
	RetryFor int64  `json:",omitempty"`
	// Backoff lets a request come back to the location, to wait there before it is retried.
	Backoff bool `json:",omitempty"`
	// Catch lists the status codes that get an error page; Intercept catches the backend's too.
	Catch     []int `json:",omitempty"`
	Intercept bool  `json:",omitempty"`
	// SignIn says that Catch holds 401 for the sake of auth-signin, which comes before any raw error_page.
	SignIn       bool        `json:",omitempty"`
	Mirror       bool        `json:",omitempty"`
	MirrorNoBody bool        `json:",omitempty"`
	Params       []string    `json:",omitempty"`
	TLS          *ProfileTLS `json:",omitempty"`
	WAF          *WAF        `json:",omitempty"`
	// Snippet is raw configuration that the administrator has allowed.
	Snippet string `json:",omitempty"`
	// BeforeSnippet holds fixed directives that run before Snippet, even when a filter answers and Snippet is skipped.
	BeforeSnippet string `json:",omitempty"`
}

// LargeBufferSize lets a download pass in few system calls. A response takes memory only for the part that it fills.
const LargeBufferSize = 256 << 10

// ForUpgrades returns the profile that takes this one's WebSockets, or nil if it takes them itself. An upgraded
// connection has a buffer for each direction, and keeps for life the pages that its largest messages have filled.
func (p *Profile) ForUpgrades() *Profile {
	if !p.LargeBuffer {
		return nil
	}
	small := *p
	small.LargeBuffer = false
	return small.WithID()
}

// LeavesErrorsToLua reports whether Lua can catch any list of statuses in the profile's location. It
// cannot catch those that a raw snippet or the WAF makes, and a backoff has its own use for error_page.
func (p *Profile) LeavesErrorsToLua() bool {
	return p.Catch == nil && p.Snippet == "" && p.WAF == nil && !p.Backoff
}

// ProfileTLS is the part of a backend's TLS that NGINX fixes when it loads.
type ProfileTLS struct {
	// CA is re-encoded PEM, written to a file that is named by its digest. Without it, nothing is verified.
	CA        string
	Depth     int
	NoSNI     bool
	Protocols string
	// Ciphers is built from a fixed list of OpenSSL's words.
	Ciphers string
}

// WAF is a rule set of ModSecurity.
type WAF struct {
	// Text is written to a file that is named by its digest. A tenant has a say in it only through a raw snippet.
	Text string
	// Core adds the OWASP Core Rule Set.
	Core bool
}

// WithID returns the profile with its ID.
func (p Profile) WithID() *Profile {
	text, _ := json.Marshal(p) // plain fields cannot fail
	p.ID = Digest(string(text))
	return &p
}

// Server is a server block for one host, which only raw snippets cause.
type Server struct {
	ID string
	// Host is a valid DNS name, perhaps with a leading wildcard.
	Host    string
	Snippet string
	// RulesInLua says that the routes' policies hold the snippet's allow and deny, which a route's own may replace.
	RulesInLua bool
	// Source is the object whose snippet makes the block necessary.
	Source Source `json:"-"`
}

// Location is a route's own location, in its host's server block. A raw snippet needs one where
// the named location of its profile will not do: to nest locations, or to read the path's captures.
type Location struct {
	ID, Host string
	// Matches holds the arguments of each `location` directive. A prefix takes two, as /a and /a/.
	Matches [][]string
	Profile *Profile
	Source  Source
}

// NestedID names the location at this index among those that are nested in another.
func NestedID(outer string, index int) string { return fmt.Sprint(outer, ".", index) }

// Raw is configuration text that only `nginx -t` can judge.
type Raw struct {
	ID     string
	Text   string
	Source Source `json:"-"`
}
