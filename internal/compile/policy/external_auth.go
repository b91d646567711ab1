package policy

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// External authentication. lua/genkan/filters/auth/external.lua makes the call.
var (
	authURL             = annotation.URL("auth-url", annotation.High, "The URL of an auth service that is asked about each request: 2xx allows the request, and 401 or 403 denies it.").Protects()
	authMethod          = annotation.New("auth-method", "method", annotation.Low, value.ParseMethod, "The HTTP method of the call to auth-url.")
	authSignin          = annotation.Link("auth-signin", annotation.High, "The URL to which a client is redirected when auth-url answers 401.").Reloads(annotation.NewProfile)
	authSigninParam     = annotation.New("auth-signin-redirect-param", "name", annotation.Medium, value.ParseToken, "The query parameter that carries the original URL to auth-signin.").Default("rd")
	authResponseHeaders = annotation.New("auth-response-headers", "headers", annotation.Medium, value.ParseHeaderNames, "The headers of auth-url's answer that are passed to the backend, in place of any that the client sent.").Protects()
	authRequestRedirect = annotation.Template("auth-request-redirect", annotation.Medium, "The value of the X-Auth-Request-Redirect header that auth-url gets.")
	authProxySetHeaders = annotation.Ref("auth-proxy-set-headers", "ConfigMap", annotation.Medium, "A ConfigMap of further headers to send to auth-url.").Protects()
	authAlwaysSetCookie = annotation.Bool("auth-always-set-cookie", annotation.Low, "Send the cookies that auth-url sets to the client, whatever the response's status.")
	authCacheKey        = annotation.Template("auth-cache-key", annotation.Medium, "Cache the answers of auth-url under this key, such as $http_authorization.")
	authCacheDuration   = annotation.New("auth-cache-duration", "codes and times", annotation.Medium, value.ParseCacheTimes, "Which answers of auth-url are cached, by status code, and for how long. Needs auth-cache-key.").Default("200 202 401 5m")
	AuthKeepalive       = annotation.Int("auth-keepalive", annotation.Low, 0, 65536, "The most idle connections to auth-url that each worker keeps.")
	authKeepaliveUses   = annotation.Int("auth-keepalive-requests", annotation.Low, 1, math.MaxInt32, "The most calls on one keep-alive connection to auth-url.").Default("1000")
	authKeepaliveIdle   = annotation.Timeout("auth-keepalive-timeout", annotation.Low, "How long an idle keep-alive connection to auth-url stays open.").Default("60")
	enableGlobalAuth    = annotation.Bool("enable-global-auth", annotation.Low, "Apply the ConfigMap's global-auth-url, unless the Ingress has an auth-url.").Default("true")

	authPassRefusal = annotation.Bool(annotation.OwnPrefix+"auth-pass-refusal", annotation.Medium, "When the auth service denies a request, send the service's own status, content type and body to the client.")
	authRefusalSize = annotation.New(annotation.OwnPrefix+"auth-refusal-max-size", "size", annotation.Low, value.ParseSize, "The longest body that genkan.io/auth-pass-refusal passes on, up to 1m. A longer body is dropped.").Default("16k")

	_ = annotation.Inert("auth-keepalive-share-vars", annotation.Low, settings.NotNeeded, "The call to the auth service always shares the request's variables.")
)

// MaxAuthKeepalive bounds the idle connections to one auth service, which come out of each worker's own.
const MaxAuthKeepalive = 1024

func readExternalAuth(in *Reader) *model.ExternalAuth {
	global := enableGlobalAuth.Get(in.Reader)
	var auth *model.ExternalAuth
	switch {
	case authURL.Has(in.Reader):
		auth = readOwnAuth(in)
	case global && in.Config.GlobalAuthURL != "":
		auth = readGlobalAuth(in)
	default:
		return nil
	}
	auth.Keep = in.out.Snippets.Location().Keep
	if authPassRefusal.Get(in.Reader) {
		size := authRefusalSize.Get(in.Reader)
		if size > value.MiB {
			in.Warn(authRefusalSize.Name, diagnostic.BadValue, "is above the limit of 1m, which applies.")
		}
		auth.RefusalBytes = int64(min(max(size, 1), value.MiB))
	}
	if auth.Cache != nil {
		question, _ := json.Marshal(auth) // plain fields cannot fail
		auth.Cache.ID = model.Digest(in.object.Path(), string(question))
	}
	return auth
}

// target refuses what is known to be local. Other names are checked as they are resolved.
func (in *Reader) target(url value.URL) (target model.Target, allowed bool) {
	allowsLocal := in.engine.Options().AllowsLocal(in.Config)
	return model.Target{URL: url.Template, Trusted: allowsLocal}, allowsLocal || !value.IsLocalName(url.Host)
}

// warnOfShortName warns of a name that only a search domain could complete.
func (in *Reader) warnOfShortName(field, host string) {
	if host != "" && !value.IsLocalName(host) && (!strings.ContainsAny(host, ".:") || strings.HasSuffix(host, ".svc")) {
		in.Warn(field, diagnostic.BadValue, "%s is looked up as it is written, with no search domain; write the whole name, as in auth.shop.svc.cluster.local.", value.Quote(host))
	}
}

