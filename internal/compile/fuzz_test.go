package compile_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// switchedOn holds sets of annotations that between them make every other one count.
var switchedOn = []pairs{
	{
		"enable-cors": "true", "affinity": "cookie", "limit-rps": "1", "proxy-buffering": "on", "rewrite-target": "/a", "mirror-target": "http://m.test/",
		"auth-type": "basic", "auth-secret": "users", "auth-url": "http://auth.test/", "auth-signin": "/in", "auth-cache-key": "$uri", "auth-keepalive": "1",
		"auth-tls-secret": "tls", "custom-http-errors": "404", "proxy-redirect-from": "/a", "proxy-redirect-to": "/b", "permanent-redirect": "/p",
	},
	{
		"backend-protocol": "HTTPS", "proxy-ssl-secret": "tls", "proxy-ssl-verify": "on", "upstream-hash-by": "$uri", "upstream-hash-by-subset": "true",
		"enable-modsecurity": "true", "temporal-redirect": "/t", "global-rate-limit": "1", "enable-opentelemetry": "true",
	},
	{"backend-protocol": "FCGI", "fastcgi-params-configmap": "params"},
	{"canary": "true", "canary-by-header": "X-Env"},
	union([]pairs{signInBy("one"), {"genkan.io/jwt-issuer": "https://login.test", "genkan.io/jwt-audiences": "api"}}),
}

var sampleValues = []string{
	"true", "off", "7", "64m", "GRPC", "1.0", "404,503", "error http_429", "TLSv1.3", "HIGH:!aNULL", "10.0.0.0/8", "tls", "/a$1 /b",
	"https://$host/a?b=$arg_c", "*.a.test, ~^b", "add_header X-A $uri; location /a { return 204; }", "a\r\nb: c", `"; } root /; {`,
}

// confWord matches all that a profile's text may be: words, with nothing that NGINX's syntax would see.
var confWord = regexp.MustCompile(`^[\w !+:@=.-]*$`)

func TestEveryAnnotationWithEverySample(t *testing.T) {
	check := annotationCheck()
	for _, d := range annotation.All() {
		for _, text := range sampleValues {
			check(t, d, text)
		}
	}
}

func FuzzAnnotation(f *testing.F) {
	check, declared := annotationCheck(), annotation.All()
	for i := range declared {
		f.Add(uint8(i), sampleValues[i%len(sampleValues)])
	}
	f.Fuzz(func(t *testing.T, index uint8, text string) { check(t, declared[int(index)%len(declared)], text) })
}

// annotationCheck returns a check of what must hold for any value of an annotation, in a cluster that allows no raw snippets.
func annotationCheck() func(*testing.T, *annotation.Declaration, string) {
	config := pairs{"allow-safe-snippets": "true", "global-rate-limit-redis-url": "redis://redis.test"}
	c := newCluster(defaultOptions(), ourClass(), service("app"), data(store.KindConfigMap, settingsPath, config), spec{Name: "neighbour"}.object(0),
		users("users", "x"), data(store.KindSecret, "tls", certificateFor("a.test")), data(store.KindConfigMap, "params", pairs{"A": "b"}),
		data(store.KindSecret, "one", someSecrets[0]))
	neighbour, key := c.Hosts["neighbour.test"], keyOf(store.KindIngress, "subject")
	compileWith := func(annotations ...pairs) *model.Host {
		c.Put(spec{Name: key.Name, Annotations: union(annotations)}.object(1))
		c.sync()
		return c.Hosts["subject.test"]
	}
	var usual []*model.Host
	for _, others := range switchedOn {
		usual = append(usual, compileWith(others))
	}

	return func(t *testing.T, d *annotation.Declaration, text string) {
		for i, others := range switchedOn {
			host := compileWith(others, pairs{d.Name: text})
			if !reflect.DeepEqual(c.Hosts["neighbour.test"], neighbour) {
				t.Fatalf("%s: %q changed another host", d.Name, text)
			}
			found := c.Diagnostics[key]
			if slices.ContainsFunc(found, func(d diagnostic.Diagnostic) bool { return strings.ContainsAny(d.Message, "\r\n\x00") }) {
				t.Fatalf("%s: %q breaks a message's line: %q", d.Name, text, found)
			}
			if host == nil { // a canary
				continue
			}
			closed := host.Policies[host.Routes[len(host.Routes)-1].Policy-1].Closed != 0
			if closed && !slices.ContainsFunc(found, func(d diagnostic.Diagnostic) bool { return d.Closes }) {
				t.Fatalf("%s: %q closes the Ingress in silence", d.Name, text)
			}
			if _, err := json.Marshal(host); err != nil {
				t.Fatalf("%s: %q cannot be sent to NGINX: %v", d.Name, text, err)
			}
			if host.Server != nil || c.Global.StreamSnippets != nil {
				t.Fatalf("%s: %q became raw configuration", d.Name, text)
			}
			for _, profile := range host.Profiles {
				checkProfile(t, profile)
				isUsual := func(p *model.Profile) bool { return p.ID == profile.ID }
				// A relay comes with the proxy-ssl annotations, which are declared to reload.
				if d.Reload == annotation.Never && profile.Protocol != model.Relay && usual[i] != nil && !slices.ContainsFunc(slices.Concat(usual[i].Profiles, c.Global.Profiles), isUsual) {
					t.Fatalf("%s: %q needs a new profile, but is declared not to reload", d.Name, text)
				}
			}
		}
	}
}

var baseRules = waf.Rules(settings.Defaults(), nil, "", false).Text

// checkProfile holds each text of a profile to a fixed list of words.
func checkProfile(t *testing.T, profile *model.Profile) {
	rest := *profile
	rest.ID, rest.Protocol, rest.WAF = "", "", nil
	if words, _ := value.ParseRetryConditions(rest.RetryOn); words == rest.RetryOn {
		rest.RetryOn = ""
	}
	if tls := rest.TLS; tls != nil {
		if versions, _ := value.ParseTLSVersions(tls.Protocols); versions != tls.Protocols || !confWord.MatchString(tls.Ciphers) {
			t.Fatalf("the profile has the TLS settings %+v", tls)
		}
	}
	if profile.WAF != nil && profile.WAF.Text != baseRules {
		t.Fatalf("the profile has the rules %q", profile.WAF.Text)
	}
	fields := reflect.ValueOf(rest)
	for field, content := range fields.Fields() {
		if content.Kind() == reflect.String && content.String() != "" {
			t.Fatalf("the profile has the text %q as %s", content, field.Name)
		}
	}
}
