package compile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
	"github.com/genkan-ingress/genkan/internal/waf"
)

var (
	configUnit   = store.Key{Kind: kindGlobal, Name: "config"}
	settingsUnit = store.Key{Kind: kindGlobal, Name: "settings"}
	streamsUnit  = store.Key{Kind: kindGlobal, Name: "streams"}
)

// globalParts is Global with what the compiler remembers of it.
type globalParts struct {
	model.Global
	configFindings, settingsFindings, streamFindings []diagnostic.Diagnostic
	settingsBackends, streamBackends                 []store.Key
	streamSnippets                                   map[store.Key]*ingress
	// parsed is the ConfigMap that Config comes from.
	parsed *store.Data
}

// shared is derived from the ConfigMap once, for every Ingress to use.
type shared struct {
	// variables are those that the administrator's snippets declare.
	variables []string
	// locations are those of the administrator's server-snippet.
	locations []model.Route
	// locationSnippet is the administrator's, if it holds locations and so must join each Ingress's own.
	locationSnippet []nginxconf.Directive
	// allowlist and denylist are the ConfigMap's.
	allowlist, denylist model.Ranges
	// wafProblems are those of the ConfigMap's own rule set.
	wafProblems []string
	// bare is the profile of routes that need nothing special.
	bare *model.Profile
	// nobody is an Ingress with no annotations, for what no Ingress serves.
	nobody *ingress
	// profiles holds one copy of each common profile.
	profiles map[string]*model.Profile
}

var trusted = value.Scope{Trusted: true}

// KeepConfig notes that NGINX has taken a configuration, so that the values that it refuses later fall back to this one's.
func (c *Compiler) KeepConfig(config *settings.Config) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastGood = config
}

// fallback holds what bad values fall back to: the last that could be read, unless NGINX has refused it.
func (c *Compiler) fallback(rejected map[string]string) *settings.Config {
	if c.lastGood == nil {
		return nil
	}
	current := cmp.Or(c.config, c.lastGood) // after Restore, there is no current one yet
	last := current.With(c.lastGood, slices.Collect(maps.Keys(rejected)))
	last.BrokenGuard = cmp.Or(c.lastGood.BrokenGuard, current.BrokenGuard)
	return last
}

func (c *Compiler) updateConfig() {
	v := &view{Compiler: c}
	var configMap *store.Data
	rejected := map[string]string{}
	if c.options.ConfigMap.Name != "" {
		configMap = v.data(store.KindConfigMap, c.options.ConfigMap)
	}
	// `kubectl replace --force` deletes it for a moment, and its guards must not go with it.
	deleted := configMap == nil && !v.waiting && c.global.parsed != nil
	if deleted {
		configMap = c.global.parsed
	}
	if configMap != nil {
		// NGINX judged the text that was parsed last, and the store may be ahead of that.
		if c.global.parsed != nil && !maps.Equal(configMap.Values, c.global.parsed.Values) {
			maps.DeleteFunc(c.refusals, func(subject model.Subject, _ string) bool { return subject.Kind == model.KeySubject })
		}
		c.global.parsed = configMap
		for _, key := range settings.Keys() { // the removal of a key can be refused too
			if err := v.verdict(model.KeySubject, key.Name); err != nil {
				rejected[key.Name] = err.Error()
			}
		}
	}
	if !c.finish(configUnit, v) {
		return
	}
	config, findings := settings.Parse(configMap, c.fallback(rejected), rejected)
	if deleted {
		findings = append(findings, diagnostic.New(&store.Metadata{Key: configMap.Key}, "", diagnostic.Warning, diagnostic.Missing,
			"the ConfigMap %s was deleted; create it again. Its last settings stay in this pod, but a new pod would start with the defaults.", configMap.Path()))
	}
	c.replaceFindings(&c.global.configFindings, findings)
	if c.config != nil && len(config.Diff(c.config)) == 0 && config.BrokenGuard == c.config.BrokenGuard {
		return
	}
	c.config = config
	c.share()
	c.dirtyAll()
}

func (c *Compiler) replaceFindings(kept *[]diagnostic.Diagnostic, findings []diagnostic.Diagnostic) {
	for _, d := range slices.Concat(*kept, findings) {
		c.delta.Diagnosed[d.Object] = struct{}{}
	}
	*kept = findings
}

