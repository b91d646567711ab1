package identity

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/genkan-ingress/genkan/internal/jwks"
	"github.com/genkan-ingress/genkan/internal/model"
)

// keyServer is an issuer in memory, so that it can run on synctest's clock.
type keyServer struct {
	*Service
	t           *testing.T
	connections chan net.Conn
	keys        atomic.Pointer[string]
	// delay passes between reading the keys and answering.
	delay   atomic.Int64
	fetches atomic.Int32
}

func (s *keyServer) Accept() (net.Conn, error) {
	if conn, open := <-s.connections; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (s *keyServer) Close() error   { close(s.connections); return nil }
func (s *keyServer) Addr() net.Addr { return &net.TCPAddr{} }

func withKeyServer(t *testing.T, test func(*testing.T, *keyServer)) {
	synctest.Test(t, func(t *testing.T) {
		s := &keyServer{t: t, connections: make(chan net.Conn)}
		s.Service = New(func(context.Context, string, bool) (net.Conn, error) {
			near, far := net.Pipe()
			s.connections <- far
			return near, nil
		})
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.fetches.Add(1)
			keys := *s.keys.Load()
			select {
			case <-time.After(time.Duration(s.delay.Load())):
				fmt.Fprint(w, keys)
			case <-r.Context().Done():
			}
		})}
		go server.Serve(s) //nolint:errcheck // it ends only by Close
		s.publish("first")
		s.want("first", http.StatusOK, 0)
		test(t, s)
		time.Sleep(time.Minute) // for the calls under way
		_ = server.Close()
	})
}

func keyNamed(id string) jose.JSONWebKey {
	return jose.JSONWebKey{Key: ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%32s", id)), KeyID: id}
}

func publicKeys(ids ...string) string {
	set := jwks.Set{}
	for _, id := range ids {
		key := keyNamed(id)
		set = append(set, key.Public())
	}
	return set.JSON()
}

func (s *keyServer) publish(ids ...string) { s.keys.Store(new(publicKeys(ids...))) }

// tokenBy gives the same text every time.
func tokenBy(id string) string {
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: keyNamed(id)}, nil)
	expiry := jwt.NewNumericDate(time.Date(2500, time.January, 1, 0, 0, 0, 0, time.UTC))
	token, _ := jwt.Signed(signer).Claims(jwt.Claims{Issuer: "shop", Audience: []string{"api"}, Expiry: expiry}).Serialize()
	return token
}

// want checks a new token of a key, and how long its verdict takes.
func (s *keyServer) want(id string, status int, atMost time.Duration) {
	s.t.Helper()
	began, settings := time.Now(), model.Identity{Tokens: &model.Tokens{Issuer: "shop", Audiences: []string{"api"}, KeysURL: "http://issuer.test/keys"}}
	verdict, _ := s.CheckToken(s.t.Context(), TokenQuestion{settings, tokenBy(id)})
	if verdict.Status != status || time.Since(began) > atMost || verdict.Until > float64(time.Now().Add(verdictLife).UnixMilli())/1000 {
		s.t.Errorf("after %s, a token of the key %s gets %+v, want %d", time.Since(began), id, verdict, status)
	}
}

func TestWithdrawnKeysStopServingWithNoUnknownToken(t *testing.T) {
	withKeyServer(t, func(_ *testing.T, s *keyServer) {
		s.publish()
		time.Sleep(keysLife - time.Second)
		s.want("first", http.StatusOK, 0)
		time.Sleep(2 * time.Second)
		s.want("first", http.StatusUnauthorized, 0)
	})
}

func TestLastKeysServeWhileTheIssuerHangs(t *testing.T) {
	withKeyServer(t, func(t *testing.T, s *keyServer) {
		s.delay.Store(int64(time.Hour))
		time.Sleep(24 * time.Hour)
		s.want("first", http.StatusOK, patience)
		for range 60 {
			s.want("first", http.StatusOK, 0)
			time.Sleep(time.Second)
		}
		if got := s.fetches.Load(); got < 3 || got > 7 {
			t.Errorf("the keys were fetched %d times", got)
		}
		s.want("unknown", http.StatusUnauthorized, 2*patience)
	})
}

func TestFloodOfUnknownKeysIsBoundedAndRotationGoesOn(t *testing.T) {
	withKeyServer(t, func(t *testing.T, s *keyServer) {
		for guess := range 300 {
			time.Sleep(time.Second / 10)
			s.want(fmt.Sprint(guess), http.StatusUnauthorized, 0)
			if guess == 100 {
				s.publish("first", "next")
			}
		}
		s.want("next", http.StatusOK, 0)
		if got := s.fetches.Load(); got > 1+earlyBurst+int32(30*time.Second/earlyEvery) {
			t.Errorf("the keys were fetched %d times", got)
		}
	})
}

func TestQuickRotationsFailNoRequest(t *testing.T) {
	withKeyServer(t, func(_ *testing.T, s *keyServer) {
		for round := range 3 * earlyBurst {
			time.Sleep(time.Millisecond)
			s.publish(fmt.Sprint(round))
			s.want(fmt.Sprint(round), http.StatusOK, 0)
		}
	})
}

func TestRotationDuringAFetchFailsNoRequest(t *testing.T) {
	withKeyServer(t, func(_ *testing.T, s *keyServer) {
		s.delay.Store(int64(2 * time.Second))
		time.Sleep(time.Second)
		var clients sync.WaitGroup
		clients.Go(func() { s.want("unknown", http.StatusUnauthorized, 2*time.Second) })
		time.Sleep(time.Second)
		s.publish("next")
		for range 20 {
			clients.Go(func() { s.want("next", http.StatusOK, 3*time.Second) })
		}
		clients.Wait()
	})
}
