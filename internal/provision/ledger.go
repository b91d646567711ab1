package provision

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// ledger is the record of which Gateway has which port of NGINX. It is a ConfigMap in
// Genkan's own namespace, because a tenant could edit anything that is kept in theirs.
type ledger struct {
	ports map[int]entry
	// confirmed holds, for each pod, the latest Freed up to which its NGINX has given the ports up.
	confirmed map[string]int64
}

// owner is one Gateway, and not a later one of its name.
type owner struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"gateway"`
	UID       types.UID `json:"uid"`
}

func (o owner) key(kind store.Kind) store.Key {
	return store.Key{Kind: kind, Namespace: o.Namespace, Name: o.Name}
}

// claim is a port of a Gateway.
type claim struct {
	owner
	Port int        `json:"port"`
	Pool model.Pool `json:"pool"`
}

// entry says who has a port of NGINX, or had it last.
type entry struct {
	claim
	// Since is as in model.Listener.
	Since int64 `json:"since"`
	// Freed is a time in Unix milliseconds, or 0 while the port is held. It grows with each change, whatever the clocks say.
	Freed int64 `json:"freed,omitempty"`
}

const confirmedPrefix = "confirmed."

func parseLedger(data map[string]string) ledger {
	l := ledger{ports: map[int]entry{}, confirmed: map[string]int64{}}
	for key, text := range data {
		if pod, found := strings.CutPrefix(key, confirmedPrefix); found {
			l.confirmed[pod], _ = strconv.ParseInt(text, 10, 64) // nonsense confirms nothing
		} else if port, err := strconv.Atoi(key); err == nil {
			var e entry
			if json.Unmarshal([]byte(text), &e) != nil {
				e = entry{} // no Gateway's, so the leader frees it
			}
			l.ports[port] = e
		}
	}
	return l
}

func (l ledger) data() map[string]string {
	data := map[string]string{}
	for port, e := range l.ports {
		text, _ := json.Marshal(e) // it holds only strings and numbers
		data[strconv.Itoa(port)] = string(text)
	}
	for pod, freed := range l.confirmed {
		data[confirmedPrefix+pod] = strconv.FormatInt(freed, 10)
	}
	return data
}

func (l ledger) clone() ledger {
	return ledger{maps.Collect(maps.All(l.ports)), maps.Collect(maps.All(l.confirmed))} // never nil
}

func (l ledger) lastFreed() (last int64) {
	for _, e := range l.ports {
		last = max(last, e.Freed)
	}
	return last
}

// held returns the ports that Gateways have within the pools. Of two entries for one claim, the lower counts.
func (l ledger) held(pools model.Pools) map[claim]int {
	held := map[claim]int{}
	for port, e := range l.ports {
		if e.Freed == 0 && slices.Contains(model.AllPools, e.Pool) && pools.Has(e.Pool, port) && port < cmp.Or(held[e.claim], port+1) {
			held[e.claim] = port
		}
	}
	return held
}

// replica is every pod's copy of the ledger.
type replica struct {
	mu     sync.Mutex
	ledger ledger
	// meta is the ConfigMap's, or nil if there is none. A deleted ledger stays in force, and the leader writes it again.
	meta *metav1.ObjectMeta
}

func (r *replica) read() (ledger, *metav1.ObjectMeta) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ledger.clone(), r.meta
}

// hasLost reports whether a port of NGINX is freed or another Gateway's.
func (r *replica) hasLost(o owner, port int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, used := r.ledger.ports[port]
	return used && (e.Freed != 0 || e.owner != o)
}

// Follow keeps the store's GatewayPorts as the ledger has them, until ctx ends. The result is closed once they are there.
func (p *Provisioner) Follow(ctx context.Context) <-chan struct{} {
	byName := fields.OneTermEqualSelector("metadata.name", p.ledgerName())
	source := cache.NewListWatchFromClient(p.Client.Core, "configmaps", p.Pod.Namespace, byName)
	_, informer := inform(source, &corev1.ConfigMap{}, nil, func(object *corev1.ConfigMap, gone bool) {
		p.replica.mu.Lock()
		if p.replica.meta = nil; !gone {
			p.replica.ledger, p.replica.meta = parseLedger(object.Data), &object.ObjectMeta
			p.publish(p.replica.ledger)
		}
		p.replica.mu.Unlock()
		p.Check(ledgerKey)
	})
	listed := make(chan struct{})
	go func() {
		defer close(listed)
		if _, err := source.ListWithContext(ctx, metav1.ListOptions{}); apierrors.IsForbidden(err) {
			slog.Error("no Gateway gets an address of its own; grant list and watch on the ConfigMaps of Genkan's namespace, and restart Genkan", "err", err)
			return
		}
		go informer.RunWithContext(ctx)
		p.hasLedger.Store(cache.WaitFor(ctx, "", informer.HasSyncedChecker()))
	}()
	return listed
}

// publish changes the store in one step, so that no port ever has two Gateways there.
func (p *Provisioner) publish(l ledger) {
	all, held := map[store.Key]*store.GatewayPorts{}, l.held(p.Scope.GatewayPorts)
	for _, target := range slices.Sorted(maps.Values(held)) {
		e := l.ports[target]
		key := e.key(store.KindGatewayPorts)
		if all[key] == nil {
			all[key] = &store.GatewayPorts{Metadata: store.Metadata{Key: key, UID: e.UID}}
		}
		if all[key].UID == e.UID {
			all[key].Ports = append(all[key].Ports, store.GatewayPort{Port: e.Port, Target: target, Pool: e.Pool, Since: e.Since})
		}
	}
	var put []store.Object
	for _, ports := range all {
		put = append(put, ports)
	}
	p.Store.Apply(put, slices.DeleteFunc(p.Store.Keys(store.KindGatewayPorts), func(key store.Key) bool { return all[key] != nil }))
}

// writeLedger fails with a conflict unless the ConfigMap is still as meta describes it. The change takes effect when the watch shows it.
func (p *Provisioner) writeLedger(ctx context.Context, l ledger, meta *metav1.ObjectMeta) (err error) {
	configMaps := p.Client.ConfigMaps(p.Pod.Namespace)
	if meta == nil {
		_, err = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: p.ledgerName()}, Data: l.data()}, metav1.CreateOptions{})
	} else {
		_, err = configMaps.Update(ctx, &corev1.ConfigMap{ObjectMeta: *meta, Data: l.data()}, metav1.UpdateOptions{})
	}
	return err
}

// confirmEvery is short beside the time for which a port rests anyway.
const confirmEvery = 3 * time.Second

// Confirm tells the leader, until ctx ends, which freed ports this pod's NGINX has given up. Every replica runs it while it serves.
func (p *Provisioner) Confirm(ctx context.Context) {
	for tick := time.Tick(confirmEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		l, meta := p.replica.read()
		confirmed, behind := l.confirmed[p.Pod.Name], false
		for _, e := range l.ports {
			behind = behind || e.Freed > confirmed && !p.Compiled.Applied(e.key(store.KindGateway))
		}
		if last := l.lastFreed(); meta != nil && last > confirmed && !behind {
			l.confirmed[p.Pod.Name] = last
			timed, cancel := context.WithTimeout(ctx, requestTimeout)
			_ = p.writeLedger(timed, l, meta) // it is tried again, and a Gateway that waits for it names this pod
			cancel()
		}
	}
}
