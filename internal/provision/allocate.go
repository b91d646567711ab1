package provision

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/genkan-ingress/genkan/internal/model"
)

// restTime is how long a freed port stays unused, while kube-proxy and load balancers forget it.
const restTime = time.Minute

// allocation is one decision about who gets which port. It does no I/O.
type allocation struct {
	ledger
	pools model.Pools
	now   time.Time
	// wanted holds all claims, those of the oldest Gateway first.
	wanted []claim
	// targeted holds, for a port of NGINX, the ports of Gateways that Services now lead there. Their pool is not known.
	targeted map[int][]claim
	// pods names the replicas that get connections.
	pods []string

	// refused holds why a claim has no port.
	refused map[claim]string
}

// run changes the ledger.
func (a *allocation) run() {
	a.refused = map[claim]string{}
	held, freed := a.held(a.pools), max(a.now.UnixMilli(), a.lastFreed()+1)
	for _, confirmed := range a.confirmed {
		freed = max(freed, confirmed+1)
	}
	entitled := a.share(held)
	keep := map[int]bool{}
	for _, c := range entitled {
		keep[held[c]] = true
	}
	for port, e := range a.ports {
		switch {
		case e.Freed == 0 && !keep[port]:
			e.Freed = freed
			a.ports[port] = e
		case e.Freed != 0 && (port < a.pools.First || port > a.pools.Last) && a.whyResting(port) == "":
			delete(a.ports, port) // it is of an earlier --gateway-ports
		}
	}
	spare, whyNone := map[portRange][]int{}, map[portRange]string{}
	for _, c := range entitled {
		if held[c] != 0 {
			continue
		}
		pool := a.rangeOf(c)
		if _, listed := spare[pool]; !listed {
			spare[pool], whyNone[pool] = a.spare(pool)
		}
		if ports := spare[pool]; len(ports) == 0 {
			a.refused[c] = fmt.Sprintf("Port %d waits for a port of NGINX that another listener had: %s.", c.Port, whyNone[pool])
		} else {
			// Half the rest lies between the last connection for the old listener and the first for this one, so clocks may differ by that much.
			a.ports[ports[0]], spare[pool] = entry{claim: c, Since: a.now.Add(-restTime / 2).Unix()}, ports[1:]
		}
	}
}

// portRange is the part of a pool that a claim may have a port of.
type portRange struct{ first, last int }

func (a *allocation) rangeOf(c claim) portRange {
	first, last := a.pools.RangeFor(c.Pool, c.Port)
	return portRange{first, last}
}

// rebuild fills an empty ledger from the Services. A port that several of them lead to goes to none, as one of them has been edited.
func (a *allocation) rebuild() {
	for port, claims := range a.targeted {
		at := slices.IndexFunc(model.AllPools, func(pool model.Pool) bool { return a.pools.Has(pool, port) })
		if at < 0 {
			continue
		}
		e := entry{claim: claim{owner: claims[0].owner}} // with no pool it is not held, and is freed
		if len(claims) == 1 {
			e.Port, e.Pool = claims[0].Port, model.AllPools[at]
		}
		a.ports[port] = e
	}
}

// share returns the claims that the pools have room for, the most urgent first. Namespaces
// take turns, so that in a full pool the newest ports of the largest user give way.
func (a *allocation) share(held map[claim]int) (entitled []claim) {
	waits := func(c claim) int { return 1 - min(held[c], 1) }
	claims := slices.Clone(a.wanted)
	slices.SortStableFunc(claims, func(x, y claim) int { return waits(x) - waits(y) })
	type user struct {
		namespace string
		pool      portRange
	}
	turns, turn := map[user]int{}, map[claim]int{}
	for _, c := range claims {
		turn[c] = turns[user{c.Namespace, a.rangeOf(c)}]
		turns[user{c.Namespace, a.rangeOf(c)}]++
	}
	slices.SortStableFunc(claims, func(x, y claim) int { return turn[x] - turn[y] })
	taken := map[portRange]int{}
	for _, c := range claims {
		pool := a.rangeOf(c)
		size := pool.last - pool.first + 1
		taken[pool]++
		if taken[pool] <= size {
			entitled = append(entitled, c)
		} else {
			a.refused[c] = fmt.Sprintf("Port %d gets no port of NGINX: all %d for %s are taken, and this namespace has its share. Remove listeners, or ask for wider --gateway-ports.",
				c.Port, size, c.Pool)
		}
	}
	return entitled
}

// spare lists the ports of a pool that may be given out, the one that has rested longest first, and says why the next may not.
func (a *allocation) spare(pool portRange) (ports []int, whyNoMore string) {
	resting := map[int]string{}
	for port := pool.first; port <= pool.last; port++ {
		if e, used := a.ports[port]; !used {
			ports = append(ports, port)
		} else if e.Freed == 0 {
			continue
		} else if why := a.whyResting(port); why != "" {
			resting[port] = why
		} else {
			ports = append(ports, port)
		}
	}
	byRest := func(x, y int) int { return cmp.Or(cmp.Compare(a.ports[x].Freed, a.ports[y].Freed), x-y) }
	slices.SortFunc(ports, byRest)
	if len(resting) > 0 {
		whyNoMore = resting[slices.MinFunc(slices.Collect(maps.Keys(resting)), byRest)]
	}
	return ports, whyNoMore
}

// whyResting says why a freed port could still reach its last Gateway or that Gateway's clients, or returns "".
func (a *allocation) whyResting(port int) string {
	e := a.ports[port]
	if a.now.Sub(time.UnixMilli(e.Freed)) < restTime {
		return "it rests for a minute"
	}
	if slices.ContainsFunc(a.targeted[port], func(c claim) bool { return c.owner == e.owner }) {
		return "that listener's Service still leads there"
	}
	for _, pod := range a.pods {
		if a.confirmed[pod] < e.Freed {
			return "Genkan's pod " + pod + " has not given it up yet"
		}
	}
	return ""
}
