package inspect

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
)

// Share is a backend's part of a route's requests or connections.
type Share struct {
	// Backend is empty if the reference is invalid.
	Backend string  `json:"backend,omitempty"`
	Share   float64 `json:"share"`
	// Canary is the Ingress that has the backend, if that is a canary.
	Canary string `json:"canary,omitempty"`
	// Answer is what NGINX answers in the backend's place, as when that has no endpoint.
	Answer *Answer `json:"answer,omitempty"`
}

// precision is finer than any weight, and coarser than the errors of adding weights up.
const precision = 1e12

// way is one of the things that may happen to a request.
type way struct {
	Share
	report *report
}

// weigh has NGINX explain the request once for each range of rolls, as each backend may have filters of its own.
// It returns the report of the way that most requests take, with the shares of all.
func (c *Client) weigh(ctx context.Context, first *report, port int) (*report, error) {
	var ways []way
	from := 0.0
	for _, to := range append(first.Cuts, 1) {
		if to = min(to, 1); (to-from)*precision < 1 {
			continue
		}
		raw, err := c.run(ctx, first.request, port, fmt.Sprint(" roll=", (from+to)/2))
		if err != nil {
			return nil, err
		}
		ways, from = addWay(ways, raw, to-from), to
	}
	for i := range ways {
		ways[i].Share.Share = math.Round(ways[i].Share.Share*precision) / precision
	}
	usual := slices.MaxFunc(ways, compareWays).report
	usual.Others, usual.Shares = first.Others, sharesAmong(ways, first)
	for i, canary := range usual.Canaries {
		usual.Canaries[i].Chosen = canary.Chosen && len(ways) == 1
	}
	if len(ways) > 1 && usual.Shares != nil {
		usual.Notes = append([]string{"the route has several backends, and this is the way to the one that gets the most"}, usual.Notes...)
	}
	return usual, nil
}

// compareWays prefers, of equal shares, one that reaches a backend, and then one that is no canary's.
func compareWays(a, b way) int {
	chosen := func(w way) int { return slices.IndexFunc(w.report.Canaries, func(c Canary) bool { return c.Chosen }) }
	return cmp.Or(cmp.Compare(a.Share.Share, b.Share.Share), b.report.status()-a.report.status(), chosen(b)-chosen(a))
}

// status is 0 unless NGINX answers by itself.
func (raw *report) status() int { return cmp.Or(raw.Answer, &Answer{}).Status }

func addWay(ways []way, raw *report, part float64) []way {
	share := Share{Backend: cmp.Or(raw.Chosen, cmp.Or(raw.Route, &rankedMatch{}).Backend), Share: part, Answer: raw.Answer}
	for i, known := range ways {
		if known.Backend == share.Backend && *cmp.Or(known.Answer, &Answer{}) == *cmp.Or(share.Answer, &Answer{}) {
			ways[i].Share.Share += part
			return ways
		}
	}
	return append(ways, way{share, raw})
}

// sharesAmong also lists the backends that get nothing. Beside a canary it lists none if no request gets as far as one.
func sharesAmong(ways []way, first *report) (shares []Share) {
	if first.Canaries != nil && !slices.ContainsFunc(ways, func(w way) bool { return w.Answer == nil || w.report.lacksBackend() }) {
		return nil
	}
	for _, w := range ways {
		shares = append(shares, w.Share)
	}
	for _, backend := range first.Backends {
		if !slices.ContainsFunc(shares, func(s Share) bool { return s.Backend == backend.Name }) {
			shares = append(shares, Share{Backend: backend.Name})
		}
	}
	if first.Canaries == nil {
		return shares
	}
	for i, share := range shares {
		if at := slices.IndexFunc(first.Canaries, func(c Canary) bool { return c.Backend == share.Backend }); at >= 0 {
			shares[i].Canary = first.Canaries[at].Ingress
		}
	}
	slices.SortStableFunc(shares, func(a, b Share) int { return min(1, len(a.Canary)) - min(1, len(b.Canary)) })
	return shares
}

func (raw *report) lacksBackend() bool {
	for _, step := range raw.Steps {
		if step.Filter == "backend" && step.Outcome == Answered {
			return true
		}
	}
	return false
}
