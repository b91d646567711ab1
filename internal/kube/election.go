package kube

import (
	"context"
	"errors"
	"log/slog"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
)

// Election is one candidate's part in choosing a leader. It uses the Lease as client-go
// does, so the other candidates may be pods of ingress-nginx.
type Election struct {
	Leases Resource[*coordinationv1.Lease, *coordinationv1.LeaseList]
	// Name is that of the Lease.
	Name, Candidate string
	// TTL is how long the others wait for a silent leader. The leader itself steps down after half of it.
	TTL time.Duration

	// seen is the Lease as it was last read or written. changed is when it took
	// that form by this machine's clock, so that clocks need not agree.
	seen    *coordinationv1.Lease
	changed time.Time
}

var errHeld = errors.New("another candidate holds the Lease")

// Run stands for election until ctx ends. It calls lead for each term, with a context that ends with the term.
func (e *Election) Run(ctx context.Context, lead func(context.Context)) {
	for ctx.Err() == nil {
		if began := time.Now(); e.try(ctx, began.Add(e.TTL/2)) == nil {
			term, end := context.WithCancel(ctx)
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				lead(term)
			}()
			e.renew(ctx, began)
			end()
			<-ended
			e.release(context.WithoutCancel(ctx))
		}
		pause(ctx, wait.Jitter(e.period(), 1))
	}
}

func (e *Election) period() time.Duration { return min(e.TTL/4, 2*time.Second) }

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// renew keeps the Lease until ctx ends, another candidate has it, or it has gone unwritten for too long.
func (e *Election) renew(ctx context.Context, renewed time.Time) {
	for {
		deadline := renewed.Add(e.TTL / 2)
		pause(ctx, min(e.period(), time.Until(deadline)))
		began := time.Now()
		if ctx.Err() != nil || !began.Before(deadline) {
			return
		}
		if err := e.try(ctx, deadline); err == nil {
			renewed = began
		} else if errors.Is(err, errHeld) {
			return
		}
	}
}

// try takes or renews the Lease, and logs any failure other than a lost race.
func (e *Election) try(ctx context.Context, deadline time.Time) error {
	attempt, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if e.holder() == e.Candidate && e.claim(attempt) == nil { // the API server refuses an outdated copy
		return nil
	}
	err := e.read(attempt)
	if err == nil {
		err = e.claim(attempt)
	}
	lostRace := errors.Is(err, errHeld) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
	if err != nil && !lostRace && ctx.Err() == nil {
		slog.Error("cannot take or renew the leader's Lease; trying again", "lease", e.Name, "err", err)
	}
	return err
}

func (e *Election) holder() string {
	if e.seen == nil {
		return ""
	}
	return ptr.Deref(e.seen.Spec.HolderIdentity, "")
}

func (e *Election) read(ctx context.Context) error {
	lease, err := e.Leases.Get(ctx, e.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		e.seen = nil
		return nil
	} else if err != nil {
		return err
	}
	before := e.holder()
	renewed := e.seen == nil || !e.seen.Spec.RenewTime.Equal(lease.Spec.RenewTime)
	e.seen = lease
	if renewed || e.holder() != before {
		e.changed = time.Now()
	}
	return nil
}

// claim writes this candidate into the Lease, unless that is another's and has not run out.
func (e *Election) claim(ctx context.Context) (err error) {
	lease, now := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: e.Name}}, metav1.NowMicro()
	if e.seen != nil {
		lease = e.seen.DeepCopy()
	}
	spec := &lease.Spec
	if holder := e.holder(); holder != e.Candidate {
		if holder != "" && time.Since(e.changed) < time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0))*time.Second {
			return errHeld
		}
		spec.AcquireTime, spec.LeaseTransitions = &now, new(ptr.Deref(spec.LeaseTransitions, -1)+1)
	}
	spec.HolderIdentity, spec.RenewTime, spec.LeaseDurationSeconds = new(e.Candidate), &now, new(int32(e.TTL/time.Second))
	if e.seen == nil {
		lease, err = e.Leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		lease, err = e.Leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err == nil {
		e.seen, e.changed = lease, time.Now()
	}
	return err
}

// release lets the next leader start without waiting for the Lease to run out.
func (e *Election) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, e.TTL/2)
	defer cancel()
	for {
		err := e.read(ctx)
		if err == nil && e.holder() == e.Candidate {
			lease := e.seen.DeepCopy()
			lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new(""), new(int32(1))
			_, err = e.Leases.Update(ctx, lease, metav1.UpdateOptions{})
		}
		if apierrors.IsConflict(err) { // a renewal that was cut short may yet have arrived
			continue
		} else if err != nil {
			slog.Error("cannot give up the leader's Lease, so the next leader waits for it to run out", "lease", e.Name, "err", err)
		}
		return
	}
}
