package publish

import (
	"cmp"
	"fmt"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
)

// DryRun plans, and finds what NGINX refuses, as a Publisher does at its start, but runs no NGINX. It is for `genkan check`.
type DryRun struct{ publisher *Publisher }

// NewDryRun returns a dry run with the built-in template.
func NewDryRun(offline *nginx.NGINX, geoIP2 []nginx.GeoIP2Database) *DryRun {
	builtin, _ := nginx.ParseTemplate("", "")
	p := New(offline, nil, builtin, Options{})
	p.SetGeoIP2(geoIP2)
	return &DryRun{p}
}

// Absorb notes what the compiler changed.
func (r *DryRun) Absorb(delta *model.Delta, config *settings.Config) {
	r.publisher.Absorb(delta, config)
}

// Plan returns all that nginx.conf would hold.
func (r *DryRun) Plan() *nginx.Plan { return r.publisher.plan() }

// IsCommon reports whether every nginx.conf has a profile, so that a fault in it is the ConfigMap's.
func (r *DryRun) IsCommon(profile *model.Profile) bool { return r.publisher.common[profile.ID] }

// Refusals returns the parts of the plan that a test refuses with an *nginx.Refusal. Any other error of the test ends the search.
func (r *DryRun) Refusals(test func(*nginx.Plan) error) (map[model.Subject]string, error) {
	a := &attempt{plan: r.Plan(), global: r.publisher.global}
	s := &bisection{test: test, reasons: map[model.Subject]string{}}
	refusal := s.refuses(a.plan)
	if refusal == nil {
		return nil, nil
	}
	bare := a.barePlan()
	if s.refuses(bare) == nil {
		a.findBadParts(s, bare, a.plan)
	} else if s.refuses(withConfig(bare, settings.Defaults())) == nil {
		findBadKeys(s, bare, settings.Defaults())
	}
	if s.failure != nil || len(s.reasons) == 0 {
		return nil, cmp.Or(s.failure, fmt.Errorf("NGINX refuses the configuration as a whole: %s", refusal.Reason))
	}
	return s.reasons, nil
}
