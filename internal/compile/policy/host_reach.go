package policy

// ReachesHost reports whether the object has anything that a Host applies, or that other objects on it may inherit.
func (r *Result) ReachesHost() bool {
	return r.hostWide != nothingHostWide || r.ClientAuth != nil || r.BackendTLS != nil || r.HasServerSnippet()
}
