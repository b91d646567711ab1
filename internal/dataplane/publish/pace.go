package publish

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
)

const (
	reloadBurst = 10
	// MaxOldGenerations bounds the reloads whose old workers still run, and so their memory.
	MaxOldGenerations = 8
	// lookAgain is how often a reload that waits for old workers looks whether they have ended.
	lookAgain = 250 * time.Millisecond
)

// generation is the workers that one reload replaced.
type generation struct {
	// namespace is "" if the administrator caused the reload.
	namespace string
	workers   []int
}

// pace decides when NGINX may reload.
type pace struct {
	reloads *rate.Limiter
	old     []generation
}

// hasRoom reports whether a namespace has fewer old generations than there is room for more.
// The administrator may have as many as there are.
func (p *pace) hasRoom(namespace string) bool {
	held := 0
	for _, g := range p.old {
		if g.namespace == namespace && namespace != "" {
			held++
		}
	}
	return held < MaxOldGenerations-len(p.old)
}

// choose returns the first of the wanted reloads that may go ahead, or else how long to wait and why.
func (p *pace) choose(wanted []Reload, serial bool) (chosen Reload, wait time.Duration, why Wait) {
	p.old = slices.DeleteFunc(p.old, func(g generation) bool { return !nginx.AnyRuns(g.workers) })
	at := slices.IndexFunc(wanted, func(r Reload) bool { return p.hasRoom(r.namespace) })
	switch {
	case serial && len(p.old) > 0:
		return chosen, lookAgain, waitsForSerial
	case at < 0:
		return chosen, lookAgain, waitsForWorkers
	}
	chosen = wanted[at]
	if chosen.Cause == Profile || chosen.Cause == Snippet {
		if missing := 1 - p.reloads.Tokens(); missing > 0 {
			return chosen, time.Duration(missing/float64(p.reloads.Limit())*float64(time.Second)) + time.Millisecond, waitsForRate
		}
		p.reloads.Allow()
	}
	return chosen, 0, ""
}
