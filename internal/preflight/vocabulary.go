package preflight

import (
	_ "embed" // for the directives
	"slices"
	"strings"
	"sync"

	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// Place is a context of nginx.conf.
type Place string

// The places that snippets are written for.
const (
	Main     Place = "main"
	HTTP     Place = "http"
	Server   Place = "server"
	Location Place = "location"
	Stream   Place = "stream"
	// data is the inside of a block such as map, whose lines are not directives.
	data Place = "data"
)

func (p Place) inStream() bool { return strings.HasPrefix(string(p), string(Stream)) }

// inside returns the place within a block that stands in p.
func (p Place) inside(block string) Place {
	switch {
	case p == data || !slices.Contains([]string{"events", "http", "stream", "server", "location", "if", "limit_except", "upstream"}, block):
		return data
	case p.inStream():
		return Stream + "-" + Place(block)
	case block == "if" && p == Server:
		return "server-if"
	}
	return Place(block)
}

// walk visits the directives and those in their blocks, each with its place.
func walk(list []nginxconf.Directive, place Place, visit func(nginxconf.Directive, Place)) {
	for _, d := range list {
		visit(d, place)
		walk(d.Block, place.inside(d.Name), visit)
	}
}

//go:embed directives.txt
var directivesText string

// builtIn stands for NGINX itself among the modules' files.
const builtIn = "nginx"

// definition is one module's directive of some name.
type definition struct {
	module string
	places []Place
	// newer says that Debian 12's NGINX lacks it.
	newer bool
}

var definitions = sync.OnceValue(func() map[string][]definition {
	byName := map[string][]definition{}
	var current definition
	for line := range strings.Lines(directivesText) {
		switch words := strings.Fields(strings.Trim(line, "[]\n")); line[0] {
		case '#':
		case '[':
			current = definition{module: words[0], newer: words[len(words)-1] == "newer"}
			for _, word := range words[1:] {
				current.places = append(current.places, Place(word))
			}
		default:
			for _, name := range words {
				byName[name] = append(byName[name], current)
			}
		}
	}
	return byName
})

// isOwnModule reports whether a file is one of the modules in Genkan's image.
func isOwnModule(file string) bool {
	return file == "ndk_http_module.so" || strings.Contains(directivesText, "["+file+" ")
}

// NGINX's own variables. A name that ends in an underscore starts a family.
var (
	commonVariables = strings.Fields(`
		binary_remote_addr bytes_sent connection hostname limit_conn_status msec nginx_version pid proxy_protocol_addr proxy_protocol_port
		proxy_protocol_server_addr proxy_protocol_server_port proxy_protocol_tlv_ realip_remote_addr realip_remote_port remote_addr remote_port
		server_addr server_name server_port ssl_alpn_protocol ssl_cipher ssl_ciphers ssl_client_cert ssl_client_escaped_cert
		ssl_client_fingerprint ssl_client_i_dn ssl_client_raw_cert ssl_client_s_dn ssl_client_serial ssl_client_v_end ssl_client_v_remain
		ssl_client_v_start ssl_client_verify ssl_curve ssl_curves ssl_protocol ssl_server_name ssl_session_id ssl_session_reused status
		time_iso8601 time_local upstream_addr upstream_bytes_received upstream_bytes_sent upstream_connect_time`)
	httpVariables = slices.Concat(commonVariables, strings.Fields(`
		ancient_browser arg_ args body_bytes_sent connection_requests connection_time connections_active connections_reading
		connections_waiting connections_writing content_length content_type cookie_ date_gmt date_local document_root document_uri
		fastcgi_path_info fastcgi_script_name gzip_ratio host http2 http3 http_ https invalid_referer is_args limit_rate limit_req_status
		modern_browser msie pipe proxy_add_x_forwarded_for proxy_host proxy_internal_body_length proxy_internal_chunked proxy_port
		query_string realpath_root remote_user request request_body request_body_file request_completion request_filename request_id
		request_length request_method request_time request_uri scheme secure_link secure_link_expires sent_http_ sent_trailer_
		server_protocol slice_range ssl_client_i_dn_legacy ssl_client_s_dn_legacy ssl_early_data tcpinfo_rcv_space tcpinfo_rtt
		tcpinfo_rttvar tcpinfo_snd_cwnd uid_got uid_reset uid_set upstream_cache_etag upstream_cache_last_modified upstream_cache_status
		upstream_cookie_ upstream_header_time upstream_http_ upstream_response_length upstream_response_time upstream_status
		upstream_trailer_ uri`))
	streamVariables = slices.Concat(commonVariables, strings.Fields(`
		bytes_received protocol session_time ssl_preread_alpn_protocols ssl_preread_protocol ssl_preread_server_name
		upstream_first_byte_time upstream_session_time`))
)

func isNGINXVariable(name string, place Place) bool {
	known := httpVariables
	if place.inStream() {
		known = streamVariables
	}
	return slices.ContainsFunc(known, func(k string) bool { return k == name || k[len(k)-1] == '_' && strings.HasPrefix(name, k) })
}

// packagedLua holds the modules of LuaJIT and of the packages in Genkan's image.
var packagedLua = strings.Fields(`
	bit coroutine debug ffi io jit jit.opt jit.profile jit.util math os package string string.buffer table table.clear table.clone
	table.isarray table.isempty table.new table.nkeys thread.exdata thread.exdata2 ndk ngx
	cjson cjson.safe cjson.util resty.lrucache resty.lrucache.pureffi
	ngx.balancer ngx.base64 ngx.errlog ngx.ocsp ngx.pipe ngx.process ngx.re ngx.req ngx.resp ngx.semaphore ngx.ssl ngx.ssl.clienthello ngx.ssl.session
	resty.core resty.core.base resty.core.base64 resty.core.ctx resty.core.exit resty.core.hash resty.core.misc resty.core.ndk resty.core.phase
	resty.core.regex resty.core.request resty.core.response resty.core.shdict resty.core.socket resty.core.time resty.core.uri resty.core.utils
	resty.core.var resty.core.worker`)

// packagedFiles holds the files in Genkan's image that snippets name.
var packagedFiles = strings.Fields(`
	/etc/nginx/fastcgi.conf /etc/nginx/fastcgi_params /etc/nginx/koi-utf /etc/nginx/koi-win /etc/nginx/mime.types /etc/nginx/scgi_params
	/etc/nginx/uwsgi_params /etc/nginx/win-utf /etc/ssl/certs/ca-certificates.crt /dev/null`)
