//go:build bench

package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const (
	secureHost = "secure.bench.test"
	origin     = "Origin: https://shop.test"
	hsts       = "max-age=31536000; includeSubDomains"
)

// tlsLoad is traffic from h2load, as Go's client for HTTP/2 costs more than the proxies do.
type tlsLoad struct {
	name    string
	measure measure
	route   secureRoute
	path    string
	// size is that of an answer's body.
	size      int
	arguments []string
	// batch is the number of requests of one h2load, for a load that closes its connections. Others run for a time.
	batch int
}

var tlsLoads = []tlsLoad{
	{name: "https-h2", measure: h2Rates, route: bareSecureRoute(), path: usualPath, size: answerSize, arguments: []string{"-m4"}},
	{name: "annotated", measure: annotatedRates, route: annotatedRoute(), path: usualPath, size: answerSize, arguments: []string{"-m4", "-H", origin}},
	{name: "handshake", measure: handshakeRates, route: bareSecureRoute(), path: usualPath, size: answerSize, arguments: []string{"--h1", "-H", "Connection: close"}, batch: 320},
	{name: "download", measure: downloadRates, route: bareSecureRoute(), path: largePath, size: mib, arguments: []string{"--h1"}},
}

// secureRoute is one route as each proxy is told of it. Traefik reads the Ingress.
type secureRoute struct {
	path        string
	annotations harness.Map
	plain       directives
	haproxy     string
	probe       probe
}

func (route *secureRoute) addHeader(name, value string) {
	route.plain.location += fmt.Sprintf("add_header %s %q always;", name, value)
	route.haproxy += fmt.Sprintf("http-response set-header %s %q\n", name, value)
}

func bareSecureRoute() secureRoute {
	route := secureRoute{path: "Prefix /", plain: bareRoute}
	route.addHeader("Strict-Transport-Security", hsts)
	return route
}

// annotatedRoute has the annotations that are common in public manifests.
func annotatedRoute() secureRoute {
	const pattern = "/api(/|$)(.*)"
	route := secureRoute{
		path: "ImplementationSpecific " + pattern,
		annotations: harness.Map{
			"use-regex": "true", "rewrite-target": "/$2", "enable-cors": "true", "whitelist-source-range": "10.0.0.0/8,192.0.2.0/24",
			"proxy-buffer-size": "16k", "proxy-body-size": "50m", "proxy-read-timeout": "600",
		},
		plain: directives{match: `~* "^` + pattern + `"`, location: `
allow 10.0.0.0/8;
allow 192.0.2.0/24;
deny all;
error_log stderr crit;
client_max_body_size 50m;
proxy_buffer_size 16k;
proxy_buffers 4 16k;
proxy_read_timeout 600s;
rewrite "(?i)` + pattern + `" /$2 break;
` + toApp},
		haproxy: `
http-request deny deny_status 404 unless { path_reg -i '^` + pattern + `' }
http-request deny unless { src 10.0.0.0/8 192.0.2.0/24 }
http-request replace-path '` + pattern + `' '/\2'
`,
		probe: probeAnnotated,
	}
	route.addHeader("Strict-Transport-Security", hsts)
	route.addHeader("Access-Control-Allow-Origin", "*")
	route.addHeader("Access-Control-Allow-Credentials", "true")
	route.addHeader("Access-Control-Allow-Methods", "GET, PUT, POST, DELETE, PATCH, OPTIONS")
	route.addHeader("Access-Control-Allow-Headers", "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization")
	route.addHeader("Access-Control-Max-Age", "1728000")
	return route
}

func probeAnnotated(p *proxy) error {
	ask := newRequest(secureHost, "/api/seen/this", origin)
	c := caller{port: p.tlsPort, serverName: secureHost}
	defer c.hangUp()
	answer, _, err := c.send(ask)
	if err != nil {
		return err
	}
	stranger := caller{port: p.tlsPort, serverName: secureHost, from: "203.0.113.9"}
	return errors.Join(
		wantHeaders(answer.Header, harness.Map{pathHeader: "/seen/this", "Access-Control-Allow-Origin": "*"}),
		stranger.wantStatus(ask, http.StatusForbidden, 1))
}

