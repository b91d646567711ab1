package model

// Policy is what happens to a request on its way through. Each optional field is
// the configuration of the Lua filter of the same name, and a filter whose field
// is absent costs nothing. Filter explains the tags.
type Policy struct {
	Source  Source `json:"source,omitzero"`
	Profile string `json:"profile,omitempty"`
	// FromIngress is the name of the Ingress that a route replaces, and under which it counts its clients.
	FromIngress string `json:"fromIngress,omitempty"`
	// Firewalled says that the profile has a WAF.
	Firewalled bool `json:"firewalled,omitempty" filter:"waf"`
	// Raw says that the profile holds a raw snippet.
	Raw bool `json:"raw,omitempty" filter:"raw-snippet"`

	Tracing    *Tracing    `json:"tracing,omitempty" filter:"tracing"`
	ClientAuth *ClientAuth `json:"clientAuth,omitempty" filter:"client-certificate"`
	// Closed is the status that a broken route answers.
	Closed        int            `json:"closed,omitempty" filter:"closed,unlisted" describe:"the Ingress is broken; its Events and genkan check say why"`
	MaxBody       int64          `json:"maxBody,omitempty" filter:"body-size,unlisted"`
	CORS          *CORS          `json:"cors,omitempty" filter:"cors"`
	CrossOrigin   *CrossOrigin   `json:"crossOrigin,omitempty" filter:"cors"`
	Script        []Step         `json:"script,omitempty" filter:"rewrite"`
	InputHeaders  []Header       `json:"inputHeaders,omitempty" filter:"input-headers"`
	HTTPSRedirect *HTTPSRedirect `json:"httpsRedirect,omitempty" filter:"https-redirect"`
	SignIns       SignIns        `json:"signIns,omitempty" filter:"sign-in" describe:"the callback of the host's sign-in, or the path to sign out; where it leads depends on the provider"`
	Limits        *Limits        `json:"limits,omitempty" filter:"rate-limit"`
	SharedLimit   *SharedLimit   `json:"sharedLimit,omitempty" filter:"shared-rate-limit"`
	Access        *Access        `json:"access,omitempty" filter:"access"`
	ForwardAuth   *ForwardAuth   `json:"forwardAuth,omitempty" filter:"external-auth"`
	Redirect      *Redirect      `json:"redirect,omitempty" filter:"redirect"`
	// NoBackend is the status that a client gets who has passed the checks, if there is no valid backend to go on to.
	NoBackend       int           `json:"noBackend,omitempty" filter:"no-backend" describe:"the rule has no valid backend for this request; the route's status says why"`
	Request         *Request      `json:"request,omitempty" filter:"request"`
	RequestChanges  HeaderChanges `json:"requestChanges,omitempty" filter:"request-headers"`
	PathChange      *PathChange   `json:"pathChange,omitempty" filter:"url-rewrite"`
	Copies          Copies        `json:"copies,omitempty" filter:"mirror"`
	Deadline        *Deadline     `json:"deadline,omitempty" filter:"timeouts"`
	Retry           *Retry        `json:"retry,omitempty" filter:"retry"`
	BackendTLS      *BackendTLS   `json:"backendTLS,omitempty" filter:"backend-tls"`
	FastCGI         *FastCGI      `json:"fastCGI,omitempty" filter:"fastcgi"`
	Mirror          *Mirror       `json:"mirror,omitempty" filter:"mirror"`
	Bandwidth       *Bandwidth    `json:"bandwidth,omitempty" filter:"bandwidth"`
	Rewrites        *Rewrites     `json:"rewrites,omitempty" filter:"response-rewrite"`
	Response        *Response     `json:"response,omitempty" filter:"response-headers"`
	CustomHeaders   []Header      `json:"customHeaders,omitempty" filter:"custom-headers"`
	ResponseChanges HeaderChanges `json:"responseChanges,omitempty" filter:"response-headers"`
	Errors          *Errors       `json:"errors,omitempty" filter:"error-pages"`
	Quiet           bool          `json:"quiet,omitempty" filter:"no-access-log,unlisted"`
	// GlobalErrors gives Lua's own refusals the ConfigMap's error pages, where the profile catches none.
	GlobalErrors bool `json:"globalErrors,omitempty"`

	// WAFName is the request's name in ModSecurity's logs.
	WAFName   Template   `json:"wafName,omitempty" filter:"-"`
	Upstream  Upstream   `json:"upstream,omitzero"`
	Balancing *Balancing `json:"balancing,omitempty" filter:"balancing"`
	// Fallback is the backend to use while the route's own has no endpoints.
	Fallback          string `json:"fallback,omitempty"`
	RelativeRedirects bool   `json:"relativeRedirects,omitempty"`
	PortInRedirects   bool   `json:"portInRedirects,omitempty"`
	LogRewrites       bool   `json:"logRewrites,omitempty"`
}