func readOwnAuth(in *Reader) *model.ExternalAuth {
	url := authURL.Get(in.Reader)
	target, allowed := in.target(url)
	if !allowed {
		in.Close(authURL.Name, diagnostic.Forbidden, "%s is %s", value.Quote(url.Host), compile.LocalAdvice)
	}
	in.warnOfShortName(authURL.Name, url.Host)
	auth := newAuth(target, authMethod.Get(in.Reader), authRequestRedirect.Get(in.Reader))
	auth.Pass, auth.AlwaysSetCookie = authResponseHeaders.Get(in.Reader), authAlwaysSetCookie.Get(in.Reader)
	if signIn := authSignin.Get(in.Reader); signIn != nil {
		auth.SignIn = withWayBack(signIn, authSigninParam.Get(in.Reader))
	}
	if key := authCacheKey.Get(in.Reader); key != nil {
		auth.Cache = &model.AuthCache{Key: key, Seconds: authCacheDuration.Get(in.Reader)}
	}
	if connections := AuthKeepalive.Get(in.Reader); connections > 0 {
		if connections > MaxAuthKeepalive {
			in.Warn(AuthKeepalive.Name, diagnostic.Differs, "is above the limit of %d, which applies.", MaxAuthKeepalive)
		}
		auth.KeepAlive = &model.AuthKeepAlive{Connections: min(connections, MaxAuthKeepalive), Requests: authKeepaliveUses.Get(in.Reader), Idle: authKeepaliveIdle.Get(in.Reader).Milliseconds()}
	}
	auth.Headers = append(auth.Headers, readAuthHeaders(in)...)
	if list := in.snippet(authSnippet); list != nil {
		addAuthSnippet(in, auth, list, in.Scope, AllowsRaw(in.Config))
	}
	return auth
}

// readGlobalAuth reads keys that were checked as the ConfigMap was parsed.
func readGlobalAuth(in *Reader) *model.ExternalAuth {
	config := in.Config
	optional := func(text string) (template model.Template) {
		if text != "" {
			template, _ = value.Trusted.Line(text)
		}
		return template
	}
	auth := newAuth(model.Target{URL: optional(config.GlobalAuthURL), Trusted: true}, config.GlobalAuthMethod, optional(config.GlobalAuthRequestRedirect))
	auth.Pass, auth.AlwaysSetCookie = config.GlobalAuthResponseHeaders, config.GlobalAuthAlwaysSetCookie
	if signIn := optional(config.GlobalAuthSignin); signIn != nil {
		auth.SignIn = withWayBack(signIn, config.GlobalAuthRedirectParam)
	}
	if key := optional(config.GlobalAuthCacheKey); key != nil {
		auth.Cache = &model.AuthCache{Key: key}
		auth.Cache.Seconds, _ = value.ParseCacheTimes(config.GlobalAuthCacheDuration)
	}
	if list, _ := nginxconf.Parse(config.GlobalAuthSnippet); list != nil {
		scope := value.Trusted
		scope.Own = snippet.Variables(list)
		addAuthSnippet(in, auth, list, scope, true)
	}
	return auth
}

func newAuth(target model.Target, method string, requestRedirect model.Template) *model.ExternalAuth {
	uri := model.Template{"", "request_uri", ""}
	if requestRedirect == nil {
		requestRedirect = uri
	}
	auth := &model.ExternalAuth{Target: target, Method: cmp.Or(method, "GET"), Headers: []model.Header{{Name: "X-Auth-Request-Redirect", Value: requestRedirect}}}
	if method != "" { // ingress-nginx sends these two only with a method
		auth.Headers = append(auth.Headers, model.Header{Name: "X-Original-URI", Value: uri}, model.Header{Name: "X-Scheme", Value: model.Template{"", "pass_access_scheme", ""}})
	}
	return auth
}

// withWayBack adds the request's URL to a sign-in URL that does not set the parameter itself.
func withWayBack(signIn model.Template, param string) model.Template {
	_, query, hasQuery := strings.Cut(strings.Join(signIn, "\x00"), "?")
	if slices.ContainsFunc(strings.Split(query, "&"), func(pair string) bool { return len(pair) > len(param)+1 && strings.HasPrefix(pair, param+"=") }) {
		return signIn
	}
	separator := "?"
	if hasQuery {
		separator = "&"
	}
	signIn = slices.Clone(signIn)
	signIn[len(signIn)-1] += separator + param + "="
	return append(signIn, "pass_access_scheme", "://", "http_host", "", "escaped_request_uri", "")
}

func readAuthHeaders(in *Reader) (headers []model.Header) {
	ref, set := authProxySetHeaders.Lookup(in.Reader)
	if !set {
		return nil
	}
	configMap := in.smallData(authProxySetHeaders.Name, store.KindConfigMap, ref)
	if configMap == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(configMap.Values)) {
		header, err := in.Scope.Header(name, configMap.Values[name])
		if err != nil {
			in.Close(authProxySetHeaders.Name, diagnostic.BadValue, "%s of %s %v.", value.Quote(name), configMap.Key, err)
		}
		headers = append(headers, header)
	}
	return headers
}

func addAuthSnippet(in *Reader, auth *model.ExternalAuth, list []nginxconf.Directive, scope value.Scope, mayBeRaw bool) {
	block, err := snippet.Compiler{Scope: scope, CheckRegex: in.engine.CheckRegex}.Compile(list, snippet.Auth)
	switch {
	case err == nil:
		auth.Script, auth.Headers = block.Script, append(auth.Headers, block.RequestHeaders...)
	case !mayBeRaw:
		in.refuseSnippet(authSnippet.Name, err)
	default:
		in.noteRaw(authSnippet.Name, err)
		if in.out.Relay, err = in.engine.Profile(model.Profile{Protocol: model.Relay, Snippet: nginxconf.Format(list)}, in.object); err != nil {
			in.Close(authSnippet.Name, diagnostic.BadValue, "%s", Refused(err, in.Written(authSnippet.Name), "", ""))
		}
		auth.Relay = in.out.Relay.ID
	}
}
