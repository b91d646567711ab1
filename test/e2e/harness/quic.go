package harness

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

// HasHTTP3 reports whether the NGINX under test has the module for it.
var HasHTTP3 = sync.OnceValue(func() bool {
	return bytes.Contains(must(exec.Command(NGINX(), "-V").CombinedOutput()), []byte("--with-http_v3_module"))
})

// NGINX is the binary under test.
func NGINX() string {
	path, _ := exec.LookPath("nginx")
	return cmp.Or(os.Getenv("GENKAN_NGINX"), path, "/usr/sbin/nginx")
}

// NeedHTTP3 skips the test on an NGINX that lacks it.
func NeedHTTP3(t testing.TB) {
	t.Helper()
	if !HasHTTP3() {
		t.Skipf("%s lacks ngx_http_v3_module; `make test-http3` runs this test on the image's NGINX", NGINX())
	}
}

// quicClient is the part of a Conn that speaks HTTP/3. It dials on first use, and never again.
type quicClient struct {
	from, to *net.UDPAddr
	config   *tls.Config
	deaf     atomic.Bool

	mu        sync.Mutex
	transport *quic.Transport
	conn      *quic.Conn
	client    *http3.ClientConn
	err       error
}

func newQUICClient(r Request, host string, port int) *quicClient {
	from, to := netip.MustParseAddr(cmp.Or(r.From, ClientIP)), ProxyIP
	if from.Is6() {
		to = ProxyIPv6
	}
	config := r.tlsConfig(host)
	config.NextProtos = []string{http3.NextProtoH3}
	return &quicClient{from: &net.UDPAddr{IP: from.AsSlice()}, to: &net.UDPAddr{IP: net.ParseIP(to), Port: port}, config: config}
}

// lossySocket drops what arrives while deaf is set.
type lossySocket struct {
	net.PacketConn

	deaf *atomic.Bool
}

func (s lossySocket) ReadFrom(data []byte) (int, net.Addr, error) {
	for {
		if size, from, err := s.PacketConn.ReadFrom(data); err != nil || !s.deaf.Load() {
			return size, from, err
		}
	}
}

func init() { _ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true") } // the name and value are valid

func (q *quicClient) open(ctx context.Context) (*http3.ClientConn, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.client != nil || q.err != nil {
		return q.client, q.err
	}
	socket, err := net.ListenUDP("udp", q.from)
	if err != nil {
		return nil, err
	}
	q.transport = &quic.Transport{Conn: lossySocket{socket, &q.deaf}}
	// The client must not give up by itself before a test does, or a hang would look like an end.
	if q.conn, q.err = q.transport.Dial(ctx, q.to, q.config, &quic.Config{HandshakeIdleTimeout: Patience, MaxIdleTimeout: 2 * Patience}); q.err == nil {
		q.client = (&http3.Transport{DisableCompression: true}).NewClientConn(q.conn)
	}
	return q.client, q.err
}

func (q *quicClient) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.conn != nil {
		_ = q.conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "")
	}
	if q.transport != nil {
		_ = q.transport.Close()
		_ = q.transport.Conn.Close()
	}
}

// RoundTrip sends a request in the connection's version of HTTP.
func (c *Conn) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.quic == nil {
		return c.Transport.RoundTrip(request)
	}
	client, err := c.quic.open(request.Context())
	if err != nil {
		return nil, err
	}
	return client.RoundTrip(request)
}

// CloseIdleConnections closes a connection of HTTP/3 even if it is in use.
func (c *Conn) CloseIdleConnections() {
	if c.quic != nil {
		c.quic.close()
	}
	c.Transport.CloseIdleConnections()
}

// LosePackets has a connection of HTTP/3 lose all that Genkan sends it, or no longer.
func (c *Conn) LosePackets(loses bool) { c.quic.deaf.Store(loses) }

// Ended reports whether a connection of HTTP/3 has been made, and is over.
func (c *Conn) Ended() bool {
	c.quic.mu.Lock()
	defer c.quic.mu.Unlock()
	return c.quic.conn != nil && c.quic.conn.Context().Err() != nil
}
