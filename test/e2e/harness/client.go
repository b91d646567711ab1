package harness

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
)

// Addresses of the private network. A client may also use any other in 192.0.2.0/24,
// 198.51.100.0/24, 203.0.113.0/24 or 2001:db8::/32.
const (
	ProxyIP   = "10.99.0.1"
	ProxyIPv6 = "fd00:99::1"
	ClientIP  = "192.0.2.10"
)

// UserAgent is what requests carry unless they say otherwise.
const UserAgent = "lab"

var errClosed = errors.New("the connection was closed")

// Request is an HTTP request and the way that it reaches Genkan. Its zero value gets the root of
// the tenant's host over HTTP.
type Request struct {
	URL     string // whole, or a path on the tenant's host; the path is sent byte for byte
	Method  string
	Headers []string // "Name: value"
	Body    []byte
	Stream  io.Reader // a body of unknown length, in place of Body

	Port     int    // one of a Gateway's, in place of the HTTP or HTTPS port
	From     string // the client's address; ClientIP if empty
	ProxyFor string // the client in a PROXY header, which is sent anyway if the ConfigMap asks for one; None sends none

	SNI  string            // the URL's host if empty; None sends none
	Cert *Identity         // a client certificate
	TLS  func(*tls.Config) // further changes; the server's certificate is never verified
	H2   bool              // HTTP/2, over TLS
	H3   bool              // HTTP/3; see NeedHTTP3
}

// Dial opens a TCP connection to one of Genkan's ports, with the request's From and ProxyFor.
func (n *Tenant) Dial(r Request, port int) (PatientConn, error) {
	conn, err := n.dial(r, port)
	return PatientConn{conn}, err
}

// dial sets no deadline, for HTTP and gRPC clients: they keep reading while the connection is idle.
func (n *Tenant) dial(r Request, port int) (net.Conn, error) {
	from, to := netip.MustParseAddr(cmp.Or(r.From, ClientIP)), ProxyIP
	if from.Is6() {
		to = ProxyIPv6
	}
	dialer := net.Dialer{Timeout: Patience, LocalAddr: &net.TCPAddr{IP: from.AsSlice()}}
	conn, err := dialer.Dial("tcp", net.JoinHostPort(to, strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	front, isWeb := map[int]int{n.genkan.HTTPPort: 80, n.genkan.HTTPSPort: 443}[port]
	if r.ProxyFor == "" && isWeb && n.genkan.proxied.Load() {
		r.ProxyFor = from.String()
	}
	switch {
	case strings.Contains(r.ProxyFor, ":"):
		fmt.Fprintf(conn, "PROXY TCP6 %s 2001:db8::1 40000 %d\r\n", r.ProxyFor, cmp.Or(front, port))
	case r.ProxyFor != "" && r.ProxyFor != None:
		fmt.Fprintf(conn, "PROXY TCP4 %s 198.51.100.1 40000 %d\r\n", r.ProxyFor, cmp.Or(front, port))
	}
	return conn, nil
}

func (r Request) tlsConfig(host string) *tls.Config {
	config := &tls.Config{InsecureSkipVerify: true, ServerName: cmp.Or(r.SNI, host)}
	if r.SNI == None {
		config.ServerName = ProxyIP // Go sends no SNI for an address
	}
	if r.Cert != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(r.Cert.Pair()), nil }
	}
	if r.TLS != nil {
		r.TLS(config)
	}
	return config
}

// Target is the request's whole URL.
func (n *Tenant) Target(r Request) *url.URL {
	raw := n.Expand(cmp.Or(r.URL, "/"))
	if raw[0] == '/' {
		raw = "http://" + n.Host + raw
	}
	scheme, rest, _ := strings.Cut(raw, "://")
	authority, path, _ := strings.Cut(rest, "/")
	if strings.HasPrefix(path, "/") { // Opaque would read a leading // as an authority
		return must(url.Parse(raw))
	}
	return &url.URL{Scheme: scheme, Host: authority, Opaque: "/" + path}
}

// Conn is one kept-alive connection. Once Genkan has closed it, it never connects again, so an
// answer shows that it stayed open.
type Conn struct {
	*http.Transport // for other clients, such as a WebSocket's

	tenant *Tenant
	quic   *quicClient // nil unless it speaks HTTP/3
	// over is set once no further connection may be made.
	over atomic.Bool
}

// watchedConn notes when the other side ends the connection.
type watchedConn struct {
	net.Conn

	ended *atomic.Bool
}

func (c watchedConn) note(size int, err error) (int, error) {
	if err != nil && !errors.Is(err, net.ErrClosed) {
		c.ended.Store(true)
	}
	return size, err
}

