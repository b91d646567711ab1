package model

// Names of the two hosts that no request names.
const (
	// DefaultHost serves the requests that match no other host.
	DefaultHost = "_"
	// PatternHost lists the hosts whose names are patterns.
	PatternHost = "~"
)

// Host is everything that NGINX needs to serve one name on one listener.
type Host struct {
	// Name is the result of HostName. A wildcard stands for one label, but on a named listener for one or more.
	Name     string    `json:"name"`
	Routes   []Route   `json:"routes,omitempty"`
	Policies []*Policy `json:"policies,omitempty"`
	// Policy runs before a route is chosen.
	Policy *Policy `json:"policy,omitempty"`
	// Scope is set on every host of a named listener, and is equal among those of one Gateway listener.
	// A request gets 421 if the SNI of its connection leads to another scope than its Host does.
	Scope string `json:"scope,omitempty"`
	// AnySNI does without that 421. A client certificate counts only for the host that asked for it all the same.
	AnySNI bool `json:"anySNI,omitempty"`
	// OneLabel makes a wildcard on a named listener stand for one label only.
	OneLabel bool `json:"oneLabel,omitempty"`
	// FallsThrough passes a request that matches no route to the next less specific host of the same scope.
	FallsThrough bool `json:"fallsThrough,omitempty"`
	// Guarded says that Policy has checks of this host's own, so that no request may fall through to it.
	Guarded bool `json:"guarded,omitempty"`
	// Vacant says that no route object is attached. On a shared listener, its requests go to the hosts of Ingresses.
	Vacant bool `json:"vacant,omitempty"`
	// Stream is set for a host that takes connections and not requests. A TCP or UDP listener has only its DefaultHost.
	Stream *StreamRoute `json:"stream,omitempty"`
	// Certificates replaces Certificate for an SNI, by DNS name or by a wildcard of one label.
	Certificates map[string]string `json:"certificates,omitempty"`
	// TLS says that clients are expected on HTTPS, even if only the default certificate is at hand.
	TLS         bool          `json:"tls,omitempty"`
	Certificate string        `json:"certificate,omitempty"`
	Ciphers     *Ciphers      `json:"ciphers,omitempty"`
	Patterns    []HostPattern `json:"patterns,omitempty"`
	// Passthrough is the backend that gets this host's TLS connections unopened.
	Passthrough string `json:"passthrough,omitempty"`
	// Notes says, for explanations, which of the administrator's rules shaped the host.
	Notes []string `json:"notes,omitempty"`
	// Listener is for explanations too. It is set on every host of a named listener.
	Listener *GatewayListener `json:"listener,omitempty"`
	// Values lists those that its policies name.
	Values []*Value `json:"values,omitempty"`
	// ServerID names the host's own server block, if it has one.
	ServerID string `json:"server,omitempty"`

	// What the host needs of nginx.conf.
	Profiles  []*Profile  `json:"-"`
	Server    *Server     `json:"-"`
	Locations []*Location `json:"-"`
}

// GatewayListener names a listener as its author does. Gateway and ListenerSet are NAMESPACE/NAME.
type GatewayListener struct {
	Gateway     string `json:"gateway"`
	ListenerSet string `json:"listenerSet,omitempty"`
	Name        string `json:"name"`
	Protocol    string `json:"protocol"`
	Port        int    `json:"port"`
}

// StreamRoute shares connections among backends. It closes those that fall to a backend with no name, and all if there is no backend.
type StreamRoute struct {
	Source   Source            `json:"source,omitzero"`
	Backends []WeightedBackend `json:"backends,omitempty"`
	// Terminate ends TLS at NGINX, with the host's certificate.
	Terminate bool `json:"terminate,omitempty"`
	// TLS holds the backends, by name, to which terminated connections are encrypted again.
	TLS map[string]*StreamTLS `json:"tls,omitempty"`
}

// StreamTLS is BackendTLS for a stream. Only the proxy reads it, so NGINX gets no more than its digest.
type StreamTLS struct {
	ID      string       `json:"id"`
	Verify  Verification `json:"-"`
	KeyPair KeyPair      `json:"-"`
}

// HostPattern sends names that match Regex to the host of that name.
type HostPattern struct {
	Regex string `json:"regex"`
	Host  string `json:"host"`
	// Namespace is whose time the regex takes.
	Namespace string `json:"namespace"`
}

// Ciphers replaces the TLS 1.2 cipher list for one host.
type Ciphers struct {
	List         string `json:"list,omitempty"`
	PreferServer *bool  `json:"preferServer,omitempty"`
}
