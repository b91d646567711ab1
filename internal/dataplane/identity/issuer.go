package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"

	"github.com/genkan-ingress/genkan/internal/fair"
	"github.com/genkan-ingress/genkan/internal/jwks"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

const (
	// keysLife is how old keys may get before they are fetched again.
	keysLife = 5 * time.Minute
	// After a failure, the next fetch waits this long: with no keys, and with the last ones.
	retryWithout, retryWith = time.Second, 10 * time.Second
	// patience is how long a request waits for a call that it could do without.
	patience = time.Second
	// Tokens that no key fits cause a fetch this often, after a first few.
	earlyEvery, earlyBurst = 5 * time.Second, 3
)

// source says where keys come from. Routes of one namespace with the same source share them.
type source struct {
	// name is the issuer, as its tokens have it.
	name, keysURL string
	keys          model.Confidential
}

// document is what Genkan reads of a discovery document.
type document struct {
	Authorization string `json:"authorization_endpoint"`
	Token         string `json:"token_endpoint"`
	Keys          string `json:"jwks_uri"`
	UserInfo      string `json:"userinfo_endpoint"`
	EndSession    string `json:"end_session_endpoint"`
	Revocation    string `json:"revocation_endpoint"`
	// NamesItself promises the parameter iss in every callback, as in RFC 9207.
	NamesItself bool `json:"authorization_response_iss_parameter_supported"`

	fetched time.Time
}

// published is what an issuer last said. It never changes.
type published struct {
	document
	keys jwks.Set
	// asked is when the fetch began, so that all keys from before then are among these.
	asked time.Time
}

// fetch is one attempt to learn what is published.
type fetch struct {
	began, ended time.Time
	done         chan struct{}
	err          error
	afterFailure bool
}

// issuer keeps the keys of one source. It fetches only while requests come.
type issuer struct {
	source
	*tenant
	client *http.Client
	// clients keeps each client's configuration, in which x/oauth2 notes how the provider takes its secret.
	clients *fair.Cache[*oauth2.Config]

	mu sync.Mutex
	// early is the budget for the fetches that tokens cause.
	early *rate.Limiter
	known *published
	last  *fetch
}

func (t *tenant) issuer(identity *model.Identity, from source) *issuer {
	return t.issuers.Get(model.Digest(from.name, from.keysURL, string(from.keys), identity.CA, strconv.FormatBool(identity.Trusted)), func() *issuer {
		i := &issuer{source: from, tenant: t, clients: fair.NewCache[*oauth2.Config](maxIssuers)}
		i.refill()
		if from.keys != "" {
			keys, _ := jwks.Parse([]byte(from.keys), true) // the compiler has written it
			i.known = &published{keys: keys}
		} else {
			i.client = t.newClient(identity.CA, identity.Trusted, hasTLS(cmp.Or(from.keysURL, from.name)))
		}
		return i
	})
}

func hasTLS(url string) bool { return strings.HasPrefix(strings.ToLower(url), "https:") }

// current returns the keys, or nil if none could be fetched yet. It renews old ones.
func (i *issuer) current(ctx context.Context) *published {
	i.mu.Lock()
	known := i.known
	stale := i.client != nil && (known == nil || time.Since(known.asked) > keysLife)
	if stale && i.mayRetry() {
		i.begin()
	}
	f := i.last
	i.mu.Unlock()
	switch {
	case known == nil:
		return i.await(ctx, f, longestAnswer)
	case stale && !f.afterFailure:
		return i.await(ctx, f, time.Until(f.began.Add(patience)))
	}
	return known
}

func (i *issuer) mayRetry() bool {
	pause := retryWith
	if i.known == nil {
		pause = retryWithout
	}
	return i.last == nil || !i.last.ended.IsZero() && (i.last.err == nil || time.Since(i.last.ended) > pause)
}

