package gateway

import (
	"cmp"
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
)

// taken holds the listeners of one Gateway that have their places.
type taken struct {
	// byPort has one listener for each protocol on a port.
	byPort  map[string]map[gatewayv1.ProtocolType]*listener
	byPlace map[place]*listener
}

func newTaken() taken {
	return taken{map[string]map[gatewayv1.ProtocolType]*listener{}, map[place]*listener{}}
}

func (t taken) add(l *listener) {
	if t.byPort[l.place.port] == nil {
		t.byPort[l.place.port] = map[gatewayv1.ProtocolType]*listener{}
	}
	t.byPort[l.place.port][l.protocol], t.byPlace[l.place] = l, l
}

// conflict returns why a listener cannot be told apart from one of these, or nil. The
// message names no other object, which the listener's owner may not be allowed to see.
func (t taken) conflict(l *listener) *problem {
	same := t.byPlace[l.place]
	if same != nil && same.protocol == l.protocol {
		return newProblem(gatewayv1.ListenerReasonHostnameConflict, l.field,
			"another listener of the Gateway has %s on port %d; use another hostname or port. This one gets no traffic.", compile.HostLabel(l.place.hostname), l.port)
	}
	for _, other := range t.byPort[l.place.port] {
		if other == same || other.protocol != l.protocol && (!other.hasTLS() || !l.hasTLS()) {
			same = other
		}
	}
	if same != nil {
		return newProblem(gatewayv1.ListenerReasonProtocolConflict, l.field,
			"another listener of the Gateway has port %d with a protocol that cannot be told from %s; use another port. This one gets no traffic.", l.port, l.protocol)
	}
	return nil
}

// admit returns copies of one object's listeners, with their conflicts, and takes the places of the others.
// An earlier object keeps its places. Listeners of one object that conflict all lose.
func (t taken) admit(declared []*listener) []*listener {
	listeners := make([]*listener, len(declared))
	for i, l := range declared {
		listeners[i] = new(*l)
		if l.place.port != "" {
			listeners[i].conflict = t.conflict(l)
		}
	}
	var rivals []*listener
	for _, l := range listeners {
		if l.place.port != "" && l.conflict == nil {
			rivals = append(rivals, l)
		}
	}
	for range 2 { // from each end, so that the first of a pair loses too
		seen := newTaken()
		for _, l := range rivals {
			l.conflict = cmp.Or(l.conflict, seen.conflict(l))
			seen.add(l)
		}
		slices.Reverse(rivals)
	}
	for _, l := range listeners {
		if l.conflict != nil {
			l.place.port = ""
		} else if l.place.port != "" {
			t.add(l)
		}
	}
	return listeners
}

// markOverlaps finds the HTTPS listeners between which a browser may reuse a connection.
func (t taken) markOverlaps() {
	for at, l := range t.byPlace {
		for hostname := range covering(at.hostname) {
			if other := t.byPlace[place{at.port, hostname}]; other != nil && other != l && l.hasTLS() && l.isHTTP() && other.isHTTP() {
				l.overlaps, other.overlaps = true, true
			}
		}
	}
}
