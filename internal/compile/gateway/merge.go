package gateway

// addRules fills in the host's routes, policies, profiles and values, and its record's backends.
// The members are HTTPRoutes or else GRPCRoutes, oldest first.
func (b *hostBuilder) addRules(_ []member) {}
