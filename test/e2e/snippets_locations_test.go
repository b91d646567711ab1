package e2e

import (
	"fmt"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// nestedRaw needs a location of its own, and takes only paths that end in .raw.
const nestedRaw = `location ~ \.raw$ { chunked_transfer_encoding on; return 200 "nested"; }`

// NGINX chooses among real locations without knowing the host's other paths.
func TestRealLocationsChangeNoRouting(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(rawSnippets)
	layouts := map[string][]string{
		"plain": {"Prefix / root", "Prefix /a a", "Exact /a exact", "Prefix /a/b deep", "Prefix /dir/ dir", "Exact /only only"},
		"regex": {"ImplementationSpecific /(.*) root", "ImplementationSpecific /a(/|$)(.*) a", "ImplementationSpecific /a/b deep", "Exact /only only"},
	}
	host := func(layout string, raw int) string { return fmt.Sprintf("%s-%d.{host}", layout, raw) }
	for layout, paths := range layouts {
		for raw := range len(paths) + 1 { // in the last round no path has the snippet
			for i, path := range paths {
				annotations := harness.Map{"use-regex": fmt.Sprint(layout == "regex")}
				if i == raw {
					annotations["configuration-snippet"] = nestedRaw
				}
				g.Put(harness.Ingress{Name: fmt.Sprintf("%s-%d-%d", layout, raw, i), Hosts: []string{host(layout, raw)}, Paths: []string{path}, Annotations: annotations})
			}
		}
	}
	g.Start()
	for layout, paths := range layouts {
		for _, uri := range []string{"/", "/a", "/a/", "/ab", "/A", "/a/x?q", "/a/b", "/a/b/c", "/a//b", "/a/%62", "/a/b/../x", "/dir", "/dir/x", "/only", "/only/", "/a/%2F%20x"} {
			outcome := func(raw int) string {
				response := g.Get("http://" + host(layout, raw) + uri)
				if hits := response.Hits; len(hits) > 0 {
					return hits[0].Service + " " + hits[0].RequestURI
				}
				return response.Status
			}
			want := outcome(len(paths))
			for raw, path := range paths {
				if got := outcome(raw); got != want {
					t.Errorf("%s: with a snippet on %q, %s comes to %q, want %q", layout, path, uri, got, want)
				}
			}
		}
	}
	if got := g.Get("http://" + host("plain", 1) + "/a/x.raw").Text; got != "nested" {
		t.Errorf("the nested location answered %q", got)
	}
	g.Get("http://" + host("plain", 1) + "/a/b/x.raw").WantPod("deep-1")
	g.NoReload(func() { g.Configure(merged(rawSnippets, harness.Map{"proxy-read-timeout": "7"})).Sync() })
}

func TestRawSnippetsKeepTheRoutesChecks(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(rawSnippets)
	g.Put(harness.Service{Name: "auth"}, htpasswdSecret)
	g.Handle("auth", harness.Reply{Status: 401}.ServeHTTP)
	guards := map[string]struct {
		annotations harness.Map
		status      int
	}{
		"list":     {harness.Map{"whitelist-source-range": "198.51.100.0/24"}, 403},
		"basic":    {harness.Map{"auth-type": "basic", "auth-secret": "users"}, 401},
		"external": {harness.Map{"auth-url": "http://auth.{ns}.svc.cluster.local/"}, 401},
	}
	snippets := map[string]string{
		"nested":    `location ~ \.raw$ { set $proxy_upstream_name {ns}-app-80; proxy_pass http://upstream_balancer; }`,
		"content":   `location /x { set $proxy_upstream_name {ns}-app-80; content_by_lua_block { ngx.say("secret") } }`,
		"file":      `try_files /index.html =404;`,
		"alias":     `alias /etc/;`,
		"break":     `break;` + forceRaw,
		"if":        `if ($uri) { proxy_pass http://upstream_balancer; }`,
		"address":   `real_ip_header X-Client; set_real_ip_from 203.0.113.0/24;`,
		"own-phase": `access_by_lua_block { return }`,
		"any":       `satisfy any; real_ip_header X-Client;`,
	}
	for guard, c := range guards {
		for name, snippet := range snippets {
			g.Put(variantIngress(guard+"-"+name, merged(c.annotations, harness.Map{"configuration-snippet": snippet})))
		}
	}
	const ownRewrite = `if ($arg_x) { rewrite_by_lua_block { ngx.header["X-Own"] = 1 } }`
	g.Put(variantIngress("replaced", merged(guards["list"].annotations, harness.Map{"configuration-snippet": ownRewrite})))
	g.Start()
	g.Get("http://replaced.{host}/?x=1").Want(503)
	g.AwaitStderr("/replaced", "rewrite_by_lua")
	for guard, c := range guards {
		for name := range snippets {
			for _, uri := range []string{"/", "/x.raw", "/x"} {
				response := g.Get("http://"+guard+"-"+name+".{host}"+uri, "X-Client: 198.51.100.7")
				if response.StatusCode != c.status || response.Pod() == "app-1" {
					t.Errorf("%s beside the snippet %q: %s answers %s, want %d", guard, name, uri, response, c.status)
				}
			}
		}
	}
}

func TestRealLocationComesAndGoesUnderLoad(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(rawSnippets)
	g.Put(harness.Ingress{})
	g.Start()
	load := g.Load(harness.Request{URL: "/page"})
	for _, text := range []string{"first", "second", ""} {
		in := harness.Ingress{}
		if text != "" {
			in.Annotations = harness.Map{"configuration-snippet": fmt.Sprintf(`location /own { chunked_transfer_encoding on; return 200 %s; }`, text)}
		}
		g.Put(in)
		g.AwaitThat(harness.Request{URL: "/own"}, func(r *harness.Response) bool { return r.Text == text || text == "" && r.Pod() != "" })
		load.AwaitMore(20)
	}
	load.StopClean()
}

func TestCacheByProxyHostKeepsBackendsApart(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Configure(merged(rawSnippets, harness.Map{"http-snippet": "proxy_cache_path " + harness.TempDir(t) + "/cache keys_zone=pages:1m;"}))
	for name, key := range map[string]string{"named": "proxy_cache_key $scheme$proxy_host$request_uri;", "default": ""} {
		for _, service := range []string{"one", "two"} {
			g.Put(harness.Ingress{Name: name + service, Hosts: []string{name + service + ".{host}"}, Paths: []string{"Prefix / " + service}, Annotations: harness.Map{
				"proxy-buffering": "on", "configuration-snippet": "proxy_cache pages; proxy_cache_lock on; proxy_cache_valid 1m; add_header X-Cache $upstream_cache_status;" + key,
			}})
		}
	}
	g.Start()
	for _, name := range []string{"named", "default"} {
		for _, cache := range []string{"MISS", "HIT"} {
			for _, service := range []string{"one", "two"} {
				g.Get("http://"+name+service+".{host}/"+name).WantPod(service+"-1").WantHeader("X-Cache", cache)
			}
		}
	}
}

func TestRawProxyPassSendsItsOwnHostAsSNI(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(rawSnippets)
	g.Outside("far", "far.{host}")
	g.Put(harness.Service{Speaks: harness.TLS}, harness.Ingress{Annotations: harness.Map{
		"backend-protocol":      "HTTPS",
		"server-snippet":        "location /far { proxy_ssl_server_name on; proxy_pass https://far.{host}:9443; }",
		"configuration-snippet": "proxy_ssl_server_name on; if ($arg_far) { proxy_pass https://far.{host}; }",
	}})
	g.Start()
	for uri, want := range map[string]string{"/far": "far." + g.Host, "/?far=1": "far." + g.Host, "/": ""} {
		if hits := g.Get(uri).Want(200).Hits; len(hits) != 1 || hits[0].TLS.ServerName != want {
			t.Errorf("%s: want one request with the SNI %q, got %v", uri, want, hits)
		}
	}
}
