package identity

import (
	"context"
	"errors"
	"hash/maphash"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/oauth2"

	"github.com/genkan-ingress/genkan/internal/model"
)

// moment is a time in Unix milliseconds.
type moment int64

func momentOf(t time.Time) moment { return moment(t.UnixMilli()) }

func (m moment) Time() time.Time { return time.UnixMilli(int64(m)) }

func (m moment) hasCome() bool { return !time.Now().Before(m.Time()) }

// session is what a browser's cookie holds. Its key is bound to the rules, so it need hold only their outcome and no claims.
// Browsers keep these across upgrades: a field's name and meaning must stay.
type session struct {
	outcome
	Subject      string `json:"s"`
	RefreshToken string `json:"r,omitempty"`
	// Scopes holds those of the required ones that were granted.
	Scopes []string `json:"c,omitempty"`
	// Issued and Expires are those of the provider's last tokens. No refresh goes beyond Ends.
	Issued  moment `json:"i"`
	Expires moment `json:"x"`
	Ends    moment `json:"e"`
}

func (*session) purpose() string { return "session" }

var ofThisReplica = maphash.MakeSeed()

// due returns when to refresh the session. Replicas share no state, so each picks a moment of its own in the last quarter
// of the tokens' life. The browser of an active user then has the new cookie before another replica would refresh too.
func (s *session) due() moment {
	if !s.canBeRefreshed() {
		return s.Expires
	}
	share := float64(maphash.String(ofThisReplica, s.RefreshToken)) / math.MaxUint64
	return s.Expires - moment(share*float64(s.Expires-s.Issued)/4)
}

func (s *session) canBeRefreshed() bool { return s.RefreshToken != "" && s.Expires < s.Ends }

// SessionQuestion asks whether a browser's session may pass.
type SessionQuestion struct {
	Identity model.Identity
	Browser  Browser
}

var signedOut = Verdict{Status: http.StatusUnauthorized}

// CheckSession answers a SessionQuestion. It never removes a cookie, as another replica may just have replaced it.
func (s *Service) CheckSession(ctx context.Context, q SessionQuestion) (Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, longestAnswer)
	defer cancel()
	v, sent := s.visit(&q.Identity, &q.Browser), &session{}
	if err := open(ctx, v, v.sealedSession(), sent); errors.Is(err, errBusy) {
		return unavailable, nil
	} else if err != nil {
		return signedOut, nil //nolint:nilerr // such a cookie is no session
	}
	newest, err := v.refreshed(ctx, sent)
	if _, refused := errors.AsType[unsound](err); newest.Expires.hasCome() && (refused || err == nil) {
		return signedOut, nil
	} else if newest.Expires.hasCome() {
		return unavailable, nil
	}
	verdict := verdictOn(newest.outcome, newest.due().Time())
	if newest != sent {
		verdict.Until = 0 // every request with the old cookie must get the new one
		if verdict.Cookies, err = v.keep(ctx, newest); err != nil {
			v.complain("A refreshed session cannot be stored", err)
		}
	}
	return verdict, nil
}

// A refresh is remembered for the requests that still carry the old cookie, and a failure so that they do not each try again.
const refreshMemory, failureMemory = time.Minute, 3 * time.Second

// refresh holds the last attempt at refreshing one session.
type refresh struct {
	mu   sync.Mutex
	last *attempt
}

type attempt struct {
	began time.Time
	done  chan struct{}
	// These are set before done is closed.
	session *session
	err     error
	forget  time.Time
}

func (a *attempt) isForgotten() bool {
	select {
	case <-a.done:
		return time.Now().After(a.forget)
	default:
		return false
	}
}

// refreshed returns the newest form of a session that can be had, which may have expired.
func (v *visit) refreshed(ctx context.Context, s *session) (*session, error) {
	for came := momentOf(time.Now()); s.canBeRefreshed() && s.due().hasCome() && s.Issued < came; { // a remembered one may be due in its turn
		a, giveUp := v.attemptAt(s), (<-chan time.Time)(nil)
		if time.Until(s.Expires.Time()) > patience {
			giveUp = time.After(max(time.Until(a.began.Add(patience)), time.Millisecond))
		}
		select {
		case <-a.done:
		case <-giveUp:
			return s, context.DeadlineExceeded
		case <-ctx.Done():
			return s, ctx.Err()
		}
		if a.err != nil {
			return s, a.err
		}
		s = a.session
	}
	return s, nil
}

// attemptAt joins the refresh of a session, or begins it. No request's end cancels it: a provider may honour a refresh token only once.
func (v *visit) attemptAt(s *session) *attempt {
	r := v.refreshes.Get(model.Digest(v.ID, s.RefreshToken, strconv.FormatInt(int64(s.Issued), 10)), func() *refresh { return &refresh{} })
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last == nil || r.last.isForgotten() {
		a := &attempt{began: time.Now(), done: make(chan struct{})}
		r.last = a
		go func() {
			defer close(a.done)
			if a.session, a.err = v.refresh(s); a.err != nil {
				v.complain("A session cannot be refreshed", a.err)
				a.forget = time.Now().Add(failureMemory)
			} else { // a request that gave up waiting has left the browser with the old cookie until that expires
				a.forget = time.Now().Add(max(time.Until(s.Expires.Time()), 0) + refreshMemory)
			}
		}()
	}
	return r.last
}

func (v *visit) refresh(s *session) (*session, error) {
	ctx, cancel := context.WithTimeout(context.Background(), longestAnswer)
	defer cancel()
	ctx, config, _, err := v.provider(ctx)
	if err != nil {
		return nil, err
	}
	granted, err := config.TokenSource(ctx, &oauth2.Token{RefreshToken: s.RefreshToken}).Token()
	if err != nil {
		return nil, fromTokenEndpoint(err)
	}
	return v.sessionFrom(ctx, granted, *s, "")
}