// Disconnect is the value of a policy's Closed that ends the client's connection with no answer.
const Disconnect = 444

// Upstream is how a backend is spoken to. Times are in milliseconds.
type Upstream struct {
	// Scheme is http if empty; "auto" follows the client's.
	Scheme  string `json:"scheme,omitempty"`
	Connect int64  `json:"connect,omitempty"`
	Send    int64  `json:"send,omitempty"`
	Read    int64  `json:"read,omitempty"`
	// Tries is the most attempts; 0 means one for every endpoint.
	Tries int `json:"tries,omitempty"`
	// Bounded says that the profile limits the body, so Lua need not read it ahead to measure it.
	Bounded bool `json:"bounded,omitempty"`
	// Streamed says that the body may go to the backend as it arrives, and so cannot be sent again.
	Streamed bool `json:"streamed,omitempty"`
}

// ClientAuth asks for client certificates.
type ClientAuth struct {
	// ID changes with everything that a TLS session's verdict rests on.
	ID        string            `json:"id"`
	Authority Shared[Authority] `json:"authority"`
	// Revokes says that the authority has a revocation list.
	Revokes bool `json:"revokes,omitempty"`
	// Mode is a value of ssl_verify_client, or "any", which asks for a certificate and admits every client.
	Mode      string   `json:"mode"`
	Depth     int      `json:"depth"`
	Subject   string   `json:"subject,omitempty"`
	ErrorPage Template `json:"errorPage,omitempty"`
	Forward   bool     `json:"forward,omitempty"`
	// Abort ends the connection of a client that fails, where it would otherwise get 400.
	Abort bool `json:"abort,omitempty"`
}

// Authority is what client certificates are verified by, in PEM.
type Authority struct {
	CA  string `json:"ca"`
	CRL string `json:"crl,omitempty"`
}

// CORS answers preflights and marks responses.
type CORS struct {
	AnyOrigin bool `json:"anyOrigin,omitempty"`
	// Origins are lower case; a star stands for one label.
	Origins []string `json:"origins,omitempty"`
	Headers []Header `json:"headers"`
}

// HTTPSRedirect sends plain requests to HTTPS.
type HTTPSRedirect struct {
	KeepSlash bool `json:"keepSlash,omitempty"`
}

// Limits bounds each client on one replica.
type Limits struct {
	Connections int    `json:"connections,omitempty"`
	Rates       []Rate `json:"rates,omitempty"`
	Exempt      Ranges `json:"exempt,omitzero"`
}

// Rate admits a request every Interval seconds, and Burst more at once.
type Rate struct {
	Interval float64 `json:"interval"`
	Burst    int     `json:"burst"`
}

// SharedLimit bounds each client across replicas.
type SharedLimit struct {
	Limit int `json:"limit"`
	// Window, and the Timeout of the store, are in milliseconds.
	Window     int64    `json:"window"`
	Timeout    int64    `json:"timeout"`
	Key        Template `json:"key"`
	Exempt     Ranges   `json:"exempt,omitzero"`
	Code       int      `json:"code"`
	FailClosed bool     `json:"failClosed,omitempty"`
}