func (r *run) compareOverTLS(load tlsLoad) {
	route, identity := load.route, harness.CA.Issue("secure", secureHost)
	route.plain.keyPair = filepath.Join(harness.TempDir(r), "secure.pem")
	harness.Check(r, os.WriteFile(route.plain.keyPair, []byte(identity.CertPEM()+identity.KeyPEM()), 0o600))
	ingress := r.fleet.ingress("secure", "site-0")
	ingress.TLS, ingress.Paths = "secure", []string{route.path + " site-0"}
	maps.Copy(ingress.Annotations, route.annotations)
	r.fleet.Put(harness.Secret{Name: "secure", Cert: identity}, ingress)
	defer r.fleet.Remove(ingress)

	plain := launchPlain(r.T, route.plain)
	defer plain.stop()
	r.add(load.measure, plain.name, "", 1)
	for _, launch := range []func() *proxy{
		func() *proxy { return r.launchGenkan(1) },
		func() *proxy { return launchHAProxy(r.T, route.plain.keyPair, route.haproxy) },
		r.launchTraefik,
	} {
		subject := launch()
		pair := []*proxy{subject, plain}
		for _, p := range pair {
			harness.Eventually(r, func() error {
				return (&caller{port: p.tlsPort, serverName: secureHost}).wantStatus(newRequest(secureHost, load.path), http.StatusOK, 1)
			})
		}
		ratio, _ := r.compare(load.name, subject, plain, load.send)
		r.add(load.measure, subject.name, "", ratio)
		for _, p := range pair {
			if err := route.probe.check(p); err != nil {
				r.Errorf("%s, %s: %v", p.name, load.name, err)
			}
		}
		subject.stop()
	}
}

// send implements traffic.
func (load tlsLoad) send(p *proxy, length time.Duration) (total int, err error) {
	if load.batch == 0 {
		return load.h2load(p, fmt.Sprint("-D", length.Milliseconds(), "ms"), length)
	}
	for end := time.Now().Add(length); err == nil && time.Now().Before(end); {
		var answers int
		answers, err = load.h2load(p, fmt.Sprint("-n", load.batch), patience)
		total += answers
	}
	return total, err
}

var cleanSummary = regexp.MustCompile(`(?s)status codes: [1-9]\d* 2xx, 0 3xx, 0 4xx, 0 5xx.*\((\d+)\) data`)

// h2load counts answers by their bytes, so that downloads that the end cuts short count for what they are.
func (load tlsLoad) h2load(p *proxy, bound string, length time.Duration) (answers int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), length+time.Second)
	defer cancel()
	out, err := exec.CommandContext(ctx, "h2load", slices.Concat(load.arguments, []string{
		bound, fmt.Sprint("-c", loadConnections), fmt.Sprint("--connect-to=", harness.ProxyIP, ":", p.tlsPort), "https://" + secureHost + load.path,
	})...).CombinedOutput()
	if ctx.Err() != nil { // h2load can miss its own end if a connection closes just then
		return 0, errSpoiled
	}
	summary := cleanSummary.FindSubmatch(out)
	if err == nil && summary == nil {
		err = errors.New("not every request has succeeded")
	}
	if err != nil {
		return 0, fmt.Errorf("%s, %s: h2load: %w\n%s", p.name, load.name, err, out)
	}
	if !slices.Contains(load.arguments, "--h1") && !strings.Contains(string(out), "Application protocol: h2") {
		return 0, fmt.Errorf("%s does not speak HTTP/2", p.name)
	}
	bytes, err := strconv.Atoi(string(summary[1]))
	return bytes / load.size, err
}