func (c *Compiler) share() {
	config := c.config
	declarations, _ := nginxconf.Parse(config.HTTPSnippet + "\n" + config.ServerSnippet + "\n" + config.LocationSnippet)
	server, _ := nginxconf.Parse(config.ServerSnippet)
	c.shared = shared{variables: snippet.Variables(declarations), locations: nativeRoutes(server), bare: baseProfile().Seal()}
	if location, _ := nginxconf.Parse(config.LocationSnippet); nginxconf.NeedsPath(location) {
		c.shared.locationSnippet = location
		declarations, _ = nginxconf.Parse(config.HTTPSnippet + "\n" + config.ServerSnippet)
		c.shared.variables = snippet.Variables(declarations)
	}

	// The default host has no client to authenticate or to turn away: it only says 404.
	unguarded := *config
	unguarded.GlobalAuthURL, unguarded.WhitelistSourceRange, unguarded.DenylistSourceRange, unguarded.BrokenGuard = "", nil, nil, ""
	unguarded.ForceSSLRedirect, unguarded.EnableModSecurity = false, false
	c.config = &unguarded
	c.shared.nobody = parseIngress(&view{Compiler: c}, &store.Ingress{})
	c.shared.nobody.policy.Quiet = !config.LogDefaultBackend
	c.config = config
	c.shared.allowlist, c.shared.denylist = model.Share([]string(config.WhitelistSourceRange)), model.Share([]string(config.DenylistSourceRange))
	if config.EnableModSecurity {
		c.shared.wafProblems = waf.Problems(waf.Rules(config, c.options.Disk, "", false), c.options.Disk)
	}

	c.global.Profiles = commonProfiles(c.shared.nobody.profile)
	c.shared.profiles = map[string]*model.Profile{}
	for _, profile := range c.global.Profiles {
		c.shared.profiles[profile.ID] = profile
	}
}

func (c *Compiler) updateGlobal() {
	if c.dirty.has(settingsUnit) {
		c.updateSettings()
	}
	if c.dirty.has(streamsUnit) {
		c.updateStreams()
	}
	if len(c.dirty[kindGlobal]) > 0 {
		c.delta.Global, c.delta.Config = new(c.global.Global), c.config
	}
}

func (c *Compiler) updateSettings() {
	v := &globalReader{view: &view{Compiler: c}}
	config := c.config
	s := model.Settings{
		HSTS: hstsHeader(config), Forwarded: forwarded(config, c.options.EnableSSLPassthrough),
		BlockAddresses: config.BlockCIDRs, BlockAgents: config.BlockUserAgents, BlockReferers: config.BlockReferers,
		RequestHeaders: v.headers("proxy-set-headers", config.ProxySetHeaders), ResponseHeaders: v.headers("add-headers", config.AddHeaders),
		StatusClients:    slices.Concat(config.StatusIPv4Clients, config.StatusIPv6Clients),
		LimitRequestCode: config.LimitReqStatusCode, LimitConnectionCode: config.LimitConnStatusCode,
		RejectHandshake: config.SSLRejectHandshake,
	}
	s.RedirectCode, _ = strconv.Atoi(config.HTTPRedirectCode)
	s.LimitKey, _ = trusted.Line(config.LimitKey)
	var backends []store.Key
	if key, exists := c.options.defaultBackend(); exists {
		s.DefaultBackend, backends = key.Name, []store.Key{key}
	}
	dhParam := v.dhParam()
	v.checkFlags()
	for _, problem := range c.shared.wafProblems {
		v.warn(&c.global.parsed.Metadata, "enable-modsecurity", diagnostic.Unsupported, "%s", problem)
	}
	if c.finish(settingsUnit, v.view) {
		c.useBackends(c.global.settingsBackends, backends)
		c.replaceFindings(&c.global.settingsFindings, v.findings)
		c.global.Settings, c.global.DHParam, c.global.settingsBackends = s, dhParam, backends
	}
}

func hstsHeader(config *settings.Config) string {
	if !config.HSTS {
		return ""
	}
	header := fmt.Sprint("max-age=", int64(config.HSTSMaxAge.Seconds()))
	if config.HSTSIncludeSubdomains {
		header += "; includeSubDomains"
	}
	if config.HSTSPreload {
		header += "; preload"
	}
	return header
}

