// Package identity verifies bearer tokens, and signs browsers in with OpenID Connect. NGINX's workers ask it
// through the agent, from lua/genkan/filters/auth/identity.lua and lua/genkan/filters/sign_ins.lua.
//
// Each question carries its route's settings, so none is ever answered under older ones. What is kept
// here is kept by namespace: a tenant can neither use up another's share nor read its keys.
package identity

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
	"github.com/genkan-ingress/genkan/internal/fair"
	"github.com/genkan-ingress/genkan/internal/model"
)

// What one namespace may have. docs/limits.md names each.
const (
	maxIssuers   = 128
	maxCalls     = 32
	maxRefreshes = 1024
)

const (
	// verdictLife is the longest that a worker remembers a verdict, and so how long a withdrawn key may outlast its set.
	verdictLife = time.Minute
	// longestAnswer is below the time for which a worker waits.
	longestAnswer = 20 * time.Second
)

// Service is safe for concurrent use.
type Service struct {
	dial    agent.Dial
	turns   *fair.Turns
	tenants *fair.Cache[*tenant]
}

// New returns a service that holds nothing, and does nothing until it is asked.
func New(dial agent.Dial) *Service {
	return &Service{dial: dial, turns: fair.NewTurns(), tenants: fair.NewCache[*tenant](fair.MaxNamespaces)}
}

// Register adds the service's questions to an agent.
func (s *Service) Register(a *agent.Agent) {
	agent.Handle(a, "/token", s.CheckToken)
	agent.Handle(a, "/session", s.CheckSession)
	agent.Handle(a, "/sign-in", step(s.Begin))
	agent.Handle(a, model.CallbackPath, step(s.Finish))
	agent.Handle(a, model.SignOutPath, step(s.SignOut))
}

type tenant struct {
	*Service
	namespace string
	issuers   *fair.Cache[*issuer]
	refreshes *fair.Cache[*refresh]
	calls     *semaphore.Weighted
	// complaints bounds the log lines that clients can cause.
	complaints *rate.Limiter
}

func (s *Service) tenant(identity *model.Identity) *tenant {
	return s.tenants.Get(identity.Namespace, func() *tenant {
		return &tenant{
			Service: s, namespace: identity.Namespace, issuers: fair.NewCache[*issuer](maxIssuers), refreshes: fair.NewCache[*refresh](maxRefreshes),
			calls: semaphore.NewWeighted(maxCalls), complaints: rate.NewLimiter(1, 10),
		}
	})
}

// compute runs cryptography that any client can ask for, in the namespace's turn.
func (t *tenant) compute(ctx context.Context, work func() error) (err error) {
	if t.turns.Do(ctx, t.namespace, func() { err = work() }) != nil {
		return errBusy
	}
	return err
}

// Verdict says whether a token or a session may pass.
type Verdict struct {
	// Status is 200 to admit, 401, 403, or 503 if nothing can be said now.
	Status int `json:"status"`
	// Reason is one of a few fixed sentences, for the client.
	Reason string `json:"reason,omitempty"`
	// Headers has a value for each of the settings' claim headers.
	Headers []string `json:"headers,omitempty"`
	// Until is the Unix time up to which a worker may remember the verdict.
	Until float64 `json:"until,omitempty"`
	// Cookies holds values of Set-Cookie.
	Cookies []string `json:"cookies,omitempty"`
}

var unavailable = Verdict{Status: http.StatusServiceUnavailable}

// verdictOn is for a sound credential, which must be looked at again at a certain time.
func verdictOn(o outcome, again time.Time) Verdict {
	again = earliest(again.Add(-100*time.Millisecond), time.Now().Add(verdictLife)) // a worker's clock lags a little
	v := Verdict{Status: http.StatusOK, Headers: o.Headers, Until: float64(again.UnixMilli()) / 1000}
	if o.Lacks != "" {
		v.Status, v.Reason = http.StatusForbidden, o.Lacks
	}
	return v
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
