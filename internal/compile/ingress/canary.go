package ingress

import (
	"cmp"
	"math"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Canaries. lua/genkan/filters/backend.lua chooses between a route's own backend and theirs.
var (
	isCanary          = annotation.Bool("canary", annotation.Low, "Make this Ingress a canary, which takes some requests from the Ingress with the same host and path. That Ingress's annotations still apply.").Protects().NotOnRoutes("give one rule several backendRefs with weights, or match on a header")
	canaryHeader      = annotation.New("canary-by-header", "header", annotation.Medium, value.ParseToken, "A request header that selects the canary: the value always sends the request to the canary, and never keeps it away.")
	canaryHeaderValue = annotation.Text("canary-by-header-value", annotation.Medium, "Send a request to the canary if the header named by canary-by-header has this value. always and never then have no special meaning.")
	canaryPattern     = annotation.Text("canary-by-header-pattern", annotation.Medium, "Send a request to the canary if the header named by canary-by-header matches this regex. Ignored if canary-by-header-value is set.")
	canaryCookie      = annotation.New("canary-by-cookie", "name", annotation.Medium, value.ParseToken, "A cookie that selects the canary: the value always sends the request to the canary, and never keeps it away. canary-by-header is checked first.")
	canaryWeight      = annotation.Int("canary-weight", annotation.Low, 0, math.MaxInt32, "The canary's share, out of canary-weight-total, of the requests that no header or cookie decides.")
	canaryTotal       = annotation.Int("canary-weight-total", annotation.Low, 0, math.MaxInt32, "The total that canary-weight is a share of; at least 100.").Default("100")
	canaryOrder       = annotation.Int(annotation.OwnPrefix+"canary-order", annotation.Low, 1, math.MaxInt16, "Let this canary share a route with other canaries. Canaries are checked from the lowest number up.")
)

type canaryRule struct {
	model.Canary
	legacy bool
	// order is 0 for a canary that expects to be the only one.
	order int
}

func readCanary(in *reader) {
	if !isCanary.Get(in.Reader) {
		return
	}
	rule := &canaryRule{legacy: !policy.CanaryKeepsSessions(in.Reader), order: canaryOrder.Get(in.Reader)}
	rule.Source, rule.Cookie = in.out.Source(), canaryCookie.Get(in.Reader)
	rule.Share = min(1, float64(canaryWeight.Get(in.Reader))/float64(max(100, canaryTotal.Get(in.Reader))))
	if rule.Header = canaryHeader.Get(in.Reader); rule.Header != "" {
		if rule.HeaderValue = canaryHeaderValue.Get(in.Reader); rule.HeaderValue == "" {
			rule.HeaderPattern = canaryPattern.Get(in.Reader)
		}
	}
	if rule.HeaderPattern != "" {
		if err := in.view.CheckRegex(rule.HeaderPattern); err != nil {
			in.Report(canaryPattern.Name, diagnostic.Error, diagnostic.BadValue, "%s is not a regex: %v. No request with that header reaches the canary.", value.Quote(rule.HeaderPattern), err)
			rule.HeaderPattern, rule.BrokenPattern = "", true
		}
	}
	in.out.canary = rule
}

// addCanaries hangs each canary on the route of its host and path.
func (b *hostBuilder) addCanaries(entries []*entry) {
	if len(b.canaries) == 0 {
		return
	}
	byPath := map[pathID]*entry{}
	for _, e := range entries {
		if !e.unmatched {
			byPath[pathID{e.text, e.exact}] = e
		}
	}
	canaries := slices.Clone(b.canaries)
	slices.SortStableFunc(canaries, func(x, y *ingress) int { return cmp.Compare(x.canary.order, y.canary.order) })
	for _, ing := range slices.DeleteFunc(canaries, func(ing *ingress) bool { return ing.Closed() || b.closedHere[ing] != 0 }) {
		var paths []path
		if ing.isCatchAll() {
			paths = append(paths, *ing.defaultBackend)
		}
		for _, r := range ing.rules {
			if r.host == b.ruleHost {
				paths = append(paths, r.paths...)
			}
		}
		for _, p := range paths {
			if e := byPath[pathID{p.text, p.exact}]; e != nil {
				b.addCanary(e, ing, p)
				continue
			}
			b.report(ing, p.field(), diagnostic.Warning, diagnostic.NoEffect,
				"is a canary of nothing: no other Ingress serves the path %s on %s with this pathType. It gets no requests.", value.Quote(p.text), b.label())
		}
	}
}

func (b *hostBuilder) addCanary(e *entry, ing *ingress, p path) {
	rule := ing.canary
	switch {
	case p.backend == e.backend:
		b.report(ing, p.field(), diagnostic.Warning, diagnostic.NoEffect, "has the same backend as Ingress %s, whose canary it is; name another Service.", e.ingress.Path())
		return
	case slices.ContainsFunc(e.canaries, func(c model.Canary) bool { return c.Source == rule.Source }):
		return
	case rule.order == 0 && len(e.canaries) > 0:
		b.report(ing, p.field(), diagnostic.Warning, diagnostic.NoEffect,
			"the path %s on %s already has the canary %s; set %s to have several. It gets no requests.", value.Quote(p.text), b.label(), e.canaries[0].Source.Path(), canaryOrder.Name)
		return
	}
	canary := rule.Canary
	canary.Backend = b.use(p.backend)
	if own := e.ingress.Policy.Balancing; own != nil && own.Sticky != nil && !rule.legacy {
		balancing := *cmp.Or(canary.Balancing, &model.Balancing{})
		balancing.Sticky, canary.Balancing = own.Sticky, &balancing
	}
	if left := shareLeft(e.canaries); canary.Share > left+roundingError {
		b.report(ing, canaryWeight.Name, diagnostic.Warning, diagnostic.NoEffect,
			"asks for %.4g%% of the path %s on %s, but the canaries before it leave %.4g%%; lower a weight.", 100*canary.Share, value.Quote(p.text), b.label(), 100*left)
	}
	e.canaries = append(e.canaries, canary)
}

// roundingError is less than the least share that a weight can express.
const roundingError = 1e-12

func shareLeft(canaries []model.Canary) float64 {
	left := 1.0
	for _, canary := range canaries {
		left -= canary.Share
	}
	return max(0, left)
}
