package value

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
)

// Variables lists the variables that a tenant may read. They describe the request
// and its route, and none holds anything of Genkan's or of another tenant's.
var Variables = strings.Fields(`
	args best_http_host binary_remote_addr body_bytes_sent bytes_sent connection connection_requests
	connection_upgrade content_length content_type document_uri escaped_request_uri genkan_port_suffix
	genkan_trimmed_uri host hostname http2 https ingress_name is_args location_path msec namespace opentelemetry_context_traceparent
	opentelemetry_context_tracestate opentelemetry_span_id opentelemetry_trace_id pass_access_scheme pass_port
	proxy_add_x_forwarded_for proxy_alternative_upstream_name proxy_host proxy_protocol_addr proxy_protocol_port
	proxy_protocol_server_addr proxy_protocol_server_port proxy_upstream_name query_string realip_remote_addr
	realip_remote_port remote_addr remote_port remote_user req_id request request_id request_length request_method
	request_time request_uri scheme server_addr server_name server_port server_protocol service_name service_port
	ssl_cipher ssl_client_escaped_cert ssl_client_fingerprint ssl_client_i_dn ssl_client_i_dn_legacy ssl_client_s_dn
	ssl_client_s_dn_legacy ssl_client_serial ssl_client_v_end ssl_client_v_remain ssl_client_v_start
	ssl_client_verify ssl_protocol ssl_server_name ssl_session_id ssl_session_reused status time_iso8601 time_local
	upstream_addr upstream_connect_time upstream_header_time upstream_response_length upstream_response_time
	upstream_status uri`)

// VariablePrefixes lists the families of variables that a tenant may read.
var VariablePrefixes = []string{"arg_", "cookie_", "geoip2_", "http_", "sent_http_", "upstream_cookie_", "upstream_http_"}

// IsVariable reports whether every tenant may read the variable.
func IsVariable(name string) bool {
	return slices.Contains(Variables, name) ||
		slices.ContainsFunc(VariablePrefixes, func(p string) bool { return len(name) > len(p) && strings.HasPrefix(name, p) })
}

// Scope holds the variables that a text may read besides the common ones. It is
// the one way in which text with $variables becomes a template.
type Scope struct {
	// Own variables are set by compiled snippets, and live in Lua.
	Own []string
	// Native variables are declared in nginx.conf, by raw snippets.
	Native []string
	// Trusted text, the administrator's, may read any variable of NGINX.
	Trusted bool
}

var variableSyntax = regexp.MustCompile(`\$(?:([1-9])|\{(\w+)\}|(\w+)|)`)

// Text compiles text that may hold any character.
func (s Scope) Text(text string) (model.Template, error) {
	template, at := model.Template{""}, 0
	for _, m := range variableSyntax.FindAllStringIndex(text, -1) {
		name := strings.ToLower(strings.Trim(text[m[0]:m[1]], "${}"))
		template[len(template)-1] += text[at:m[0]]
		at = m[1]
		if name == "literal_dollar" {
			template[len(template)-1] += "$"
			continue
		}
		resolved, err := s.resolve(name)
		if err != nil {
			return nil, err
		}
		template = append(template, resolved, "")
	}
	template[len(template)-1] += text[at:]
	return template, nil
}

func (s Scope) resolve(name string) (string, error) {
	switch {
	case name == "":
		return "", errors.New("has a $ with no variable's name; write ${literal_dollar} for the sign itself")
	case slices.Contains(s.Own, name):
		return "." + name, nil
	case len(name) == 1 && name >= "1" && name <= "9", IsVariable(name), slices.Contains(s.Native, name),
		s.Trusted && !strings.HasPrefix(name, "genkan_"):
		return name, nil
	}
	return "", fmt.Errorf("reads $%s, which is not a variable that an Ingress may read; the nearest is $%s",
		name[:min(len(name), 60)], Nearest(name, Variables))
}

// Line compiles text that is bound for a header or a URL.
func (s Scope) Line(text string) (model.Template, error) {
	if _, err := ParseLine(text); err != nil {
		return nil, err
	}
	return s.Text(text)
}

// Link compiles a place to send a client to: a URL, or a path on the same host.
func (s Scope) Link(text string) (model.Template, error) {
	template, err := s.Line(text)
	if err == nil && !IsLink(template) {
		return nil, errors.New("is not a URL; write for example https://example.com/path")
	}
	return template, err
}

// IsLink reports whether compiled text starts as a URL or a path does, or with a variable.
func IsLink(template model.Template) bool {
	return template[0] == "" && len(template) > 1 || strings.HasPrefix(template[0], "/") || strings.Contains(strings.Join(template, ""), "://")
}

// URL is a URL that NGINX will call.
type URL struct {
	Template model.Template
	// Host is empty if variables decide it.
	Host string
	// Bare says that nothing follows the host and port.
	Bare bool
}

var hostSyntax = regexp.MustCompile(`^(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?$`)

// URL compiles an http or https URL.
func (s Scope) URL(text string) (URL, error) {
	template, err := s.Line(text)
	if err != nil {
		return URL{}, err
	}
	const unknown = "00000" // stands in for a variable; valid as a name and as a port
	var sample strings.Builder
	for i, part := range template {
		switch {
		case i%2 == 0:
			sample.WriteString(part)
		case part == "scheme" || part == "pass_access_scheme":
			sample.WriteString("http")
		case part == "request_uri" || part == "uri" || part == "document_uri":
			sample.WriteString("/")
		default:
			sample.WriteString(unknown)
		}
	}
	scheme, rest, _ := strings.Cut(sample.String(), "://")
	authority := rest[:strings.IndexAny(rest+"/", "/?#")]
	m := hostSyntax.FindStringSubmatch(authority)
	if scheme = strings.ToLower(scheme); scheme != "http" && scheme != "https" || m == nil || strings.Contains(rest, " ") {
		return URL{}, errors.New("is not an http or https URL; write for example http://auth.shop.svc.cluster.local/check")
	}
	if port, _ := strconv.Atoi(m[1]); port > 65535 {
		return URL{}, errors.New("has a port above 65535")
	}
	parsed := URL{Template: template, Bare: authority == rest}
	if host := (&url.URL{Host: authority}).Hostname(); !strings.Contains(host, unknown) {
		parsed.Host = host
	}
	return parsed, nil
}

// Trusted is the scope of the administrator's own text.
var Trusted = Scope{Trusted: true}

// Header reads a header whose value may hold variables.
func (s Scope) Header(name, text string) (header model.Header, err error) {
	if header.Name, err = ParseHeaderName(name); err == nil {
		header.Value, err = s.Line(strings.TrimSpace(text))
	}
	return header, err
}
