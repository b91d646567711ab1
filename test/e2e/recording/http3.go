package recording

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// PlayOverHTTP3 is Play for the cases that use TLS, with a QUIC client. It skips a file that has none.
func PlayOverHTTP3(t *testing.T, g *harness.Genkan, dir, file string, flags ...string) {
	t.Helper()
	s, st := newStage(t, g, dir, file)
	st.http3 = true
	s.Cases = slices.DeleteFunc(s.Cases, func(c testCase) bool { return !slices.ContainsFunc(c.Requests, st.overHTTP3) })
	switch {
	case len(s.Cases) == 0:
		t.Skip("no case uses TLS")
	case s.Config["use-proxy-protocol"] == "true":
		t.Skip("QUIC cannot carry the PROXY protocol")
	}
	st.play(t, s, append(flags, "--enable-http3")...)
}

// overHTTP3 leaves to TCP what QUIC cannot do: TLS 1.2, and an upgrade.
func (st *stage) overHTTP3(r request) bool {
	return st.http3 && strings.HasPrefix(r.URL, "https://") && !r.TLS12 && !slices.Contains(r.Headers, "Upgrade: websocket")
}

// forHTTP3 turns the recorded lines into those that a QUIC client must see.
func (st *stage) forHTTP3(r request, recorded []string) (want []string) {
	switch {
	case !st.overHTTP3(r):
		return recorded
	case slices.Contains(recorded, "< certificate backend"): // a passthrough host
		return []string{noAnswer}
	}
	for _, line := range st.withoutHTTP3(r, recorded) {
		want = append(want, strings.Replace(line, "|HTTP/1.1|", "|HTTP/3.0|", 1)) // $server_protocol
	}
	if want[0] != noAnswer && r.Times == 0 {
		want[0] = strings.TrimSuffix(want[0], " over HTTP/2") + " over HTTP/3"
	}
	return want
}

// withoutHTTP3 drops the advertisement, and the length that NGINX tells a backend if a streamed body has come all at once.
func (st *stage) withoutHTTP3(r request, lines []string) []string {
	if !st.http3 {
		return lines
	}
	_, port, _ := strings.Cut(st.home.Target(harness.Request{URL: r.URL}).Host, ":")
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		return line == `< alt-svc: h3=":`+cmp.Or(port, "443")+`"; ma=86400` && strings.HasPrefix(r.URL, "https://") ||
			r.Chunked && st.overHTTP3(r) && strings.Contains(line, ": content-length: ")
	})
}
