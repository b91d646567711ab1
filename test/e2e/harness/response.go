package harness

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// Response is an answer that was read to its end. Its Want methods fail the test without ending
// it, and can be chained.
type Response struct {
	*http.Response

	Text string // the body
	Hits []Hit  // what the tenant's pods got while the request was under way

	t testing.TB
}

func (r *Response) String() string {
	return fmt.Sprintf("%d %.60q to %s %s%s", r.StatusCode, r.Text, r.Request.Method, r.Request.URL.Host, r.Request.URL.RequestURI())
}

// Pod is the name of the pod that answered, or empty if none did.
func (r *Response) Pod() string {
	line, _, _ := strings.Cut(r.Text, "\n")
	if name, ok := strings.CutPrefix(line, servedBy); ok {
		return name
	}
	return ""
}

// Certificate is the common name of the server's certificate.
func (r *Response) Certificate() string { return r.TLS.PeerCertificates[0].Subject.CommonName }

// Hit is the last request that a Service got. It ends the test if there was none.
func (r *Response) Hit(service string) Hit {
	r.t.Helper()
	for _, hit := range slices.Backward(r.Hits) {
		if hit.Service == service {
			return hit
		}
	}
	r.t.Fatalf("Service %s got no request; the answer was %s", service, r)
	return Hit{}
}

// Want checks the status.
func (r *Response) Want(status int) *Response {
	r.t.Helper()
	if r.StatusCode != status {
		r.t.Errorf("got %s, want %d", r, status)
	}
	return r
}

// WantPod checks which pod answered.
func (r *Response) WantPod(name string) *Response {
	r.t.Helper()
	if r.Pod() != name {
		r.t.Errorf("got %s, want an answer from pod %q", r, name)
	}
	return r
}

// WantHeader checks a header of the answer; several values are joined by ", ", and "" means none.
func (r *Response) WantHeader(name, want string) *Response {
	r.t.Helper()
	if got := strings.Join(r.Header.Values(name), ", "); got != want {
		r.t.Errorf("%s is %q, want %q, in %s", name, got, want, r)
	}
	return r
}

// WantSeen is WantHeader for the request that a Service got.
func (r *Response) WantSeen(service, name, want string) *Response {
	r.t.Helper()
	hit := r.Hit(service)
	got := strings.Join(hit.Header.Values(name), ", ")
	if name == "Host" {
		got = hit.Host
	}
	if got != want {
		r.t.Errorf("Service %s saw %s: %q, want %q", service, name, got, want)
	}
	return r
}
