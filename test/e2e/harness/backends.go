package harness

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/fcgi"
	"net/netip"
	"strings"
	"time"

	"github.com/coder/websocket"
)

// Protocol is what a Service's pods speak. Its value is the port that they speak it on.
type Protocol int32

// The protocols. Every pod listens for all of them but UDP.
const (
	HTTP     Protocol = 9000 // HTTP/1 and cleartext HTTP/2; echoes WebSocket messages
	TLS      Protocol = 9443 // the same with a certificate from CA for backend.internal
	FastCGI  Protocol = 9001 // fcgi.ProcessEnv(hit.Request) has the parameters
	TCP      Protocol = 9002 // answers each line with "POD read LINE"
	UDP      Protocol = 9003 // answers each datagram with "POD read DATAGRAM"
	GRPC     Protocol = 9004 // see Tenant.GRPC
	GRPCS    Protocol = 9005 // the same over TLS
	Refusing Protocol = 9009 // nothing listens
)

const servedBy = "served by "

type podKey struct{}

// Reply scripts a backend's answer: n.Handle("app", Reply{Status: 503}.ServeHTTP).
type Reply struct {
	Status  int           // 200 if zero
	Headers []string      // "Name: value"
	Padding int           // bytes after the line "served by POD"
	Delay   time.Duration // before the first byte
}

func (reply Reply) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-time.After(reply.Delay):
	case <-r.Context().Done():
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	for _, line := range reply.Headers {
		name, value, _ := strings.Cut(line, ": ")
		if strings.EqualFold(name, "Content-Type") {
			w.Header().Del(name)
		}
		w.Header().Add(name, value)
	}
	w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
	name, _ := r.Context().Value(podKey{}).(string)
	fmt.Fprintf(w, "%s%s\n%s", servedBy, name, strings.Repeat("x", reply.Padding))
}

// startBackends opens one listener per protocol for all pods, which differ by local address.
func startBackends() error {
	secure := &tls.Config{
		Certificates: []tls.Certificate{CA.Issue("backend", "backend.internal").Pair()},
		ClientAuth:   tls.RequestClientCert,
	}
	plain := func(l net.Listener) error { return httpServer(nil).Serve(l) }
	encrypted := func(l net.Listener) error { return httpServer(secure.Clone()).ServeTLS(l, "", "") }
	for port, serve := range map[Protocol]func(net.Listener) error{
		HTTP: plain, 80: plain, 4180: plain, TLS: encrypted, 443: encrypted,
		FastCGI: eachConnection(serveFastCGI), TCP: eachConnection(serveLines),
		GRPC: grpcServer(nil).Serve, GRPCS: grpcServer(secure).Serve,
	} {
		listener, err := net.Listen("tcp", fmt.Sprint(":", port))
		if err != nil {
			return err
		}
		go func() { panic(serve(listener)) }()
	}
	return nil
}

func httpServer(secure *tls.Config) *http.Server {
	server := &http.Server{
		Protocols: new(http.Protocols),
		TLSConfig: secure,
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
			if p, ok := podAt(local); ok {
				p.ServeHTTP(w, r)
			} else {
				http.Error(w, "no pod has this address", http.StatusTeapot)
			}
		}),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return server
}

func (p pod) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a cut-off body is recorded as far as it came
	handler := p.record(r, body)
	r = r.WithContext(context.WithValue(r.Context(), podKey{}, p.name))
	r.Body = io.NopCloser(bytes.NewReader(body))
	switch {
	case handler != nil:
		handler(w, r)
	case r.Header.Get("Sec-WebSocket-Key") != "":
		echoWebSocket(w, r)
	default:
		Reply{}.ServeHTTP(w, r)
	}
}

func echoWebSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	stream := websocket.NetConn(context.WithoutCancel(r.Context()), conn, websocket.MessageText)
	defer stream.Close()
	_, _ = io.Copy(stream, stream)
}

func eachConnection(serve func(pod, net.Conn)) func(net.Listener) error {
	return func(listener net.Listener) error {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return err
			}
			if p, ok := podAt(conn.LocalAddr()); ok {
				go serve(p, conn)
			} else {
				conn.Close()
			}
		}
	}
}

// serveFastCGI gives each connection its own server, as package fcgi hides the local address.
func serveFastCGI(p pod, conn net.Conn) { _ = fcgi.Serve(&oneConnection{conn: conn}, p) }

type oneConnection struct {
	net.Listener

	conn net.Conn
}

func (l *oneConnection) Accept() (conn net.Conn, err error) {
	conn, l.conn = l.conn, nil
	if conn == nil {
		return nil, errors.New("the one connection is taken")
	}
	return conn, nil
}

func serveLines(p pod, conn net.Conn) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		fmt.Fprintln(conn, p.name, "read", lines.Text())
	}
}

// listenUDP binds the pod's own address, so that its answers come from there.
func (n *Tenant) listenUDP(address netip.Addr, name string) {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, uint16(UDP))))
	if err != nil {
		return // the pod listens already
	}
	n.t.Cleanup(func() { conn.Close() })
	go func() {
		for buffer := make([]byte, 65536); ; {
			size, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(fmt.Appendf(nil, "%s read %s", name, buffer[:size]), from)
		}
	}()
}
