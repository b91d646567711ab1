package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversKeyEffects(TestTLSKeys, tlsKeyEffects)

func TestTLSKeys(t *testing.T) {
	t.Parallel()
	runKeyEffects(t, tlsKeyEffects)
}

// returningClient is a request whose repeats offer the session of the first.
func returningClient() harness.Request {
	sessions := tls.NewLRUClientSessionCache(1)
	return harness.Request{URL: "https://{host}/", TLS: func(config *tls.Config) { config.ClientSessionCache = sessions }}
}

// recordSizes notes the largest TLS record that passes.
type recordSizes struct {
	net.Conn

	received []byte
}

func (c *recordSizes) Read(data []byte) (int, error) {
	size, err := c.Conn.Read(data)
	c.received = append(c.received, data[:size]...)
	return size, err
}

func (c *recordSizes) largest() (most int) {
	const header, encrypted = 5, 23 // a post-quantum ServerHello is larger than the buffer
	for rest := c.received; len(rest) >= header; {
		size := int(binary.BigEndian.Uint16(rest[3:]))
		if rest[0] == encrypted {
			most = max(most, size)
		}
		rest = rest[min(len(rest), header+size):]
	}
	return most
}

var tlsKeyEffects = []keyEffect{
	{
		settings: harness.Map{"ssl-protocols": "TLSv1.2", "ssl-ciphers": "ECDHE-ECDSA-AES256-GCM-SHA384", "ssl-ecdh-curve": "secp521r1:prime256v1"},
		tls:      true,
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			state := n.Get("https://{host}/").TLS
			if state.Version != tls.VersionTLS12 || state.CipherSuite != aes256Suite || state.CurveID != tls.CurveP521 {
				t.Errorf("the handshake chose %s, %s and %s", tls.VersionName(state.Version), tls.CipherSuiteName(state.CipherSuite), state.CurveID)
			}
			wantNoAnswer(t, n, offering("{host}", aes128Suite), "that cipher is not listed")
		},
	},
	{
		settings: harness.Map{"ssl-buffer-size": "1k", "ssl-session-timeout": "77"},
		with:     harness.Map{"ssl-session-tickets": "true"},
		tls:      true,
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			n.Handle("app", harness.Reply{Padding: 50_000}.ServeHTTP)
			raw := &recordSizes{Conn: dialPort(t, n, harness.Request{}, g.HTTPSPort)}
			awaitClose(t, tls.Client(raw, &tls.Config{InsecureSkipVerify: true, ServerName: n.Host}), n.Expand("GET / HTTP/1.0\r\nHost: {host}\r\n\r\n"))
			if size := raw.largest(); size < 1024 || size > 1100 {
				t.Errorf("the largest record has %d bytes", size)
			}

			// A ticket says how long it is good for, which Go's client does not show.
			out, err := exec.CommandContext(t.Context(), "openssl", "s_client", "-tls1_2", "-connect", fmt.Sprint("127.0.0.1:", g.HTTPSPort)).CombinedOutput()
			if err != nil || !strings.Contains(string(out), "lifetime hint: 77 ") {
				t.Errorf("the session does not last 77 s: %v\n%s", err, out)
			}
		},
	},
	{
		settings: harness.Map{"ssl-session-cache": "false"},
		tls:      true,
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			resumes := func() bool {
				request := returningClient()
				n.Do(request)
				return n.Do(request).TLS.DidResume
			}
			if resumes() {
				t.Error("a session was resumed with neither a cache nor tickets")
			}
			g.Configure(nil).Sync()
			if !resumes() {
				t.Error("by default a session was not resumed")
			}
		},
	},
	{
		settings: harness.Map{"ssl-session-tickets": "true", "ssl-session-ticket-key": ticketKey},
		with:     harness.Map{"ssl-session-cache": "false"},
		tls:      true,
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			request := returningClient()
			request.URL = n.Expand(request.URL)
			n.Do(request)
			replica := g.Replica().Start()
			defer replica.Stop()
			if !replica.Do(request).TLS.DidResume {
				t.Error("another replica did not take the ticket")
			}
			if strings.Contains(g.Conf()+g.Stderr(), ticketKey) {
				t.Error("the key is in nginx.conf or in the log")
			}
		},
	},
	{
		settings: harness.Map{"ssl-dh-param": "{ns}/dh"},
		prepare: func(t *testing.T, n *harness.Tenant) {
			group, err := exec.CommandContext(t.Context(), "openssl", "genpkey", "-genparam", "-algorithm", "DH", "-pkeyopt", "group:ffdhe2048").Output()
			harness.Check(t, err)
			n.Put(harness.Secret{Name: "dh", Data: harness.Map{"dhparam.pem": string(group)}})
		},
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			// Go has no DHE ciphers, nor has every OpenSSL, so no handshake can show the parameters.
			if !strings.Contains(g.Conf(), "ssl_dhparam ") {
				t.Error("NGINX does not run with the parameters")
			}
			junk := pem.EncodeToMemory(&pem.Block{Type: "DH PARAMETERS", Bytes: []byte("junk")})
			n.Apply(harness.Secret{Name: "dh", Data: harness.Map{"dhparam.pem": string(junk)}})
			n.AwaitStderr("{ns}/dh", "refused by NGINX")
			n.Get("https://{host}/").Want(200)
		},
	},
}

var ticketKey = base64.StdEncoding.EncodeToString([]byte(strings.Repeat("0123456789", 8)))
