package compile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// MaxProfiles bounds the profiles that annotations add to the common ones. Raw snippets do not count.
const MaxProfiles = 256

var errNoRoom = fmt.Errorf("%d other combinations of buffer, retry, error page and backend TLS settings are in use, which is the limit; use values that are already in use", MaxProfiles)

// Profile returns a profile with its ID. One that is not common needs NGINX's consent, and room in its owner's share.
// It is taken to have both until that is known; if not, the unit is compiled again and gets the error.
func (v *View) Profile(profile model.Profile, owner *store.Annotated) (*model.Profile, error) {
	named := profile.WithID()
	if common := v.c.common[named.ID]; common != nil {
		return common, nil
	}
	if err := v.Refusal(model.BlockSubject, named.ID); err != nil {
		return named, fmt.Errorf("NGINX refuses it: %w", err)
	}
	// Only the administrator can allow a raw snippet, and a profile with no owner is the ConfigMap's.
	if named.Snippet != "" || owner.Name == "" {
		return named, nil
	}
	v.Depend(roomKey(named.ID))
	v.asks = append(v.asks, profileAsk{named.ID, owner})
	if v.c.quota(v.unit.Kind).refused[named.ID] {
		return named, errNoRoom
	}
	return named, nil
}

type profileAsk struct {
	id    string
	owner *store.Annotated
}

// profileQuota shares out MaxProfiles. Each kind of unit has its own: hosts derive profiles
// from those of Ingresses, so what is refused to an Ingress changes what its hosts ask for.
type profileQuota struct {
	// asks is by unit, and askers counts them by profile.
	asks    map[store.Key][]profileAsk
	askers  map[string]int
	refused map[string]bool
	changed bool
}

func (c *Compiler) quota(kind store.Kind) *profileQuota {
	if c.quotas[kind] == nil {
		c.quotas[kind] = &profileQuota{asks: map[store.Key][]profileAsk{}, askers: map[string]int{}}
	}
	return c.quotas[kind]
}

func roomKey(id string) store.Key { return store.Key{Kind: kindRoom, Name: id} }

// record replaces what a unit asks for.
func (q *profileQuota) record(unit store.Key, asks []profileAsk) {
	q.changed = q.changed || len(asks)+len(q.asks[unit]) > 0
	for _, ask := range asks {
		q.askers[ask.id]++
	}
	for _, ask := range q.asks[unit] {
		if q.askers[ask.id]--; q.askers[ask.id] == 0 {
			delete(q.askers, ask.id)
		}
	}
	q.asks[unit] = asks
	if asks == nil {
		delete(q.asks, unit)
	}
}

// rebalance decides anew which profiles fit, and returns the units for which that has changed.
func (q *profileQuota) rebalance(x *index) dirtySet {
	if !q.changed || len(q.askers) <= MaxProfiles && len(q.refused) == 0 {
		return nil
	}
	old, affected := q.refused, dirtySet{}
	q.refused, q.changed = q.excess(), false
	for id := range q.askers {
		if old[id] != q.refused[id] {
			affected.addReaders(x, roomKey(id))
		}
	}
	return affected
}

func (q *profileQuota) excess() map[string]bool {
	var all []profileAsk
	for _, asks := range q.asks {
		all = append(all, asks...)
	}
	slices.SortFunc(all, func(a, b profileAsk) int { return cmp.Or(ByAge(a.owner, b.owner), cmp.Compare(a.id, b.id)) })
	counted := map[[2]string]bool{}
	all = InFairOrder(all, func(ask profileAsk) (string, int) {
		if pair := [2]string{ask.owner.Namespace, ask.id}; !counted[pair] {
			counted[pair] = true
			return ask.owner.Namespace, 1
		}
		return ask.owner.Namespace, 0
	})
	admitted, refused := map[string]bool{}, map[string]bool{}
	for _, ask := range all {
		if admitted[ask.id] || len(admitted) < MaxProfiles {
			admitted[ask.id] = true
		} else {
			refused[ask.id] = true
		}
	}
	return refused
}
