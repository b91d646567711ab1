package model

// BodyTiers are the values of client_max_body_size that a body of unknown length is held to. NGINX fixes
// that limit for each location, so a route's own limit is rounded up to the next tier. The body is
// then measured against the exact limit. A streamed one cannot be, and is held by its profile.
var BodyTiers = []int64{64 << 10, 1 << 20, 4 << 20, 16 << 20, 64 << 20, 256 << 20, 1 << 30, 4 << 30, 16 << 30, 64 << 30}