func forwarded(config *settings.Config, passthrough bool) *model.Forwarded {
	f := &model.Forwarded{Trusted: config.Balancers(), Origin: config.UseForwardedHeaders}
	if config.UseForwardedHeaders && config.UseProxyProtocol || passthrough && !config.UseProxyProtocol && (config.UseForwardedHeaders || config.EnableRealIP) {
		f.ClientHeader = config.ForwardedForHeader
	}
	if config.UseForwardedHeaders && config.ComputeFullForwardedFor {
		f.ChainHeader = "X-Forwarded-For"
	}
	if !f.Origin && f.ClientHeader == "" {
		return nil
	}
	return f
}

// globalReader reads the objects that the ConfigMap and the flags name.
type globalReader struct {
	*view
	findings []diagnostic.Diagnostic
}

func (v *globalReader) warn(object *store.Metadata, field string, reason diagnostic.Reason, format string, args ...any) *diagnostic.Diagnostic {
	v.findings = append(v.findings, diagnostic.New(object, field, diagnostic.Warning, reason, format, args...))
	return &v.findings[len(v.findings)-1]
}

// named returns the object that a ConfigMap key names, and warns on that key if there is none.
func (v *globalReader) named(key string, kind store.Kind, ref value.Ref) *store.Data {
	if ref.Name == "" {
		return nil
	}
	data := v.data(kind, ref)
	if configMap := v.data(store.KindConfigMap, v.options.ConfigMap); data == nil && configMap != nil {
		v.warn(&configMap.Metadata, key, diagnostic.Missing, "%s %s %s.", kind, ref, diagnostic.DoesNotExist).Absent = store.KeyOf(kind, ref)
	}
	return data
}

func (v *globalReader) headers(key string, ref value.Ref) (headers []model.Header) {
	configMap := v.named(key, store.KindConfigMap, ref)
	if configMap == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(configMap.Values)) {
		header, err := parseHeader(trusted, name, configMap.Values[name])
		if err != nil {
			v.warn(&configMap.Metadata, name, diagnostic.BadValue, "%s %v. The header is left out.", value.Quote(configMap.Values[name]), err)
			continue
		}
		headers = append(headers, header)
	}
	return headers
}

func parseHeader(scope value.Scope, name, text string) (header model.Header, err error) {
	if header.Name, err = value.ParseHeaderName(name); err == nil {
		header.Value, err = scope.Line(strings.TrimSpace(text))
	}
	return header, err
}

func (v *globalReader) dhParam() string {
	secret := v.named("ssl-dh-param", store.KindSecret, v.config.SSLDHParam)
	if secret == nil {
		return ""
	}
	blocks := decodePEM(secret.Values["dhparam.pem"], "DH PARAMETERS")
	if len(blocks) == 0 {
		v.warn(&secret.Metadata, "dhparam.pem", diagnostic.BadValue, "holds no DH parameters; make them with `openssl dhparam 2048`.")
	}
	text := encodePEM("DH PARAMETERS", blocks...)
	if err := v.verdict(model.BlockSubject, model.Digest(text)); err != nil {
		v.warn(&secret.Metadata, "dhparam.pem", diagnostic.BadValue, "is refused by NGINX: %v; make it anew with `openssl dhparam 2048`. The DHE ciphers are off.", err)
		return ""
	}
	return text
}

// checkFlags warns of what the flags name and is not there.
func (v *globalReader) checkFlags() {
	if ref := v.options.DefaultSSLCertificate; ref.Name != "" {
		secret := &store.Metadata{Key: store.KeyOf(store.KindSecret, ref)}
		if pair := v.keyPair(ref); pair == nil {
			v.warn(secret, "--default-ssl-certificate", diagnostic.Missing, "the Secret %s. A self-signed certificate is used.", diagnostic.DoesNotExist).Absent = secret.Key
		} else if pair.err != nil {
			v.warn(secret, "--default-ssl-certificate", diagnostic.Certificate, "the Secret %v; replace it. %s", pair.err, pair.consequence("a self-signed certificate"))
		}
	}
	if key, exists := v.options.defaultBackend(); exists {
		if problem := v.checkBackend(refOf(key)); problem != nil {
			v.warn(&store.Metadata{Key: refOf(key).serviceKey()}, "--default-backend-service", problem.reason, "%s", problem.message).Absent = problem.absent
		}
	}
}