// Access decides who may pass: everyone whom all checks admit, or with Any, whom one does.
type Access struct {
	Any      bool              `json:"any,omitempty"`
	Rules    []AddressRule     `json:"rules,omitempty"`
	Basic    *BasicAuth        `json:"basic,omitempty"`
	Identity Shared[*Identity] `json:"identity,omitzero"`
	External *ExternalAuth     `json:"external,omitempty"`
	// ClaimHeaders names the headers of Identity. The client's own go even where that check is left out.
	ClaimHeaders []string `json:"claimHeaders,omitempty"`
}

// AddressRule admits or refuses ranges. The first rule that matches decides.
type AddressRule struct {
	Allow  bool   `json:"allow,omitempty"`
	Ranges Ranges `json:"ranges"`
}

// Ranges is a list of address ranges in CIDR notation.
type Ranges = Shared[[]string]

// Users holds each user's password hash.
type Users = Shared[map[string]Confidential]

// Everyone is the range list that holds every address.
var Everyone = []string{"0.0.0.0/0", "::/0"}

// BasicAuth checks passwords.
type BasicAuth struct {
	Realm Template `json:"realm,omitempty"`
	Users Users    `json:"users,omitzero"`
}

// Target is a URL that NGINX itself calls.
type Target struct {
	URL Template `json:"url"`
	// Trusted lets the URL lead to loopback and link-local addresses.
	Trusted bool `json:"trusted,omitempty"`
}

// ExternalAuth asks a service about each request.
type ExternalAuth struct {
	Target
	Method  string   `json:"method"`
	Headers []Header `json:"headers,omitempty"`
	// Script runs first, and may answer in the service's place.
	Script []Step `json:"script,omitempty"`
	// Relay is the profile that the call passes through, if it has a raw snippet or TLS settings.
	Relay string `json:"relay,omitempty"`
	// TLS is the identity under which the relay calls an HTTPS service.
	TLS *BackendTLS `json:"tls,omitempty"`
	// Pass lists the headers of the service's answer that go to the backend.
	Pass []string `json:"pass,omitempty"`
	// Keep sets variables from the service's answer.
	Keep            []Assignment `json:"keep,omitempty"`
	SignIn          Template     `json:"signIn,omitempty"`
	AlwaysSetCookie bool         `json:"alwaysSetCookie,omitempty"`
	// RefusalBytes is how much of the service's own refusal the client may get.
	RefusalBytes int64          `json:"refusalBytes,omitempty"`
	Cache        *AuthCache     `json:"cache,omitempty"`
	KeepAlive    *AuthKeepAlive `json:"keepAlive,omitempty"`
}

// AuthCache remembers answers.
type AuthCache struct {
	// ID changes with the question that is asked.
	ID  string   `json:"id"`
	Key Template `json:"key"`
	// Seconds is by status code, or "any".
	Seconds map[string]float64 `json:"seconds"`
}

// AuthKeepAlive reuses connections to the auth service.
type AuthKeepAlive struct {
	Connections int   `json:"connections"`
	Requests    int   `json:"requests"`
	Idle        int64 `json:"idle"`
}

// Request changes the request that the backend gets.
type Request struct {
	Host       Template `json:"host,omitempty"`
	Connection string   `json:"connection,omitempty"`
	Headers    []Header `json:"headers,omitempty"`
}

// BackendTLS is the identity under which TLS connections to a backend are opened.
type BackendTLS struct {
	// ID keeps connections of different identities in different pools.
	ID      string          `json:"id"`
	Name    Template        `json:"name,omitempty"`
	KeyPair Shared[KeyPair] `json:"keyPair,omitzero"`
	// Verify has the proxy open the connections in place of NGINX, whose scheme is then one without TLS.
	Verify Shared[Verification] `json:"verify,omitzero"`
}

// Verifies reports whether there is a Verification.
func (t *BackendTLS) Verifies() bool {
	return t != nil && (t.Verify.Value != nil || t.Verify.Content.Hostname != "")
}

