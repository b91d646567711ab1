package preflight

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Effect is the consequence of a problem.
type Effect int

// The effects.
const (
	// Refused keeps NGINX from loading the snippet.
	Refused Effect = iota
	// Fails lets it load, and fails the requests that get there.
	Fails
	// Unknown may keep it from loading, fail requests, or do no harm.
	Unknown
)

// Problem is something that a snippet needs, and that Genkan lacks or may lack.
type Problem struct {
	Effect Effect
	// Line is the snippet's own.
	Line int
	// Text names the thing and the fix. It does not end in a period.
	Text string

	kind kind
}

// inspection collects the problems of one directive after another.
type inspection struct {
	*Conf
	d        nginxconf.Directive
	place    Place
	problems []Problem
}

// Inspect returns the problems of a snippet, each once.
func (c *Conf) Inspect(list []nginxconf.Directive, place Place) []Problem {
	in := &inspection{Conf: c}
	walk(list, place, func(d nginxconf.Directive, place Place) {
		in.d, in.place = d, place
		if d.Name != "include" && place != data && !in.directive() {
			return
		}
		in.variables()
		if len(d.Args) > 0 && (place != data || d.Name == "include") {
			in.file()
			in.references()
			in.host()
		}
		if place != data && strings.Contains(d.Name, "_by_lua") {
			in.lua()
		}
	})
	seen := map[string]bool{}
	return slices.DeleteFunc(in.problems, func(p Problem) bool {
		repeated := seen[p.Text]
		seen[p.Text] = true
		return repeated
	})
}

func (in *inspection) report(k kind, effect Effect, format string, args ...any) {
	in.problems = append(in.problems, Problem{effect, in.d.Line, fmt.Sprintf(format, args...), k})
}

// lacks reports a name that the Conf does not declare. advice is used if ingress-nginx does not have the name either.
func (in *inspection) lacks(k kind, text string, effect Effect, advice string) {
	shown := value.Quote(text)
	if k == aVariable {
		shown = "$" + text
	}
	if instead, found := adviceFor(k, text); found {
		in.report(k, effect, "ingress-nginx has the %s %s, and Genkan does not; %s", k, shown, instead)
	} else if in.loads || in.includes && k != aDirective && k != aLuaModule {
		in.report(k, Unknown, "the %s %s is unknown, unless a file or a module that nginx.conf loads declares it", k, shown)
	} else {
		in.report(k, effect, "unknown %s %s; %s", k, shown, advice)
	}
}

// switches names the key that loads a module.
var switches = map[string]string{
	"ngx_http_brotli_filter_module.so": "enable-brotli", "ngx_http_geoip2_module.so": "use-geoip2", "ngx_http_modsecurity_module.so": "enable-modsecurity",
}

// directive reports whether NGINX knows the directive in its place.
func (in *inspection) directive() bool {
	all := definitions()[in.d.Name]
	at := slices.IndexFunc(all, func(def definition) bool { return slices.Contains(def.places, in.place) })
	switch {
	case in.place.inStream() && at < 0 && strings.Contains(in.d.Name, "lua"):
		in.report(aDirective, Refused, "ingress-nginx has Lua for streams, as in %s, and Genkan does not; use the TCP and UDP services' ConfigMaps", value.Quote(in.d.Name))
	case all == nil, at < 0 && strings.HasPrefix(in.d.Name, "js_") && !in.place.inStream(): // the image has JavaScript for streams only
		in.lacks(aDirective, in.d.Name, Refused, "did you mean "+value.Nearest(in.d.Name, slices.Sorted(maps.Keys(definitions()))))
	case at < 0:
		in.report(aDirective, Refused, "the directive %s is not allowed in the %s context; move it to %s", value.Quote(in.d.Name), in.place, all[0].places[0])
	case switches[all[at].module] != "" && !in.has(aModule, all[at].module, Main):
		in.report(aDirective, Refused, "the directive %s needs a module that is not loaded; set %s", value.Quote(in.d.Name), switches[all[at].module])
	default:
		return true
	}
	return false
}

var (
	variableUse = regexp.MustCompile(`\$\{?([A-Za-z_]\w*)`)
	// takesNoVariables matches the directives in whose arguments a $ is a regex's, or code.
	takesNoVariables = regexp.MustCompile(`^(?:location|server_name|valid_referers|gzip_disable|fastcgi_split_path_info|modsecurity_rules|\w+_by_lua)$`)
)

const declareVariable = "declare it with set, or with map in the ConfigMap's http-snippet"