func (c watchedConn) Read(data []byte) (int, error)  { return c.note(c.Conn.Read(data)) }
func (c watchedConn) Write(data []byte) (int, error) { return c.note(c.Conn.Write(data)) }

// Connect returns a connection made as r says, on first use. It closes when the test ends.
func (n *Tenant) Connect(r Request) *Conn {
	conn := n.connect(r, false)
	n.t.Cleanup(conn.CloseIdleConnections)
	return conn
}

// With again, it does as HTTP/2 clients do when a retiring worker says that it took no request: it connects anew.
func (n *Tenant) connect(r Request, again bool) *Conn {
	target, port := n.Target(r), n.genkan.HTTPPort
	if target.Scheme == "https" {
		port = n.genkan.HTTPSPort
	}
	r.SNI, port = n.Expand(r.SNI), cmp.Or(r.Port, port)
	c := &Conn{tenant: n}
	if r.H3 {
		c.quic = newQUICClient(r, target.Hostname(), port)
	}
	c.Transport = &http.Transport{
		DisableCompression: true, ForceAttemptHTTP2: r.H2, MaxConnsPerHost: 1, TLSClientConfig: r.tlsConfig(target.Hostname()),
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			// On a busy machine net/http drops sound connections by itself. Under TLS that cannot be told from Genkan's doing.
			if c.over.Swap(target.Scheme == "https") && !again {
				c.over.Store(true)
				return nil, errClosed
			}
			conn, err := n.dial(r, port)
			if err != nil {
				return nil, err
			}
			return watchedConn{conn, &c.over}, nil
		},
	}
	return c
}

// Open sends a request and returns at the answer's header. The caller closes the body.
func (c *Conn) Open(ctx context.Context, r Request) (*http.Response, error) {
	request := &http.Request{Method: cmp.Or(r.Method, http.MethodGet), URL: c.tenant.Target(r), Header: http.Header{}}
	if r.Stream != nil {
		request.Body, request.ContentLength = io.NopCloser(r.Stream), -1
	} else if len(r.Body) > 0 {
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(r.Body)), int64(len(r.Body))
	}
	for _, line := range c.tenant.expandAll(r.Headers) {
		name, value, _ := strings.Cut(line, ": ")
		request.Header.Add(name, value)
	}
	if request.Header["User-Agent"] == nil {
		request.Header.Set("User-Agent", UserAgent)
	}
	request.Host = request.Header.Get("Host")
	answer, err := c.RoundTrip(request.WithContext(ctx))
	if err == nil && answer.Close {
		c.over.Store(true)
	}
	return answer, err
}

// Send makes a request and reads the whole answer.
func (c *Conn) Send(r Request) (*Response, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	before := c.tenant.hitCount()
	answer, err := c.Open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err != nil && answer.StatusCode < http.StatusBadRequest { // a refused upload may end in a reset
		return nil, err
	}
	return &Response{Response: answer, Text: string(body), Hits: c.tenant.hitsSince(before), t: c.tenant.t}, nil
}

// Get is Send for a URL and header lines. It ends the test if there is no answer.
func (c *Conn) Get(url string, headers ...string) *Response {
	c.tenant.t.Helper()
	response, err := c.Send(Request{URL: url, Headers: headers})
	Check(c.tenant.t, err)
	return response
}

// Send makes a request on a new connection.
func (n *Tenant) Send(r Request) (*Response, error) {
	conn := n.connect(r, r.H2)
	defer conn.CloseIdleConnections()
	return conn.Send(r)
}

// Do is Send for a request that must get an answer.
func (n *Tenant) Do(r Request) *Response {
	n.t.Helper()
	response, err := n.Send(r)
	if err != nil {
		n.t.Fatalf("%s: %v", n.Expand(cmp.Or(r.URL, "/")), err)
	}
	return response
}

// Get is Do for a URL and header lines.
func (n *Tenant) Get(url string, headers ...string) *Response {
	n.t.Helper()
	return n.Do(Request{URL: url, Headers: headers})
}

// Await repeats a request until the answer has the status.
func (n *Tenant) Await(r Request, status int) *Response {
	n.t.Helper()
	return n.AwaitThat(r, func(response *Response) bool { return response.StatusCode == status })
}

// AwaitThat repeats a request until the answer is good.
func (n *Tenant) AwaitThat(r Request, good func(*Response) bool) (response *Response) {
	n.t.Helper()
	Eventually(n.t, func() (err error) {
		if response, err = n.Send(r); err == nil && !good(response) {
			return fmt.Errorf("the answer is still %s", response)
		}
		return err
	})
	return response
}
