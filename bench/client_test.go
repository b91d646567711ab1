//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const (
	podHeader = "X-Pod"
	patience  = 3 * time.Minute
)

// request is ready to send, so that the client costs less than what it measures.
type request []byte

func newRequest(host, path string) request {
	return fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: bench\r\n\r\n", path, host)
}

// caller keeps one connection, and makes another when that has ended.
type caller struct {
	port    int
	conn    net.Conn
	answers *bufio.Reader
}

// call fails unless the whole answer comes from a pod, whose address it returns.
func (c *caller) call(r request) (pod string, err error) {
	if c.conn == nil {
		if c.conn, err = net.Dial("tcp", net.JoinHostPort(harness.ProxyIP, strconv.Itoa(c.port))); err != nil {
			return "", err
		}
		c.answers = bufio.NewReader(c.conn)
		_ = c.conn.SetDeadline(time.Now().Add(2 * patience)) // it fails only once closed
	}
	_, _ = c.conn.Write(r) // the read tells
	answer, err := http.ReadResponse(c.answers, nil)
	if err != nil {
		c.hangUp()
		return "", err
	}
	size, err := io.Copy(io.Discard, answer.Body)
	if answer.Close || err != nil {
		c.hangUp()
	}
	if answer.StatusCode != http.StatusOK || size != answerSize {
		return "", fmt.Errorf("%q got %s with %d bytes", r, answer.Status, size)
	}
	return answer.Header.Get(podHeader), nil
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
