package status

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/genkan-ingress/genkan/internal/kube"
)

// Run stands for election and writes while it leads, until ctx ends. onLead hears when that changes.
func (w *Writer) Run(ctx context.Context, served Served, onLead func(leading bool)) {
	if w.gateways != nil {
		go w.gateways.Provisioner.Confirm(ctx)
	}
	lead := func(ctx context.Context) {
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
		return
	}
	election := kube.Election{Leases: w.client.Leases(w.pod.Namespace), Name: w.options.ElectionID, Candidate: w.pod.Name, TTL: w.options.ElectionTTL}
	election.Run(ctx, lead)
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
