//go:build bench

package bench

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const (
	// A pod answers with its address and the X-User header that it got, or under /seen with the path.
	podHeader, userHeader, pathHeader = "X-Pod", "X-Seen-User", "X-Seen-Path"

	patience = 5 * time.Minute
)

// request is ready to send, so that the client costs less than what it measures.
type request []byte

func newRequest(host, path string, headers ...string) request {
	lines := append([]string{"GET " + path + " HTTP/1.1", "Host: " + host, "User-Agent: bench"}, headers...)
	return request(strings.Join(lines, "\r\n") + "\r\n\r\n")
}

// caller keeps one connection, and makes another when that has ended.
type caller struct {
	port int
	// from is its address, if that matters.
	from string
	// serverName makes it speak TLS.
	serverName string

	conn    net.Conn
	answers *bufio.Reader
}

func (c *caller) connect() (err error) {
	dialer := net.Dialer{}
	if c.from != "" {
		dialer.LocalAddr = &net.TCPAddr{IP: net.ParseIP(c.from)}
	}
	if c.conn, err = dialer.Dial("tcp", net.JoinHostPort(harness.ProxyIP, strconv.Itoa(c.port))); err != nil {
		return err
	}
	if c.serverName != "" {
		authorities := x509.NewCertPool()
		authorities.AddCert(harness.CA.Cert)
		c.conn = tls.Client(c.conn, &tls.Config{ServerName: c.serverName, RootCAs: authorities})
	}
	c.answers = bufio.NewReader(c.conn)
	return c.conn.SetDeadline(time.Now().Add(2 * patience))
}

// send returns any answer, with the size of its body.
func (c *caller) send(r request) (answer *http.Response, size int64, err error) {
	if c.conn == nil {
		if err = c.connect(); err != nil {
			return nil, 0, err
		}
	}
	_, _ = c.conn.Write(r) // the read tells
	if answer, err = http.ReadResponse(c.answers, nil); err == nil {
		size, err = io.Copy(io.Discard, answer.Body)
	}
	if err != nil || answer.Close {
		c.hangUp()
	}
	return answer, size, err
}

// fetch fails unless the whole answer comes from a pod.
func (c *caller) fetch(r request) (http.Header, error) {
	answer, size, err := c.send(r)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode != http.StatusOK || size != answerSize {
		return nil, fmt.Errorf("%q got %s with %d bytes", r, answer.Status, size)
	}
	return answer.Header, nil
}

// call is fetch for the pod's address alone.
func (c *caller) call(r request) (pod string, err error) {
	header, err := c.fetch(r)
	return header.Get(podHeader), err
}

// wantStatus fails unless one of some tries gets the status.
func (c *caller) wantStatus(r request, status, tries int) error {
	defer c.hangUp()
	for range tries {
		if answer, _, err := c.send(r); err != nil || answer.StatusCode == status {
			return err
		}
	}
	return fmt.Errorf("%q did not get the status %d", r, status)
}

func wantHeaders(got http.Header, want harness.Map) error {
	for name, value := range want {
		if got.Get(name) != value {
			return fmt.Errorf("an answer has %s: %q, not %q", name, got.Get(name), value)
		}
	}
	return nil
}

func (c *caller) hangUp() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

// await repeats a request until the pod answers it. Its pauses add at most 2% to the time, and leave the proxy the CPU.
func (c *caller) await(t *testing.T, r request, pod string) time.Duration {
	t.Helper()
	for began := time.Now(); ; {
		got, err := c.call(r)
		waited := time.Since(began)
		switch {
		case got == pod:
			return waited
		case waited > patience:
			t.Fatalf("after %s the answer is from %q, not %s (%v)", patience, got, pod, err)
		case waited > 5*time.Millisecond:
			time.Sleep(waited / 50)
		}
	}
}

func (p *proxy) await(t *testing.T, r request, pod string) {
	t.Helper()
	c := caller{port: p.port}
	defer c.hangUp()
	c.await(t, r, pod)
}

// load has some connections each go through the requests, from places of their own, for as long
// as more says. It returns the number of answers, or the first failure.
func (p *proxy) load(requests []request, connections int, more func(sent int) bool) (total int, err error) {
	var group errgroup.Group
	sent := make([]int, connections)
	for i := range connections {
		group.Go(func() error {
			c := caller{port: p.port}
			defer c.hangUp()
			for start := i * len(requests) / connections; more(sent[i]); sent[i]++ {
				if _, err := c.call(requests[(start+sent[i])%len(requests)]); err != nil {
					return fmt.Errorf("%s: %w", p.name, err)
				}
			}
			return nil
		})
	}
	err = group.Wait()
	for _, count := range sent {
		total += count
	}
	return total, err
}

// visit makes each request a few times, so that most workers get it.
func (p *proxy) visit(t *testing.T, requests []request) {
	t.Helper()
	_, err := p.load(requests, 4, func(sent int) bool { return sent < len(requests) })
	harness.Check(t, err)
}