// newer returns keys that were asked for after a token came, as far as the budget for fetches allows.
// A token whose key ID is known, but whose signature is wrong, leaves most of that budget to those with a new ID.
func (i *issuer) newer(ctx context.Context, came time.Time, idIsKnown bool) *published {
	for {
		i.mu.Lock()
		known, f := i.known, i.last
		if i.client != nil && !f.ended.IsZero() && f.began.Before(came) && (!idIsKnown || i.early.Tokens() >= earlyBurst) && i.early.Allow() {
			f = i.begin()
		}
		idle := i.client == nil || !f.ended.IsZero()
		i.mu.Unlock()
		if idle {
			return known
		}
		if f.afterFailure { // forged tokens must not use up the namespace's waiting requests while the issuer hangs
			return i.await(ctx, f, time.Until(f.began.Add(patience)))
		}
		if known = i.await(ctx, f, longestAnswer); !f.began.Before(came) || ctx.Err() != nil {
			return known
		}
	}
}

// refill is for a fetch that has found a token's key. Only the issuer can cause one of those.
func (i *issuer) refill() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.early = rate.NewLimiter(rate.Every(earlyEvery), earlyBurst)
}

func (i *issuer) await(ctx context.Context, f *fetch, atMost time.Duration) *published {
	select {
	case <-f.done:
	case <-ctx.Done():
	case <-time.After(atMost):
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.known
}

// begin starts a fetch, which no request's end cancels. The caller holds the lock.
func (i *issuer) begin() *fetch {
	before, known := i.last, i.known
	f := &fetch{began: time.Now(), done: make(chan struct{}), afterFailure: before != nil && before.err != nil}
	i.last = f
	go func() {
		found, err := i.download(known)
		if err != nil && i.complaints.Allow() {
			slog.Warn("An issuer's keys cannot be fetched", "namespace", i.namespace, "issuer", i.name, "hasLastKeys", known != nil, "error", err)
		} else if err == nil && f.afterFailure {
			slog.Info("An issuer's keys are fetched again", "namespace", i.namespace, "issuer", i.name)
		}
		i.mu.Lock()
		defer i.mu.Unlock()
		if err == nil {
			found.asked, i.known = f.began, found
		}
		f.ended, f.err = time.Now(), err
		close(f.done)
	}()
	return f
}

func (i *issuer) download(known *published) (*published, error) {
	ctx := oidc.ClientContext(context.Background(), i.client)
	found := &published{document: document{Keys: i.keysURL}}
	if known != nil {
		found.document = known.document
	}
	if i.keysURL == "" && time.Since(found.fetched) > keysLife {
		if fresh, err := i.discover(ctx); err == nil {
			found.document = fresh
		} else if known == nil { // else the keys may still be where they were
			return nil, err
		}
	}
	text, err := i.get(ctx, found.Keys, http.Header{})
	if err != nil {
		return nil, err
	}
	if found.keys, err = jwks.Parse(text, false); err != nil {
		return nil, fmt.Errorf("%s %w", value.Quote(found.Keys), err)
	}
	if found.keys == nil && i.complaints.Allow() { // an issuer may withdraw all of its keys
		slog.Warn("An issuer publishes no usable key, so nobody is admitted", "namespace", i.namespace, "issuer", i.name, "usable", jwks.Fit)
	}
	return found, nil
}

func (i *issuer) get(ctx context.Context, url string, header http.Header) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := i.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func (i *issuer) discover(ctx context.Context) (d document, err error) {
	provider, err := oidc.NewProvider(ctx, i.name)
	if err == nil {
		err = provider.Claims(&d)
	}
	if err == nil && d.Keys == "" {
		err = errors.New("the discovery document has no jwks_uri")
	}
	for _, forBrowsers := range []*string{&d.Authorization, &d.EndSession} {
		if _, bad := value.ParseWebURL(*forBrowsers); bad != nil || hasTLS(i.name) && !hasTLS(*forBrowsers) {
			*forBrowsers = ""
		}
	}
	d.fetched = time.Now()
	return d, err
}
