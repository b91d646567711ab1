package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func limitExemptionEffect(name string) annotationEffect {
	return annotationEffect{
		covers:      name,
		annotations: harness.Map{"limit-rpm": "1", "limit-burst-multiplier": "1", name: "198.51.100.0/24"},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			wantAdmitted(t, n, harness.Request{}, 2, 6)
			wantAdmitted(t, n, harness.Request{From: "198.51.100.7"}, 6, 6)
		},
	}
}

var limitEffects = []annotationEffect{
	limitExemptionEffect("limit-allowlist"),
	limitExemptionEffect("limit-whitelist"),
	{
		covers:      "limit-rpm limit-burst-multiplier",
		annotations: harness.Map{"limit-rpm": "1"},
		also:        []harness.Resource{variantIngress("burst", harness.Map{"limit-rpm": "1", "limit-burst-multiplier": "8"})},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			wantAdmitted(t, n, harness.Request{}, 6, 12)
			wantAdmitted(t, n, harness.Request{From: "192.0.2.11"}, 6, 12)
			wantAdmitted(t, n, harness.Request{URL: "http://burst.{host}/"}, 9, 12)
		},
	},
	{
		covers:      "limit-rps",
		annotations: harness.Map{"limit-rps": "1"},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			start := time.Now()
			admitted := podsAnswering(n, 40, harness.Request{})["app-1"]
			if most := 7 + int(time.Since(start).Seconds()); admitted < 6 || admitted > most {
				t.Errorf("%d requests got through, want 6 to %d", admitted, most)
			}
			n.Await(harness.Request{}, 200)
		},
	},
	{
		covers:      "limit-connections",
		annotations: harness.Map{"limit-connections": "2"},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			held := []io.Closer{holdRequest(t, n), holdRequest(t, n)}
			wantAdmitted(t, n, harness.Request{}, 0, 10)
			n.Do(harness.Request{From: "192.0.2.11"}).Want(200)
			held[0].Close()
			n.Await(harness.Request{}, 200)
		},
	},
	{
		covers:      "limit-rate limit-rate-after",
		annotations: harness.Map{"limit-rate": "1", "proxy-buffering": "on"},
		also:        []harness.Resource{variantIngress("later", harness.Map{"limit-rate": "1", "limit-rate-after": "500", "proxy-buffering": "on"})},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Padding: 400_000}.ServeHTTP)
			n.Get("http://later.{host}/").Want(200) // at 1 KiB a second this would outlast the client's patience

			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			answer, err := n.Connect(harness.Request{}).Open(ctx, harness.Request{})
			harness.Check(t, err)
			defer answer.Body.Close()
			if size, _ := io.Copy(io.Discard, answer.Body); size > 100_000 {
				t.Errorf("%d bytes came in two seconds", size)
			}
		},
	},
}

func wantAdmitted(t *testing.T, n *harness.Tenant, r harness.Request, want, of int) {
	t.Helper()
	statuses := map[int]int{}
	for range of {
		statuses[n.Do(r).StatusCode]++
	}
	if statuses[200] != want || statuses[503] != of-want {
		t.Errorf("the statuses were %v, want %d times 200 and otherwise 503", statuses, want)
	}
}

// holdRequest starts a request whose answer goes on until it is closed.
func holdRequest(t *testing.T, n *harness.Tenant) io.Closer {
	t.Helper()
	n.Handle("app", func(w http.ResponseWriter, r *http.Request) {
		harness.Reply{}.ServeHTTP(w, r)
		for pace := time.Tick(20 * time.Millisecond); r.URL.Path == "/held" && r.Context().Err() == nil; <-pace {
			_, _ = io.WriteString(w, "more\n")
			_ = http.NewResponseController(w).Flush()
		}
	})
	request := harness.Request{URL: "/held"}
	answer, err := n.Connect(request).Open(t.Context(), request)
	harness.Check(t, err)
	t.Cleanup(func() { answer.Body.Close() })
	if answer.StatusCode != http.StatusOK {
		t.Fatalf("the request to hold got %s", answer.Status)
	}
	return answer.Body
}

func TestLimitsHoldAcrossWorkers(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "4"}).Start()

	t.Run("requests", func(t *testing.T) {
		n := g.NewTenant(t)
		n.Apply(harness.Ingress{Annotations: harness.Map{"limit-rpm": "1", "limit-burst-multiplier": "20"}})
		start := time.Now()
		load := n.Load(harness.Request{})
		load.AwaitMore(200)
		if got := load.Stop().Pods["app-1"]; got < 21 || got > 21+int(time.Since(start).Minutes()) {
			t.Errorf("%d requests got through, want 21", got)
		}
	})
	t.Run("idle time earns nothing", func(t *testing.T) {
		const perSecond = 20
		n := g.NewTenant(t)
		n.Apply(harness.Ingress{Annotations: harness.Map{"limit-rps": fmt.Sprint(perSecond), "limit-burst-multiplier": "1"}})
		n.Handle("app", harness.Reply{Delay: 600 * time.Millisecond}.ServeHTTP)
		n.Get("/").Want(200)
		n.Handle("app", harness.Reply{}.ServeHTTP)
		start := time.Now()
		admitted := podsAnswering(n, 3*perSecond, harness.Request{})["app-1"]
		if most := perSecond + 2 + int(time.Since(start).Seconds()*perSecond); admitted <= perSecond || admitted > most {
			t.Errorf("%d requests got through, want %d to %d", admitted, perSecond+1, most)
		}
	})
	t.Run("connections", func(t *testing.T) {
		n := g.NewTenant(t)
		n.Apply(harness.Ingress{Annotations: harness.Map{"limit-connections": "3"}})
		held := []io.Closer{holdRequest(t, n), holdRequest(t, n), holdRequest(t, n)}
		wantAdmitted(t, n, harness.Request{}, 0, 40)

		// Neither the refused requests nor those that their client cut off may keep a place.
		for _, request := range held {
			request.Close()
		}
		n.Await(harness.Request{}, 200)
		harness.Eventually(t, func() error { return noOpenHeldRequests(n) })
		for range 2 {
			holdRequest(t, n)
		}
		n.Await(harness.Request{}, 200)
	})
}

func noOpenHeldRequests(n *harness.Tenant) error {
	for _, hit := range n.Hits() {
		if hit.URL.Path == "/held" && hit.Context().Err() == nil {
			return errors.New("a held request still reaches the backend")
		}
	}
	return nil
}