// Verification is what a backend's certificate must be like.
type Verification struct {
	// Policy is the NAMESPACE/NAME of the BackendTLSPolicy.
	Policy string `json:"policy"`
	// CA is PEM. SystemCA takes the machine's in its place.
	CA       string `json:"ca,omitempty"`
	SystemCA bool   `json:"systemCA,omitempty"`
	// Hostname is sent as SNI. The certificate needs one of DNSNames and URIs, or Hostname if there are none.
	Hostname string   `json:"hostname"`
	DNSNames []string `json:"dnsNames,omitempty"`
	URIs     []string `json:"uris,omitempty"`
}

// KeyPair is a client certificate, in PEM.
type KeyPair struct {
	Chain string       `json:"chain"`
	Key   Confidential `json:"key"`
}

// FastCGI holds the values of the parameters that the profile names.
type FastCGI struct {
	Index  string     `json:"index,omitempty"`
	Params []Template `json:"params,omitempty"`
}

// Mirror copies requests to a second target.
type Mirror struct {
	Target
	Host Template `json:"host,omitempty"`
	// AddQuery appends the request's query, and AddPath its path too.
	AddQuery bool `json:"addQuery,omitempty"`
	AddPath  bool `json:"addPath,omitempty"`
	NoBody   bool `json:"noBody,omitempty"`
}

// Bandwidth slows each response to Rate bytes a second, After its first bytes.
type Bandwidth struct {
	Rate  int64 `json:"rate"`
	After int64 `json:"after,omitempty"`
}

// Rewrites corrects what a backend says about its own address.
type Rewrites struct {
	Location     *Replacement `json:"location,omitempty"`
	CookieDomain *Replacement `json:"cookieDomain,omitempty"`
	CookiePath   *Replacement `json:"cookiePath,omitempty"`
}

// Replacement swaps From, or a match of Regex, for To.
type Replacement struct {
	From  Template `json:"from,omitempty"`
	Regex string   `json:"regex,omitempty"`
	To    Template `json:"to"`
}

// Errors has a backend write the error pages.
type Errors struct {
	Codes   []int  `json:"codes"`
	Backend string `json:"backend,omitempty"`
	// InLua says that the profile catches none of the codes, so that a new list needs no new profile.
	InLua bool `json:"inLua,omitempty"`
	// Intercepted lists, under InLua, the statuses for which the backend's own response is replaced.
	Intercepted []int `json:"intercepted,omitempty"`
}

// Balancing chooses among a backend's endpoints; without it, round robin does.
type Balancing struct {
	Algorithm string   `json:"algorithm,omitempty"`
	HashBy    Template `json:"hashBy,omitempty"`
	Subset    int      `json:"subset,omitempty"`
	Sticky    *Sticky  `json:"sticky,omitempty"`
	Eject     *Eject   `json:"eject,omitempty"`
}

// Sticky keeps a client on one endpoint with a cookie.
type Sticky struct {
	Name       string `json:"name"`
	Persistent bool   `json:"persistent,omitempty"`
	Path       string `json:"path,omitempty"`
	Domain     string `json:"domain,omitempty"`
	SameSite   string `json:"sameSite,omitempty"`
	// SpareOldBrowsers leaves SameSite=None out for browsers that mishandle it.
	SpareOldBrowsers bool   `json:"spareOldBrowsers,omitempty"`
	Secure           bool   `json:"secure,omitempty"`
	MaxAge           *int64 `json:"maxAge,omitempty"`
	Expires          *int64 `json:"expires,omitempty"`
	ChangeOnFailure  bool   `json:"changeOnFailure,omitempty"`
	// Drain keeps sessions on a terminating endpoint while it serves.
	Drain bool `json:"drain,omitempty"`
	// Own says that the session belongs to the route, whatever affinity its backend has.
	Own bool `json:"own,omitempty"`
	// InHeader carries the session in the header Name, and not in a cookie.
	InHeader bool `json:"inHeader,omitempty"`
	// Lifetime is the number of seconds after which a session is no longer honoured.
	Lifetime int64 `json:"lifetime,omitempty"`
}

// Eject rests an endpoint for Seconds after so many Failures in a row.
type Eject struct {
	Failures int     `json:"failures"`
	Seconds  float64 `json:"seconds"`
}
