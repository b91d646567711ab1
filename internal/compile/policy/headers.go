package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Headers in both directions: lua/genkan/filters/request.lua, rewrites.lua and custom_headers.lua.
var (
	upstreamVhost    = annotation.Template("upstream-vhost", annotation.Low, "The Host header that the backend gets.")
	connectionHeader = annotation.Enum("connection-proxy-header", annotation.Low, []string{"close", "keep-alive", "upgrade"}, "The Connection header that the backend gets.")
	customHeaders    = annotation.Ref("custom-headers", "ConfigMap", annotation.Medium, "A ConfigMap of headers to set on every response. Each must be listed in global-allowed-response-headers.").Protects()

	cookieDomain = annotation.New("proxy-cookie-domain", "old and new", annotation.Medium, value.ParsePair, "Replace the Domain of the backend's cookies. The old value may be a ~regex.").Inherits()
	cookiePath   = annotation.New("proxy-cookie-path", "old and new", annotation.Medium, value.ParsePair, "Replace the start of the Path of the backend's cookies. The old value may be a ~regex.").Inherits()
	redirectFrom = annotation.Text("proxy-redirect-from", annotation.Medium, "The prefix, or ~regex, in the backend's Location and Refresh headers that proxy-redirect-to replaces.").Inherits()
	redirectTo   = annotation.Text("proxy-redirect-to", annotation.Medium, "The text that replaces proxy-redirect-from in the backend's Location and Refresh headers.").Inherits()

	accessLog = annotation.Bool("enable-access-log", annotation.Low, "Write the Ingress's requests to the access log.").Default("true")
)

func init() { register(normal, readRequestHeaders, readResponseHeaders, readLogging) }

// request returns the policy's changes to the backend's request, for writing.
func (in *Reader) request() *model.Request {
	if in.policy.Request == nil {
		in.policy.Request = &model.Request{}
	}
	return in.policy.Request
}

func readRequestHeaders(in *Reader) {
	if host := upstreamVhost.Get(in.Reader); host != nil {
		in.request().Host = host
	}
	if connection := connectionHeader.Get(in.Reader); connection != "" {
		in.request().Connection = connection
	}
}

func readResponseHeaders(in *Reader) {
	var rewrites model.Rewrites
	if pair := cookieDomain.Get(in.Reader); pair != nil {
		if regex, isRegex := strings.CutPrefix(pair[0], "~"); isRegex {
			pair = []string{"~*" + strings.TrimPrefix(regex, "*"), pair[1]}
		} else {
			pair = []string{strings.TrimPrefix(pair[0], "."), strings.TrimPrefix(pair[1], ".")}
		}
		rewrites.CookieDomain = replacement(in, cookieDomain.Name, pair[0], pair[1])
	}
	if pair := cookiePath.Get(in.Reader); pair != nil {
		rewrites.CookiePath = replacement(in, cookiePath.Name, pair[0], pair[1])
	}
	switch from := redirectFrom.Get(in.Reader); {
	case from == "off":
	case from == "default":
		in.Warn(redirectFrom.Name, diagnostic.NoEffect, "default has no effect, as no backend knows NGINX's own name for it; write the backend's URL, and proxy-redirect-to.")
	case redirectTo.Get(in.Reader) == "off":
		in.Warn(redirectFrom.Name, diagnostic.NoEffect, "has no effect without proxy-redirect-to.")
	default:
		rewrites.Location = replacement(in, redirectFrom.Name, from, redirectTo.Get(in.Reader))
	}
	if rewrites != (model.Rewrites{}) {
		in.policy.Rewrites = &rewrites
	}
	readCustomHeaders(in)
}

func replacement(in *Reader, field, from, to string) *model.Replacement {
	var r model.Replacement
	var err error
	if regex, isRegex := value.CutRegex(from); isRegex {
		if r.Regex = regex; regex == "" || in.engine.CheckRegex(regex) != nil {
			in.Warn(field, diagnostic.BadValue, "%s is not a regex. It is ignored.", value.Quote(from))
			return nil
		}
	} else if r.From, err = in.Scope.Line(from); err != nil {
		in.Warn(field, diagnostic.BadValue, "%s %v. It is ignored.", value.Quote(from), err)
		return nil
	}
	if r.To, err = in.Scope.Line(to); err != nil {
		in.Warn(field, diagnostic.BadValue, "%s %v. It is ignored.", value.Quote(to), err)
		return nil
	}
	return &r
}

func readCustomHeaders(in *Reader) {
	ref, set := customHeaders.Lookup(in.Reader)
	if !set {
		return
	}
	configMap := in.smallData(customHeaders.Name, store.KindConfigMap, ref)
	if configMap == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(configMap.Values)) {
		text, err := value.ParseLine(strings.TrimSpace(configMap.Values[name]))
		switch {
		case !slices.ContainsFunc(in.Config.AllowedResponseHeaders, func(allowed string) bool { return strings.EqualFold(allowed, name) }):
			in.Close(customHeaders.Name, diagnostic.Forbidden, "%s sets %s; have the administrator add it to global-allowed-response-headers.", configMap.Key, value.Quote(name))
		case err != nil:
			in.Close(customHeaders.Name, diagnostic.BadValue, "%s of %s %v.", name, configMap.Key, err)
		default:
			in.policy.CustomHeaders = append(in.policy.CustomHeaders, model.Header{Name: name, Value: model.Literal(text)})
		}
	}
}

func readLogging(in *Reader) {
	in.policy.Quiet = !accessLog.Get(in.Reader) || in.policy.Quiet
}
