package nginx

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"time"
)

// knownVersions pass every probe.
const knownVersions = "NGINX 1.22.1 with Lua module 0.10.23 (Debian 12), and NGINX 1.26.3 with Lua module 0.10.28 (Debian 13 and Genkan's image)"

// probe checks one way in which the Lua reaches past NGINX's public API. It runs in lua/genkan/ffi/probes.lua.
type probe struct {
	name string
	// Either neededFor says what Genkan cannot do without it, or fallback what changes without it.
	neededFor, fallback string
}

// probes has the needed ones first, so that no other can have harmed the process that they run in.
var probes = []probe{
	{name: "ctx", neededFor: "keep a request's state across internal redirects"},
	{name: "override", neededFor: "set the client's address from a forwarded header"},
	{name: "crypt", neededFor: "check passwords"},
	{name: "openssl", neededFor: "verify client certificates"},
	{name: "variables", fallback: "variables are set through ngx.var, which takes more CPU time"},
	{name: "body_length", fallback: "every HTTP/2 request without a length is read as if it had a body, which takes more CPU time"},
	{name: "regex_cache", fallback: "regexes that are no longer used stay compiled until their cache is full"},
	{name: "client_socket", fallback: "a call to an auth service may go on after its client has left, and a refused HTTP/2 client keeps its connection"},
	{name: "backend_socket", fallback: "a route's timeouts bound only the pauses of a response, and do not end one that keeps dripping"},
	{name: "request_target", fallback: "a route's URLRewrite turns %2F into a slash for backends that speak HTTP/2"},
	{name: "error_line", fallback: "NGINX's errors about a backend do not name the route, the pod and the request ID"},
	{name: "request_times", fallback: "request metrics are read through ngx.var, which takes more CPU time"},
}

// quicProbe runs only where HTTP/3 is wanted and NGINX has its module.
var quicProbe = probe{name: "quic", fallback: "HTTP/3 is off"}

// probe runs the probes, and returns the names of those that failed and have a fallback. They run in an NGINX
// of their own, since reading a structure of another layout may end the process.
func (n *NGINX) probe(ctx context.Context) (map[string]bool, error) {
	dir := filepath.Join(n.folder.Work, "probe")
	defer os.RemoveAll(dir)
	err := os.Mkdir(dir, 0o700)
	if err == nil {
		err = writeRevokedIdentity(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("prepare NGINX's probes: %w", err)
	}
	failed, left := map[string]bool{}, probes
	if n.options.HTTP3 && n.Install.hasQUIC {
		left = append(slices.Clone(left), quicProbe)
	}
	for len(left) > 0 {
		results, err := n.runProbes(ctx, dir, left)
		if err != nil {
			return nil, err
		}
		for i, result := range results {
			switch p := left[i]; {
			case result == "ok":
			case p.neededFor != "":
				return nil, fmt.Errorf("%s fails the probe %q, so Genkan could not %s: %s. These are known to work: %s",
					n.Install.Binary, p.name, p.neededFor, result, knownVersions)
			default:
				slog.Warn("NGINX fails a probe, so Genkan uses a fallback", "probe", p.name, "cause", result, "effect", p.fallback, "known", knownVersions)
				failed[p.name] = true
			}
		}
		left = left[len(results):]
	}
	return failed, nil
}

// runProbes returns "ok" or the cause of failure for each probe, up to and including one that ends NGINX.
func (n *NGINX) runProbes(ctx context.Context, dir string, list []probe) ([]string, error) {
	data := struct {
		Dir, Lua, User, Names string
		QUIC                  bool
	}{Dir: dir, Lua: n.folder.Lua, User: n.folder.user, QUIC: slices.Contains(list, quicProbe)}
	for _, p := range list {
		data.Names += p.name + " "
	}
	var text, stdout, stderr bytes.Buffer
	conf := filepath.Join(dir, "nginx.conf")
	err := template.Must(template.New("").Funcs(functions(n.Install.Module, nil)).Parse(probeTemplate)).Execute(&text, data)
	if err = errors.Join(err, os.WriteFile(conf, text.Bytes(), 0o600),
		os.RemoveAll(filepath.Join(dir, "http.sock")), os.RemoveAll(filepath.Join(dir, "tls.sock")), os.RemoveAll(filepath.Join(dir, "quic.sock"))); err != nil {
		return nil, fmt.Errorf("prepare NGINX's probes: %w", err)
	}
	bounded, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	cmd := exec.CommandContext(bounded, n.Install.Binary, "-p", dir+"/", "-e", "stderr", "-c", conf)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	err = cmd.Run()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	results := strings.FieldsFunc(stdout.String(), func(r rune) bool { return r == '\n' })
	if len(results) < len(list) {
		return append(results, strings.TrimSpace(fmt.Sprintf("NGINX ended (%v) %s", err, &stderr))), nil
	}
	return results[:len(list)], nil
}

// writeRevokedIdentity writes a certificate and its key to probe.pem, and to ca.pem its CA and a list that revokes it.
func writeRevokedIdentity(dir string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	from, until := time.Now().Add(-24*time.Hour), time.Now().Add(24*time.Hour)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "probe CA"}, SubjectKeyId: []byte("probe CA"), NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	leaf := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "probe"}, NotBefore: from, NotAfter: until}
	list := &x509.RevocationList{
		Number: big.NewInt(1), ThisUpdate: from, NextUpdate: until,
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: leaf.SerialNumber, RevocationTime: from}},
	}
	caDER, caErr := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	leafDER, leafErr := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), key)
	listDER, listErr := x509.CreateRevocationList(rand.Reader, list, ca, key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	return errors.Join(caErr, leafErr, listErr, keyErr, writeFiles(map[string][]byte{
		filepath.Join(dir, "probe.pem"): slices.Concat(encode("CERTIFICATE", leafDER), encode("PRIVATE KEY", keyDER)),
		filepath.Join(dir, "ca.pem"):    slices.Concat(encode("CERTIFICATE", caDER), encode("X509 CRL", listDER)),
	}))
}
