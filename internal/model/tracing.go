package model

// Tracing makes a span of each request, and passes its context on.
type Tracing struct {
	// Name is the span's; without one, it is the method and the route's path.
	Name Template `json:"name,omitempty"`
	// Continue makes the span a child of the one that the client names.
	Continue bool `json:"continue,omitempty"`
	// Ratio is the share of traces to record, unless FollowParent leaves that to the client's span.
	Ratio        float64 `json:"ratio"`
	FollowParent bool    `json:"followParent,omitempty"`
	// Export says that there is a collector to send spans to.
	Export bool `json:"export,omitempty"`
}
