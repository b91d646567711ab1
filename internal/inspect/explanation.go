package inspect

// Explanation is what NGINX would do with a request. Either Answer or Upstream is set, unless it closes the connection.
// If weights decide, it follows the way that most requests take, and Shares has the others.
type Explanation struct {
	// Host is the host that matches, perhaps a wildcard, or "_" for the default one.
	Host string `json:"host"`
	// StoredHost is its name for RoutesOf.
	StoredHost string `json:"-"`
	// Listener is nil for a host of Ingresses.
	Listener *Listener `json:"listener,omitempty"`
	// Notes says which of the administrator's rules shaped the host.
	Notes []string `json:"notes,omitempty"`
	// Certificate is empty over HTTP, and for the default certificate.
	Certificate string `json:"certificate,omitempty"`
	// TLS is set whenever NGINX itself answers the handshake.
	TLS *TLS `json:"tls,omitempty"`
	// Route is nil if no path matches, or if the request ends before one is chosen. After a rewrite that routes it again, it is the last.
	Route *Match `json:"route,omitempty"`
	// Unmatched is set if no path matches.
	Unmatched *Unmatched `json:"unmatched,omitempty"`
	// Lost holds the other paths that match, and Near those that almost do.
	Lost     []Match  `json:"lost,omitempty"`
	Near     []Match  `json:"near,omitempty"`
	Steps    []Step   `json:"steps,omitempty"`
	Canaries []Canary `json:"canaries,omitempty"`
	// Shares lists where requests like this one go, if the route has several backends or a canary.
	Shares   []Share   `json:"shares,omitempty"`
	Answer   *Answer   `json:"answer,omitempty"`
	Upstream *Upstream `json:"upstream,omitempty"`
	Causes   []Cause   `json:"causes,omitempty"`
	// Follow is set if the Request asks for it, and the answer is a redirect.
	Follow *Redirects `json:"follow,omitempty"`
}

// Unmatched says what serves a request that matches no path.
type Unmatched struct {
	// Ingress is the one whose annotations apply all the same, if any.
	Ingress string `json:"ingress,omitempty"`
	// Backend is that of --default-backend-service, if there is one.
	Backend string `json:"backend,omitempty"`
}

// Match is a path that matches. Its fields are those of a Route.
type Match struct {
	Ingress string `json:"ingress,omitempty"`
	Path    string `json:"path"`
	Match   string `json:"match"`
	Backend string `json:"backend,omitempty"`
	Action  Action `json:"action,omitempty"`
	// Origin is spec.defaultBackend or from-to-www-redirect, if that and no path has made the route.
	Origin string `json:"origin,omitempty"`
	// Why says why it lost, or how it misses.
	Why string `json:"why,omitempty"`
	Rule
}

// Owner names the match's object with its kind, or is empty.
func (m Match) Owner() string { return owner(m.Ingress, m.Rule) }

// Outcome is the result of a Step.
type Outcome string

// The outcomes.
const (
	Passed   Outcome = "passed"
	Rewrote  Outcome = "rewrote"
	Rerouted Outcome = "rerouted" // it changed the path, which was then routed again
	Answered Outcome = "answered"
	Skipped  Outcome = "skipped"  // it would count or call something, or only real traffic can run it
	Response Outcome = "response" // it acts on the response
)

// Step is one filter that the request passes.
type Step struct {
	Filter  string  `json:"filter"`
	Outcome Outcome `json:"outcome"`
	// Detail says in words what the filter is set to do.
	Detail string `json:"detail,omitempty"`
	// URI is the path and query after a rewrite.
	URI string `json:"uri,omitempty"`
}

// Canary may take the request. Its Share is the weight that it asks for. It is Chosen if it gets every request like this one.
type Canary struct {
	// Ingress is the NAMESPACE/NAME of an Ingress or, if Kind is set, of a route whose backends are canaries.
	Ingress       string   `json:"ingress"`
	Kind          string   `json:"kind,omitempty"`
	Backend       string   `json:"backend"`
	Endpoints     []string `json:"endpoints,omitempty"`
	Header        string   `json:"header,omitempty"`
	HeaderValue   string   `json:"headerValue,omitempty"`
	HeaderPattern string   `json:"headerPattern,omitempty"`
	Cookie        string   `json:"cookie,omitempty"`
	Share         float64  `json:"share,omitempty"`
	Chosen        bool     `json:"chosen,omitempty"`
	// Idle says that it gets nothing, as it has no endpoints.
	Idle bool `json:"idle,omitempty"`
}

// Answer is a response that NGINX makes itself. Its Status is 0 if a raw snippet decides that.
type Answer struct {
	Status   int    `json:"status"`
	Location string `json:"location,omitempty"`
	Body     string `json:"body,omitempty"`
}

// Upstream is where the request goes.
type Upstream struct {
	Backend string `json:"backend"`
	// Endpoints is empty if manifests do not list the pods.
	Endpoints []string `json:"endpoints,omitempty"`
	// External is the name that the endpoints are the addresses of.
	External string `json:"external,omitempty"`
	// Scheme is the backend's protocol. With "passthrough" it gets the TLS connection still encrypted,
	// and with "tcp" or "udp" the client's plain bytes. The rest is then empty.
	Scheme    string `json:"scheme"`
	Host      string `json:"host,omitempty"`
	URI       string `json:"uri,omitempty"`
	Balancing string `json:"balancing,omitempty"`
}
