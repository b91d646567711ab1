package model

// Names of the two hosts that no request names.
const (
	// DefaultHost serves the requests that match no other host.
	DefaultHost = "_"
	// PatternHost lists the hosts whose names are patterns.
	PatternHost = "~"
)

// Listener gives a port hosts of its own. Every other port belongs to the default listener, whose name is
// empty and which has the hosts of Ingresses. It opens no port: nginx.conf must have the port already.
type Listener struct {
	// Name has no spaces. Listeners of one name have the same hosts.
	Name   string `json:"name"`
	Port   int    `json:"port"`
	Source Source `json:"source,omitzero"`
}

// HostName returns the name under which a listener's host is stored.
func HostName(listener, hostname string) string {
	if listener == "" {
		return hostname
	}
	return listener + " " + hostname
}

// Host is everything that NGINX needs to serve one name on one listener.
type Host struct {
	// Name is the result of HostName.
	Name     string    `json:"name"`
	Routes   []Route   `json:"routes,omitempty"`
	Policies []*Policy `json:"policies,omitempty"`
	// Policy runs before a route is chosen.
	Policy *Policy `json:"policy,omitempty"`
	// TLS says that clients are expected on HTTPS, even if only the default certificate is at hand.
	TLS         bool          `json:"tls,omitempty"`
	Certificate string        `json:"certificate,omitempty"`
	Ciphers     *Ciphers      `json:"ciphers,omitempty"`
	Patterns    []HostPattern `json:"patterns,omitempty"`
	// Passthrough is the backend that gets this host's TLS connections unopened.
	Passthrough string `json:"passthrough,omitempty"`
	// Notes says, for explanations, which of the administrator's rules shaped the host.
	Notes []string `json:"notes,omitempty"`
	// Values lists those that its policies name.
	Values []*Value `json:"values,omitempty"`
	// ServerID names the host's own server block, if it has one.
	ServerID string `json:"server,omitempty"`

	// What the host needs of nginx.conf.
	Profiles  []*Profile  `json:"-"`
	Server    *Server     `json:"-"`
	Locations []*Location `json:"-"`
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
