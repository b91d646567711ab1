package model

// Delta is a change to the model. A nil value in a map is a deletion.
type Delta struct {
	Hosts        map[string]*Host
	Backends     map[string]*Backend
	Certificates map[string]*Certificate
	// Global is nil unless it may have changed.
	Global *Global
	// Unsure holds the regexes and cipher lists that NGINX should judge before they are used.
	Unsure []Subject
}

// Global is what belongs to no host.
type Global struct {
	Settings Settings
	// Profiles are worth declaring before any route needs them. The first is that of a route with no annotations.
	Profiles       []*Profile
	DHParam        string
	Streams        []Stream
	StreamSnippets []Raw
	// Pools is set while some GatewayClass gives Gateways addresses of their own.
	Pools Pools
}

// Subject is something that only NGINX can judge. The compiler takes each to be
// sound until it is told otherwise.
type Subject struct {
	Kind SubjectKind
	Text string
}

// Refusal is NGINX's reason for not taking a subject.
type Refusal struct {
	Subject Subject
	Reason  string
}

// SubjectKind is a kind of Subject.
type SubjectKind string

// The kinds of subject, with what their text is.
const (
	RegexSubject   SubjectKind = "regex"   // a pattern
	CiphersSubject SubjectKind = "ciphers" // a cipher list
	BlockSubject   SubjectKind = "block"   // the ID of a profile, a server or a stream snippet
	PortSubject    SubjectKind = "port"    // as in 53/udp
	KeySubject     SubjectKind = "key"     // a ConfigMap key
)

// PoolsPort is the text of the PortSubject that stands for all ports of the Pools.
const PoolsPort = "pools"
