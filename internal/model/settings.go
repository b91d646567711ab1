package model

// Settings is what applies to every host without a reload.
type Settings struct {
	// Listeners lists those on the ports of the Pools, by port.
	Listeners []Listener `json:"listeners,omitempty"`
	// Streams is the Global's, for listings. The data plane sets it.
	Streams []Stream `json:"streams,omitempty"`
	// Shared says that SharedHTTP and SharedHTTPS may have hosts.
	Shared bool `json:"shared,omitempty"`
	// HTTP3 is for explanations, and nil without --enable-http3. What NGINX serves depends on nginx.conf.
	HTTP3 *HTTP3 `json:"http3,omitempty"`

	HSTS           string     `json:"hsts,omitempty"`
	DefaultBackend string     `json:"defaultBackend,omitempty"`
	RedirectCode   int        `json:"redirectCode"`
	Forwarded      *Forwarded `json:"forwarded,omitempty"`
	// ForwardedBehindHop replaces Forwarded for HTTPS on the TLSPool. The data plane sets it.
	ForwardedBehindHop  *Forwarded `json:"forwardedBehindHop,omitempty"`
	BlockAddresses      []string   `json:"blockAddresses,omitempty"`
	BlockAgents         []Pattern  `json:"blockAgents,omitempty"`
	BlockReferers       []Pattern  `json:"blockReferers,omitempty"`
	RequestHeaders      []Header   `json:"requestHeaders,omitempty"`
	ResponseHeaders     []Header   `json:"responseHeaders,omitempty"`
	StatusClients       []string   `json:"statusClients,omitempty"`
	LimitKey            Template   `json:"limitKey,omitempty"`
	LimitRequestCode    int        `json:"limitRequestCode"`
	LimitConnectionCode int        `json:"limitConnectionCode"`
	RejectHandshake     bool       `json:"rejectHandshake,omitempty"`
	Draining            bool       `json:"draining,omitempty"`
}

// HTTP3 says what has come of --enable-http3.
type HTTP3 struct {
	// Obstacle is why it is neither served nor advertised, or empty if it is both.
	Obstacle string `json:"obstacle,omitempty"`
}

// Forwarded says whose forwarding headers to believe.
type Forwarded struct {
	Trusted []string `json:"trusted,omitempty"`
	// Origin trusts the headers that name the scheme, host and port.
	Origin bool `json:"origin,omitempty"`
	// ClientHeader is set when Lua must find the client's address, because NGINX
	// spends its one real-IP step on the PROXY protocol.
	ClientHeader string `json:"clientHeader,omitempty"`
	// ChainHeader is set when backends get the whole chain of addresses.
	ChainHeader string `json:"chainHeader,omitempty"`
}

// Pattern matches a header: by Regex, or else as Text in any case.
type Pattern struct {
	Text  string `json:"text,omitempty"`
	Regex string `json:"regex,omitempty"`
}
