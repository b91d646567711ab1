package status

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Run stands for election and writes while it leads, until ctx ends. onLead hears when that changes.
func (w *Writer) Run(ctx context.Context, served Served, onLead func(leading bool)) {
	if w.gateways != nil {
		go w.gateways.Provisioner.Confirm(ctx)
	}
	var term sync.Mutex // the elector does not wait for one term to end before the next starts
	lead := func(ctx context.Context) {
		term.Lock()
		defer term.Unlock()
		onLead(true)
		defer onLead(false)
		var running sync.WaitGroup
		defer running.Wait()
		if w.gateways != nil {
			running.Go(func() { w.gateways.Provisioner.Lead(ctx) })
		}
		if w.options.UpdateStatus {
			w.lead(ctx, served)
		}
		<-ctx.Done()
	}
	if w.options.DisableLeaderElection {
		lead(ctx)
	}
	for ttl := w.options.ElectionTTL; ctx.Err() == nil; { // a lost Lease is stood for again
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta:  metav1.ObjectMeta{Namespace: w.pod.Namespace, Name: w.options.ElectionID},
				Client:     w.client.Coordination,
				LockConfig: resourcelock.ResourceLockConfig{Identity: w.pod.Name},
			},
			LeaseDuration: ttl, RenewDeadline: ttl / 2, RetryPeriod: min(ttl/4, 2*time.Second), ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: lead, OnStoppedLeading: func() {}},
		})
	}
	term.Lock() // wait for the last term to end
	defer term.Unlock()
}

// ClearIfLast takes the addresses out of the Ingresses, if the flags ask for that and no other replica stays.
func (w *Writer) ClearIfLast(ctx context.Context, served Served) {
	if !w.options.UpdateStatus || !w.options.UpdateStatusOnShutdown {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	replicas, err := w.replicas(ctx)
	if err != nil || slices.ContainsFunc(replicas, func(pod corev1.Pod) bool { return pod.Name != w.pod.Name && pod.DeletionTimestamp == nil }) {
		return
	}
	slog.Info("this is the last replica, so the Ingresses lose their addresses")
	for _, key := range served.Served() {
		if err := w.write(ctx, key, nil); err != nil {
			slog.Error("cannot clear an Ingress's status", "ingress", key.Path(), "err", err)
			return
		}
	}
}
