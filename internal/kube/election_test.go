package kube

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const ttl = 30 * time.Second

// leaseServer stands in for the API server, which cannot follow a clock that skips minutes.
type leaseServer struct {
	mu      sync.Mutex
	lease   *coordinationv1.Lease
	version int
	leaders atomic.Int32
}

// candidate is one pod's connection to the server.
type candidate struct {
	coordinationclient.LeaseInterface
	server        *leaseServer
	leads, cutOff atomic.Bool
	stop          context.CancelFunc
}

func (c *candidate) Leases(string) coordinationclient.LeaseInterface { return c }

func (c *candidate) Get(ctx context.Context, _ string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	return c.call(ctx, nil)
}

func (c *candidate) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return c.call(ctx, lease)
}

func (c *candidate) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return c.call(ctx, lease)
}

func (c *candidate) call(ctx context.Context, write *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	if c.cutOff.Load() {
		select {
		case <-ctx.Done():
		case <-time.After(ttl):
		}
		return nil, errors.New("no answer")
	}
	s, resource := c.server, coordinationv1.Resource("leases")
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.lease == nil && (write == nil || write.ResourceVersion != ""):
		return nil, apierrors.NewNotFound(resource, "leader")
	case write == nil:
	case s.lease != nil && write.ResourceVersion != s.lease.ResourceVersion:
		return nil, apierrors.NewConflict(resource, "leader", errors.New("it has changed"))
	default:
		s.version++
		s.lease = write.DeepCopy()
		s.lease.ResourceVersion = strconv.Itoa(s.version)
	}
	return s.lease.DeepCopy(), nil
}

// stand starts a candidate with the elector of "genkan" or of "client-go".
func (s *leaseServer) stand(t *testing.T, elector, name string) *candidate {
	c := &candidate{server: s}
	ctx, stop := context.WithCancel(t.Context())
	c.stop = stop
	lead := func(term context.Context) {
		if s.leaders.Add(1) > 1 {
			t.Errorf("%s leads beside another", name)
		}
		c.leads.Store(true)
		<-term.Done()
		c.leads.Store(false)
		s.leaders.Add(-1)
	}
	if elector == "genkan" {
		go (&Election{Leases: c, Name: "leader", Candidate: name, TTL: ttl}).Run(ctx, lead)
		return c
	}
	go func() {
		for ctx.Err() == nil {
			leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
				Lock:          &resourcelock.LeaseLock{LeaseMeta: metav1.ObjectMeta{Name: "leader"}, Client: c, LockConfig: resourcelock.ResourceLockConfig{Identity: name}},
				LeaseDuration: ttl, RenewDeadline: ttl / 4, RetryPeriod: 2 * time.Second, ReleaseOnCancel: true,
				Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: lead, OnStoppedLeading: func() {}},
			})
		}
	}()
	return c
}

func TestOneLeadsBesideEitherElector(t *testing.T) {
	for _, pair := range [][2]string{{"genkan", "genkan"}, {"genkan", "client-go"}, {"client-go", "genkan"}} {
		t.Run(pair[0]+" before "+pair[1], func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &leaseServer{}
				first := server.stand(t, pair[0], "first")
				synctest.Wait()
				second := server.stand(t, pair[1], "second")
				want := func(after time.Duration, leader *candidate, why string) {
					t.Helper()
					<-time.After(after)
					synctest.Wait()
					if first.leads.Load() != (leader == first) || second.leads.Load() != (leader == second) {
						t.Fatalf("%s: the first leads: %v; the second: %v", why, first.leads.Load(), second.leads.Load())
					}
				}
				want(0, first, "at the start")
				want(10*ttl, first, "while the Lease is renewed")

				first.cutOff.Store(true)
				want(ttl*2/3, nil, "before a silent leader's Lease runs out")
				want(ttl*2/3, second, "after it has run out")
				first.cutOff.Store(false)
				want(3*ttl, second, "once the old leader is back")

				second.stop()
				want(5*time.Second, first, "after the leader has stopped")

				server.mu.Lock()
				defer server.mu.Unlock()
				if transitions := *server.lease.Spec.LeaseTransitions; transitions != 2 {
					t.Errorf("the Lease counts %d transitions, want 2", transitions)
				}
			})
		})
	}
}

func TestLeaderOutlastsTheDeletionOfItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		only := server.stand(t, "genkan", "only")
		synctest.Wait()
		server.mu.Lock()
		server.lease = nil
		server.mu.Unlock()
		<-time.After(ttl)
		lease, err := only.Get(t.Context(), "leader", metav1.GetOptions{})
		if err != nil || *lease.Spec.HolderIdentity != "only" || !only.leads.Load() {
			t.Errorf("the Lease is %v, %v; the candidate leads: %v", lease, err, only.leads.Load())
		}
	})
}