func (in *inspection) variables() {
	d := in.d
	for i, arg := range d.Args {
		isRegex := strings.HasPrefix(arg, "~") || d.Name == "rewrite" && i == 0 || d.Name == "if" && i > 0 && strings.Contains(d.Args[i-1], "~")
		if !strings.Contains(arg, "$") || isRegex || takesNoVariables.MatchString(d.Name) {
			continue
		}
		for _, m := range variableUse.FindAllStringSubmatch(arg, -1) {
			if text := strings.ToLower(m[1]); !in.knowsVariable(text, in.place) {
				in.lacks(aVariable, text, Refused, declareVariable)
			}
		}
	}
}

// knowsVariable is lenient within a block such as map, which may belong to the stream context.
func (c *Conf) knowsVariable(text string, place Place) bool {
	return c.has(aVariable, text, place) || isNGINXVariable(text, place) || place == data && c.knowsVariable(text, Stream)
}

// references finds the zones, log formats and locations that a directive names.
func (in *inspection) references() {
	const declareIt = "declare it in the ConfigMap's http-snippet"
	need := func(k kind, text string) {
		if text != "" && text != "off" && !strings.Contains(text, "$") && !in.has(k, text, in.place) {
			in.lacks(k, text, Refused, declareIt)
		}
	}
	switch args := in.d.Args; in.d.Name {
	case "proxy_cache", "fastcgi_cache", "uwsgi_cache", "scgi_cache":
		need(aCacheZone, args[0])
	case "limit_conn":
		need(aLimitZone, args[0])
	case "limit_req":
		need(aLimitZone, zoneOf(in.d))
	case "access_log":
		if len(args) > 1 && args[0] != "off" && args[1] != "combined" {
			need(aLogFormat, args[1])
		}
	case "error_page", "try_files", "auth_request", "mirror", "post_action":
		in.location(args[len(args)-1])
	}
}

// location checks the target of an internal redirect or a subrequest.
func (in *inspection) location(target string) {
	if target == "/50x.html" && in.has(aNamedLocation, target, in.place) {
		in.report(aFile, Unknown, "ingress-nginx has a 50x.html in its document root, and Genkan does not; make sure that the location has a page of its own")
	}
	_, wasThere := adviceFor(aNamedLocation, target)
	if (wasThere || strings.HasPrefix(target, "@") && !strings.Contains(target, "$")) && !in.has(aNamedLocation, target, in.place) {
		in.lacks(aNamedLocation, target, Fails, "declare it in server-snippet")
	}
}

var (
	namesHost = regexp.MustCompile(`^(?:(?:proxy|grpc|fastcgi|uwsgi|scgi|memcached)_pass|pass|resolver|set_real_ip_from)$`)
	address   = regexp.MustCompile(`(?s)^([A-Za-z]+://)?(\[[^\]]*\]|[^/:?]*)(.*)$`)
)

// hostIn splits an argument around a name that NGINX looks up when it loads. host is "" if there is none.
func (c *Conf) hostIn(d nginxconf.Directive, arg string, place Place) (before, host, after string) {
	if !namesHost.MatchString(d.Name) && (d.Name != "server" || d.HasBlock || arg != d.Args[0]) {
		return "", "", ""
	}
	m := address.FindStringSubmatch(arg)
	_, notAddress := netip.ParseAddr(strings.Trim(m[2], "[]"))
	_, notRange := netip.ParsePrefix(arg)
	_, notBareAddress := netip.ParseAddr(arg)
	passes := strings.HasSuffix(d.Name, "_pass")
	switch {
	case notAddress == nil || notRange == nil || notBareAddress == nil || m[2] == "unix" && strings.HasPrefix(m[3], ":"),
		d.Name == "resolver" && strings.Contains(arg, "="),
		passes && (c.has(anUpstream, strings.ToLower(m[2]), place) || d.Name != "memcached_pass" && strings.Contains(arg, "$")):
		return "", "", ""
	}
	return m[1], m[2], m[3]
}

func (in *inspection) host() {
	for _, arg := range in.d.Args {
		_, host, _ := in.hostIn(in.d, arg, in.place)
		if _, wasThere := adviceFor(anUpstream, host); wasThere {
			in.lacks(anUpstream, host, Refused, "")
		} else if host != "" && host != "localhost" && !in.pod.Resolves(host) {
			in.report(anUpstream, Unknown, "the name %s must resolve in the pod, or NGINX refuses the snippet", value.Quote(host))
		}
	}
}
