package publish

import (
	"cmp"
	"fmt"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
)

// Rehearsal plans and blames as a Publisher does at its start, but runs no NGINX. It is for `genkan check`.
type Rehearsal struct{ publisher *Publisher }

// NewRehearsal returns a rehearsal with the built-in template.
func NewRehearsal(offline *nginx.NGINX, geoIP2 []nginx.GeoIP2Database) *Rehearsal {
	builtin, _ := nginx.ParseTemplate("", "")
	p := New(offline, nil, builtin, Options{Settle: func(*model.Settings) {}})
	p.SetGeoIP2(geoIP2)
	return &Rehearsal{p}
}

// Absorb notes what the compiler changed.
func (r *Rehearsal) Absorb(delta *model.Delta, config *settings.Config) {
	r.publisher.Absorb(delta, config)
}

// Plan returns all that nginx.conf would hold.
func (r *Rehearsal) Plan() *nginx.Plan { return r.publisher.plan() }

// IsCommon reports whether every nginx.conf has a profile, so that a fault in it is the ConfigMap's.
func (r *Rehearsal) IsCommon(profile *model.Profile) bool { return r.publisher.common[profile.ID] }

// Refusals returns the parts of the plan that a test refuses with an *nginx.Refusal. Any other error of the test ends the search.
func (r *Rehearsal) Refusals(test func(*nginx.Plan) error) (map[model.Subject]string, error) {
	a := &attempt{plan: r.Plan(), global: r.publisher.global}
	s := &sieve{test: test, reasons: map[model.Subject]string{}}
	refusal := s.refuses(a.plan)
	if refusal == nil {
		return nil, nil
	}
	bare := a.barePlan()
	if s.refuses(bare) == nil {
		a.blameParts(s, bare, a.plan)
	} else if s.refuses(withConfig(bare, settings.Defaults())) == nil {
		blameKeys(s, bare, settings.Defaults())
	}
	if s.failure != nil || len(s.reasons) == 0 {
		return nil, cmp.Or(s.failure, fmt.Errorf("NGINX refuses the configuration as a whole: %s", refusal.Reason))
	}
	return s.reasons, nil
}
