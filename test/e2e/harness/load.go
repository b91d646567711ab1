package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"
)

// LoadClients is how many requests of a Load can be under way at once.
const LoadClients = 4

const (
	loadInterval = 5 * time.Millisecond
	loadLimit    = 2 * time.Minute
)

// Load is traffic in the background: a few clients, each with a new connection per request, at a
// bounded rate and for a bounded time.
type Load struct {
	check   func(*Response) error
	tenant  *Tenant
	cancel  context.CancelFunc
	clients sync.WaitGroup

	mu     sync.Mutex
	result LoadResult
}

// LoadResult counts what came of a Load.
type LoadResult struct {
	Total, Failed int
	Failures      map[string]int // by status or error; anything but 200 is one
	Pods          map[string]int // successes by pod
}

// Load starts repeating a request, and returns once the first answers are in.
func (n *Tenant) Load(r Request) *Load {
	n.t.Helper()
	return n.LoadThat(r, func(*Response) error { return nil })
}

// LoadThat is Load for answers that must also pass a check.
func (n *Tenant) LoadThat(r Request, check func(*Response) error) *Load {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), loadLimit)
	load := &Load{check: check, tenant: n, cancel: cancel, result: LoadResult{Failures: map[string]int{}, Pods: map[string]int{}}}
	for range LoadClients {
		load.clients.Go(func() {
			for pace := time.Tick(loadInterval); ctx.Err() == nil; <-pace {
				response, err := n.Send(r)
				// A worker that is ending says GOAWAY on a new HTTP/2 connection. net/http connects
				// anew if it has already sent the request, but gives this error if it has not.
				if err != nil && strings.Contains(err.Error(), "http2: client conn could not be established") {
					response, err = n.Send(r)
				}
				load.count(response, err)
			}
		})
	}
	n.t.Cleanup(load.clients.Wait)
	load.AwaitMore(LoadClients)
	return load
}

func (l *Load) count(response *Response, err error) {
	if err == nil && response.StatusCode == http.StatusOK {
		err = l.check(response)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.result.Total++
	switch {
	case err != nil:
		for errors.Unwrap(err) != nil { // the outer errors name a port, which differs each time
			err = errors.Unwrap(err)
		}
		l.result.Failed++
		l.result.Failures[err.Error()]++
	case response.StatusCode != http.StatusOK:
		l.result.Failed++
		l.result.Failures[response.Status]++
	default:
		l.result.Pods[response.Pod()]++
	}
}

// Result is the count so far.
func (l *Load) Result() LoadResult {
	l.mu.Lock()
	defer l.mu.Unlock()
	result := l.result
	result.Failures, result.Pods = maps.Clone(result.Failures), maps.Clone(result.Pods)
	return result
}

// AwaitMore waits until that many further requests have ended.
func (l *Load) AwaitMore(requests int) {
	l.tenant.t.Helper()
	goal := l.Result().Total + requests
	Eventually(l.tenant.t, func() error {
		if total := l.Result().Total; total < goal {
			return fmt.Errorf("the load has made %d requests of %d", total, goal)
		}
		return nil
	})
}

// Stop ends the load, after a few more requests.
func (l *Load) Stop() LoadResult {
	l.tenant.t.Helper()
	l.AwaitMore(2 * LoadClients)
	l.cancel()
	l.clients.Wait()
	return l.Result()
}

// StopClean is Stop for a load that must have had no failure.
func (l *Load) StopClean() LoadResult {
	l.tenant.t.Helper()
	result := l.Stop()
	if result.Failed > 0 {
		l.tenant.t.Errorf("%d of %d requests failed: %v", result.Failed, result.Total, result.Failures)
	}
	return result
}
