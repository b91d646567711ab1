// Package issuer gets from certificates' issuers what Secrets lack: intermediate
// certificates and OCSP responses. It works in the background, and what it finds reaches
// NGINX as a change to the certificate, so no handshake ever waits for an issuer.
package issuer

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"path"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
	"github.com/genkan-ingress/genkan/internal/fair"
	"github.com/genkan-ingress/genkan/internal/model"
)

const (
	workers                  = 16
	firstRetry, longestRetry = time.Second, time.Hour
	// A tenant's own responder decides when a response expires, so the pace has bounds.
	soonestRenewal, latestRenewal = time.Minute, 12 * time.Hour
)

// Options says what to get.
type Options struct {
	CompleteChains, Staple bool
	// AllowLocal lets the URLs in certificates lead to loopback and link-local addresses.
	AllowLocal bool
}

// Keeper keeps the certificates in use complete and stapled. It is safe for concurrent use.
type Keeper struct {
	client  *client
	queue   workqueue.TypedRateLimitingInterface[string]
	changed chan struct{}

	mu      sync.Mutex
	options Options
	entries map[string]*entry
	// improved holds the names of the entries that have changed since the last Take.
	improved map[string]struct{}
}

// entry is one certificate under one set of options; a change to either makes a new entry.
type entry struct {
	options     Options
	secretChain string
	// served is replaced, never changed.
	served *model.Certificate
}

// Start returns a keeper that gets nothing until it is configured, and that works until ctx ends.
func Start(ctx context.Context, dial agent.Dial) *Keeper {
	k := &Keeper{
		client: newClient(dial), changed: make(chan struct{}, 1), entries: map[string]*entry{}, improved: map[string]struct{}{},
		queue: fair.NewQueue(path.Dir, firstRetry, longestRetry),
	}
	context.AfterFunc(ctx, k.queue.ShutDown)
	for range workers {
		go func() {
			for name, stopped := k.queue.Get(); !stopped; name, stopped = k.queue.Get() {
				k.refresh(ctx, name)
				k.queue.Done(name)
			}
		}()
	}
	return k
}

// Configure sets the options for the certificates that Follow gets from now on.
func (k *Keeper) Configure(options Options) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.options = options
}

// Follow notes changed certificates, of which nil ones are gone, and replaces each with the best
// that is known at once.
func (k *Keeper) Follow(certificates map[string]*model.Certificate) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for name, certificate := range certificates {
		old := k.entries[name]
		if certificate == nil || !k.options.CompleteChains && !k.options.Staple {
			delete(k.entries, name)
			delete(k.improved, name)
			continue
		}
		if old == nil || old.secretChain != certificate.Chain || old.options != k.options {
			served := *certificate
			if k.options.CompleteChains { // a renewal seldom changes the issuer, and so leaves no gap
				secret := parseChain(certificate.Chain)
				chain, _ := secret.complete(k.client.knownIssuer)
				served.Chain = chain.pem(secret)
			}
			k.entries[name] = &entry{options: k.options, secretChain: certificate.Chain, served: &served}
			k.queue.Forget(name)
			k.queue.Add(name)
		}
		certificates[name] = k.entries[name].served
	}
}

// Changed receives when Take has something.
func (k *Keeper) Changed() <-chan struct{} { return k.changed }

// Take returns the certificates whose chains or staples have changed since the last call.
func (k *Keeper) Take() map[string]*model.Certificate {
	k.mu.Lock()
	defer k.mu.Unlock()
	certificates := make(map[string]*model.Certificate, len(k.improved))
	for name := range k.improved {
		certificates[name] = k.entries[name].served
	}
	clear(k.improved)
	return certificates
}

func (k *Keeper) refresh(ctx context.Context, name string) {
	k.mu.Lock()
	current := k.entries[name]
	if current == nil {
		k.mu.Unlock()
		k.queue.Forget(name)
		return
	}
	served := *current.served
	k.mu.Unlock()

	var chainErr, stapleErr error
	secret := parseChain(current.secretChain)
	chain := secret
	if current.options.CompleteChains {
		chain, chainErr = secret.complete(k.client.fetchingIssuer(ctx, current.options.AllowLocal))
		if text := chain.pem(secret); chainErr == nil || len(text) > len(served.Chain) {
			served.Chain = text
			k.store(name, current, served) // ahead of the responder, which may be slow
		}
	}
	if current.options.Staple && len(chain[0].OCSPServer) > 0 {
		stapleErr = k.staple(ctx, &served, chain, current.options.AllowLocal)
		k.store(name, current, served)
	}
	switch {
	case ctx.Err() != nil:
	case chainErr != nil || stapleErr != nil:
		slog.Warn("cannot get what a certificate lacks from its issuer; trying again later", "secret", name, "err", errors.Join(chainErr, stapleErr))
		k.queue.AddRateLimited(name)
	default:
		k.queue.Forget(name)
	}
}

// staple leaves the last response in place while the responder fails; NGINX drops it when it expires.
func (k *Keeper) staple(ctx context.Context, served *model.Certificate, chain chain, allowLocal bool) error {
	response, expiry, err := k.client.status(ctx, chain, allowLocal)
	if errors.Is(err, errNotGood) {
		served.Staple, served.StapleUntil = nil, 0
	} else if err == nil {
		served.Staple, served.StapleUntil = response, expiry.Unix()
		k.queue.AddAfter(served.Name, min(max(time.Until(expiry)/2, soonestRenewal), latestRenewal))
	}
	return err
}

func (k *Keeper) store(name string, e *entry, served model.Certificate) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.entries[name] != e || e.served.Chain == served.Chain && e.served.StapleUntil == served.StapleUntil && bytes.Equal(e.served.Staple, served.Staple) {
		return
	}
	e.served, k.improved[name] = &served, struct{}{}
	select {
	case k.changed <- struct{}{}:
	default:
	}
}
