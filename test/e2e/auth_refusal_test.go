package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversAnnotations(TestAuthRefusal, "genkan.io/auth-pass-refusal", "genkan.io/auth-refusal-max-size")

const problemType = "application/problem+json"

// refuseWith answers in two chunks, as a service that streams does.
func refuseWith(status int, body string, headers harness.Map) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", problemType)
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body[:len(body)/2])
		_ = http.NewResponseController(w).Flush()
		_, _ = io.WriteString(w, body[len(body)/2:])
	}
}

func TestAuthRefusal(t *testing.T) {
	t.Parallel()
	const reason = `{"title":"The plan has run out"}`
	g := harness.New(t).Start()
	run := func(name string, annotations harness.Map, check func(*testing.T, *harness.Tenant)) {
		t.Run(name, func(t *testing.T) {
			n := g.NewTenant(t)
			annotations["genkan.io/auth-pass-refusal"] = "true"
			n.Apply(authService, harness.Ingress{Annotations: withAuthURL(annotations)}, variantIngress("plain", withAuthURL(nil)))
			check(t, n)
		})
	}
	wantBody := func(t *testing.T, answer *harness.Response, body string, passed bool) {
		t.Helper()
		if (answer.Text == body) != passed || (answer.Header.Get("Content-Type") == problemType) != passed {
			t.Errorf("the service's body should have passed: %t; the client got %s", passed, answer)
		}
	}

	run("the status, type and body pass, and no other header", harness.Map{}, func(t *testing.T, n *harness.Tenant) {
		n.Get("/").WantPod("app-1")
		for status, without := range map[int]int{401: 401, 402: 500, 403: 403, 429: 500, 503: 500} {
			n.Handle("auth", refuseWith(status, reason, harness.Map{"Retry-After": "7", "X-Private": "1"}))
			for _, request := range []harness.Request{{}, {Method: "POST", Body: []byte("order")}} {
				wantBody(t, n.Do(request).Want(status).WantHeader("Retry-After", "7").WantHeader("X-Private", ""), reason, true)
			}
			wantBody(t, n.Get(plainURL).Want(without), reason, false)
		}
		n.Handle("auth", refuseWith(302, "", harness.Map{"Location": "https://login.test/", "Set-Cookie": "state=1"}))
		n.Get("/").Want(302).WantHeader("Location", "https://login.test/").WantHeader("Set-Cookie", "state=1")
		if hitsOn(n, "app-1") != 1 {
			t.Error("a refused request reached the backend")
		}
	})

	run("a body past the bound is dropped", harness.Map{"genkan.io/auth-refusal-max-size": "1k"}, func(t *testing.T, n *harness.Tenant) {
		for size, passed := range map[int]bool{1024: true, 1025: false} {
			body := strings.Repeat("x", size)
			n.Handle("auth", refuseWith(403, body, nil))
			wantBody(t, n.Get("/").Want(403), body, passed)
		}
	})

	run("the bound has a limit", harness.Map{"genkan.io/auth-refusal-max-size": "2m"}, func(t *testing.T, n *harness.Tenant) {
		n.AwaitStderr(n.Namespace, "is above the limit of 1m")
		body := strings.Repeat("x", 1<<20+1)
		n.Handle("auth", refuseWith(403, body, nil))
		wantBody(t, n.Get("/").Want(403), body, false)
	})

	run("a cached refusal keeps its body", harness.Map{"auth-cache-key": "all"}, func(t *testing.T, n *harness.Tenant) {
		n.Handle("auth", refuseWith(401, "\xff"+reason, harness.Map{"WWW-Authenticate": "Bearer"}))
		n.Get("/")
		n.Handle("auth", nil)
		wantBody(t, n.Get("/").Want(401).WantHeader("WWW-Authenticate", "Bearer"), "\xff"+reason, true)
	})

	run("auth-signin still takes the 401", harness.Map{"auth-signin": "https://login.test/"}, func(t *testing.T, n *harness.Tenant) {
		n.Handle("auth", refuseWith(401, reason, nil))
		n.Get("/").Want(302)
		n.Handle("auth", refuseWith(403, reason, nil))
		wantBody(t, n.Get("/").Want(403), reason, true)
	})

	run("it goes past an error page", harness.Map{"custom-http-errors": "403", "default-backend": "pages"}, func(t *testing.T, n *harness.Tenant) {
		n.Apply(harness.Service{Name: "pages"})
		n.Handle("auth", refuseWith(403, reason, nil))
		wantBody(t, n.Get("/").Want(403), reason, true)
	})
}
