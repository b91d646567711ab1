package recording

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var (
	requestID  = regexp.MustCompile(`^[0-9a-f]{32}$`)
	podNumber  = regexp.MustCompile(`-\d+$`)
	longCookie = regexp.MustCompile(`^([^=]+)=[^;]{12,}`)
	expiry     = regexp.MustCompile(`(?i)expires=[^;]+`)
)

// stable replaces what differs from run to run.
func stable(name, value string) string {
	switch {
	case requestID.MatchString(value):
		return "<id>"
	case strings.HasPrefix(value, "-----BEGIN%20CERTIFICATE"):
		return "<certificate>"
	case name == "set-cookie" || name == "cookie":
		value = expiry.ReplaceAllString(longCookie.ReplaceAllString(value, "$1=<opaque>"), "Expires=<date>")
		parts := strings.Split(value, "; ")
		slices.Sort(parts[1:])
		return strings.Join(parts, "; ")
	case name == "expires" && len(value) > 20:
		return "<date>"
	case len(value) > 400:
		return fmt.Sprintf("<%d bytes>", len(value))
	}
	return value
}

func headerLines(header http.Header) (lines []string) {
	for name, values := range header {
		name = strings.ToLower(name)
		for _, value := range values {
			lines = append(lines, name+": "+stable(name, value))
		}
	}
	slices.Sort(lines)
	return lines
}

func describeResponse(response *harness.Response, showBody bool) []string {
	lines := []string{fmt.Sprint("< ", response.StatusCode)}
	if response.ProtoMajor >= 2 {
		lines[0] += fmt.Sprint(" over HTTP/", response.ProtoMajor)
	}
	if response.TLS != nil {
		name := "self-signed default"
		if response.TLS.PeerCertificates[0].CheckSignatureFrom(harness.CA.Cert) == nil {
			name = response.Certificate()
		}
		lines = append(lines, "< certificate "+name)
	}
	for _, line := range slices.Concat(headerLines(comparedHeaders(response, showBody)), headerLines(response.Trailer)) {
		lines = append(lines, "< "+line)
	}
	if first, _, _ := strings.Cut(response.Text, "\n"); showBody || response.Pod() != "" {
		if response.TLS != nil && response.Certificate() == "backend" {
			first = strings.TrimSuffix(first, "-cluster-ip") // passthrough may dial the Service or a pod
		}
		lines = append(lines, strings.TrimSpace("< body "+podNumber.ReplaceAllString(strings.TrimSpace(first), "")))
	}
	return lines
}

func comparedHeaders(response *harness.Response, showBody bool) http.Header {
	header := response.Header.Clone()
	for _, framing := range []string{"Date", "Content-Length", "Connection"} {
		header.Del(framing)
	}
	if header.Get("Vary") == "Origin" { // ingress-nginx omits it with CORS, to the harm of caches
		header.Del("Vary")
	}
	if response.Pod() == "" && header.Get("Content-Encoding") == "" {
		header.Del("Strict-Transport-Security") // ingress-nginx sets it on only some of its own answers
	}
	if !showBody {
		header.Del("Content-Type")
	}
	return header
}

// usualHeaders is what a backend gets when nothing is configured. Transcripts list departures from it.
func (p *player) usualHeaders(r request) []string {
	target, from := p.tenant.Target(harness.Request{URL: r.URL}), cmp.Or(r.From, harness.ClientIP)
	return []string{
		"host: " + target.Host, "user-agent: " + harness.UserAgent, "x-request-id: <id>", "x-real-ip: " + from,
		"x-forwarded-for: " + from, "x-forwarded-host: " + target.Host,
		"x-forwarded-port: " + harness.Map{"http": strconv.Itoa(p.genkan.HTTPPort), "https": "443"}[target.Scheme],
		"x-forwarded-proto: " + target.Scheme, "x-forwarded-scheme: " + target.Scheme, "x-scheme: " + target.Scheme,
	}
}

func describeHit(hit harness.Hit, usual []string) []string {
	// For error pages and mirrors, the HTTP version and extra forwarding headers are free.
	loose := hit.Service == "errors" || hit.Service == "shadow"
	header := hit.Header.Clone()
	header.Set("Host", hit.Host)
	if header.Get("Connection") == "close" {
		header.Del("Connection")
	}
	if len(hit.Content) == 0 {
		header.Del("Content-Length")
	}
	lines := []string{requestLine(hit, loose)}
	for _, line := range headerLines(header) {
		if !slices.Contains(usual, line) {
			lines = append(lines, hit.Service+": "+line)
		}
	}
	var missing []string
	for _, line := range usual {
		if name, _, _ := strings.Cut(line, ": "); header.Get(name) == "" {
			missing = append(missing, name)
		}
	}
	if missing != nil && !loose {
		lines = append(lines, hit.Service+": without "+strings.Join(missing, " "))
	}
	return lines
}

func requestLine(hit harness.Hit, anyVersion bool) string {
	line := fmt.Sprintf("%s: %s %s", hit.Service, hit.Method, hit.RequestURI)
	if !anyVersion {
		line += " " + hit.Proto
	}
	if len(hit.Content) > 0 {
		line += fmt.Sprintf(", %d bytes", len(hit.Content))
	}
	if hit.TLS != nil {
		line += fmt.Sprintf(", TLS, SNI %q", hit.TLS.ServerName)
		if len(hit.TLS.PeerCertificates) > 0 {
			line += ", client " + hit.TLS.PeerCertificates[0].Subject.CommonName
		}
	}
	return line
}
