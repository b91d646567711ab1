package compile

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
	"github.com/genkan-ingress/genkan/internal/waf"
)

func (c *Compiler) updateSettings() {
	v := &globalReader{View: c.view(settingsUnit)}
	config := c.config
	s := model.Settings{
		HSTS: hstsHeader(config), Forwarded: config.ClientAddress(c.options.EnableSSLPassthrough).Forwarded,
		BlockAddresses: config.BlockCIDRs, BlockAgents: config.BlockUserAgents, BlockReferers: config.BlockReferers,
		RequestHeaders: v.headers("proxy-set-headers", config.ProxySetHeaders), ResponseHeaders: v.headers("add-headers", config.AddHeaders),
		StatusClients:    slices.Concat(config.StatusIPv4Clients, config.StatusIPv6Clients),
		LimitRequestCode: config.LimitReqStatusCode, LimitConnectionCode: config.LimitConnStatusCode,
		RejectHandshake: config.SSLRejectHandshake, Shared: c.global.Settings.Shared,
	}
	for _, port := range slices.Sorted(maps.Keys(c.listeners)) {
		s.Listeners = append(s.Listeners, *c.listeners[port])
	}
	s.RedirectCode, _ = strconv.Atoi(config.HTTPRedirectCode)
	s.LimitKey, _ = value.Trusted.Line(config.LimitKey)
	var backends []store.Key
	if key, exists := c.options.DefaultBackend(); exists {
		s.DefaultBackend, backends = key.Name, []store.Key{key}
	}
	s.HTTP3 = v.http3()
	dhParam := v.dhParam()
	v.checkFlags()
	for _, problem := range waf.ConfigProblems(config, c.options.Disk) {
		v.warn(&c.global.parsed.Metadata, "enable-modsecurity", diagnostic.Unsupported, "%s", problem)
	}
	if c.finish(v.View) {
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

// globalReader reads the objects that the ConfigMap and the flags name.
type globalReader struct {
	*View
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
	data, _ := v.Data(kind, ref)
	if configMap, _ := v.Data(store.KindConfigMap, v.Options().ConfigMap); data == nil && configMap != nil {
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
		header, err := value.Trusted.Header(name, configMap.Values[name])
		if err != nil {
			v.warn(&configMap.Metadata, name, diagnostic.BadValue, "%s %v. The header is left out.", value.Quote(configMap.Values[name]), err)
			continue
		}
		headers = append(headers, header)
	}
	return headers
}

func (v *globalReader) dhParam() string {
	secret := v.named("ssl-dh-param", store.KindSecret, v.Config().SSLDHParam)
	if secret == nil {
		return ""
	}
	blocks := DecodePEM(secret.Values["dhparam.pem"], "DH PARAMETERS")
	if len(blocks) == 0 {
		v.warn(&secret.Metadata, "dhparam.pem", diagnostic.BadValue, "holds no DH parameters; make them with `openssl dhparam 2048`.")
	}
	text := EncodePEM("DH PARAMETERS", blocks...)
	if err := v.Refusal(model.BlockSubject, model.Digest(text)); err != nil {
		v.warn(&secret.Metadata, "dhparam.pem", diagnostic.BadValue, "is refused by NGINX: %v; make it anew with `openssl dhparam 2048`. The DHE ciphers are off.", err)
		return ""
	}
	return text
}

func (v *globalReader) http3() *model.HTTP3 {
	if !v.Options().EnableHTTP3 {
		return nil
	}
	key, obstacle := v.Config().HTTP3Obstacle()
	if configMap, _ := v.Data(store.KindConfigMap, v.Options().ConfigMap); key != "" && configMap != nil {
		v.warn(&configMap.Metadata, key, diagnostic.Conflict, "turns HTTP/3 off: %s.", obstacle)
	}
	return &model.HTTP3{Obstacle: obstacle}
}

const defaultCertificateFlag = "--default-ssl-certificate"

// checkFlags warns of what the flags name and is not there.
func (v *globalReader) checkFlags() {
	if ref := v.Options().DefaultSSLCertificate; ref.Name != "" {
		secret := &store.Metadata{Key: store.KeyOf(store.KindSecret, ref)}
		if pair, _ := v.KeyPair(ref); pair == nil {
			v.warn(secret, defaultCertificateFlag, diagnostic.Missing, "the Secret %s. A self-signed certificate is used.", diagnostic.DoesNotExist).Absent = secret.Key
		} else if pair.Err != nil {
			v.warn(secret, defaultCertificateFlag, diagnostic.Certificate, "the Secret %v; replace it. %s", pair.Err, pair.Consequence("a self-signed certificate"))
		}
	}
	if key, exists := v.Options().DefaultBackend(); exists {
		if problem := v.CheckBackend(refOf(key)); problem != nil {
			v.warn(&store.Metadata{Key: refOf(key).ServiceKey()}, "--default-backend-service", problem.Reason, "%s", problem.Message).Absent = problem.Absent
		}
	}
}
