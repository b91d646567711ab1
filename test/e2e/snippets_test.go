package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var (
	_ = coversAnnotations(TestSnippetSwitches, "configuration-snippet")
	_ = coversAnnotations(TestRawServerSnippetKeepsTheHostsRoutesAndChecks, "server-snippet")
	_ = coversAnnotations(TestAuthSnippets, "auth-snippet")
	_ = coversAnnotations(TestStreamSnippetOpensAndClosesAPort, "stream-snippet")
	_ = coversKeys(TestSnippetSwitches, "allow-snippet-annotations", "allow-safe-snippets")
)

var rawSnippets = harness.Map{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical", "worker-processes": "1"}

// forceRaw does nothing, and does not compile.
const forceRaw = "\nchunked_transfer_encoding on;\n"

func TestSnippetSwitches(t *testing.T) {
	t.Parallel()
	const marker = `more_set_headers "X-Mark: canary-in-the-mine";`
	for name, c := range map[string]struct {
		settings      harness.Map
		compiled, raw int
		message       string
	}{
		"off":        {nil, 503, 503, "snippets are off"},
		"risk":       {harness.Map{"allow-snippet-annotations": "true"}, 503, 503, "annotations-risk-level of High"},
		"safe":       {harness.Map{"allow-safe-snippets": "true"}, 200, 503, `"chunked_transfer_encoding" in its line 2`},
		"all":        {rawSnippets, 200, 200, ""},
		"block list": {harness.Map{"allow-safe-snippets": "true", "annotation-value-word-blocklist": "load_module, canary-in"}, 503, 503, "annotation-value-word-blocklist"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := harness.New(t).Configure(c.settings)
			g.Put(harness.Ingress{}, variantIngress("compiled", harness.Map{"configuration-snippet": marker}), variantIngress("raw", harness.Map{"configuration-snippet": marker + forceRaw}))
			g.Start()
			g.Get("/").Want(200)
			for host, status := range map[string]int{"compiled": c.compiled, "raw": c.raw} {
				g.Get("http://"+host+".{host}/").Want(status).WantHeader("X-Mark", map[int]string{200: "canary-in-the-mine"}[status])
			}
			if c.message != "" {
				g.AwaitStderr(c.message)
			}
			if c.raw != 200 && strings.Contains(g.Conf(), "canary-in-the-mine") {
				t.Error("the snippet's text is in nginx.conf")
			}
		})
	}
}

func TestRawSnippetThatNGINXRefusesClosesOnlyItsIngress(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(rawSnippets)
	good := harness.Map{"configuration-snippet": "add_header X-Raw yes;" + forceRaw}
	g.Put(
		harness.Ingress{}, variantIngress("good", good),
		variantIngress("location", harness.Map{"configuration-snippet": "no_such_directive on;"}),
		variantIngress("variable", harness.Map{"configuration-snippet": "add_header X-A $no_such_variable;"}),
		variantIngress("escape", harness.Map{"configuration-snippet": "} location /stolen { return 200;"}),
		harness.Ingress{Name: "server", Paths: []string{"Prefix /sibling app"}, Annotations: harness.Map{"server-snippet": "no_such_directive on;"}},
	)
	g.Start()
	g.Get("/").Want(200)
	g.Get("/sibling").Want(503)
	g.Get("http://good.{host}/").Want(200).WantHeader("X-Raw", "yes")
	for _, host := range []string{"location", "variable", "escape"} {
		g.Get("http://" + host + ".{host}/").Want(503)
	}
	g.AwaitStderr("/location", `unknown directive "no_such_directive"`)

	g.Put(variantIngress("good", harness.Map{"configuration-snippet": "no_such_directive off;"}), variantIngress("location", harness.Map{"configuration-snippet": "add_header X-Raw mended;" + forceRaw}))
	g.Await(harness.Request{URL: "http://good.{host}/"}, 503)
	g.Await(harness.Request{URL: "http://location.{host}/"}, 200).WantHeader("X-Raw", "mended")
}

func TestRawServerSnippetKeepsTheHostsRoutesAndChecks(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(rawSnippets)
	snippet := harness.Map{"server-snippet": `location /docs { return 200 "snippet"; } proxy_set_header X-Lost 1; add_header X-Server yes;` + forceRaw}
	guarded := harness.Map{"server-snippet": snippet["server-snippet"], "auth-tls-secret": "ca"}
	g.Put(
		harness.Ingress{Paths: []string{"Prefix / app", "Prefix /docs/api api"}, Annotations: snippet},
		harness.Ingress{Name: "wild", Hosts: []string{"*.w.{host}"}, Annotations: snippet},
		harness.Ingress{Name: "under", Hosts: []string{"own.w.{host}"}},
		harness.Secret{Name: "ca", Data: harness.Map{"ca.crt": harness.CA.CertPEM()}},
		harness.Ingress{Name: "guarded", Hosts: []string{"guarded.{host}"}, TLS: "site", Annotations: guarded},
	)
	g.Start()
	if text := g.Get("/docs/intro").Want(200).Text; text != "snippet" {
		t.Errorf("the snippet's location answered %q", text)
	}
	g.Get("/docs/api/v1").WantPod("api-1")
	g.Get("/").WantPod("app-1").WantHeader("X-Server", "yes").WantSeen("app", "X-Forwarded-Proto", "http")
	g.Get("http://any.w.{host}/").Want(200).WantHeader("X-Server", "yes")
	g.Get("http://own.w.{host}/docs").WantPod("app-1").WantHeader("X-Server", "")
	g.Get("https://guarded.{host}/docs").Want(400)
	g.Do(harness.Request{URL: "https://guarded.{host}/docs", Cert: harness.CA.Issue("ann")}).Want(200)

	g.Put(harness.Ingress{})
	g.AwaitThat(harness.Request{URL: "/docs/intro"}, func(r *harness.Response) bool { return r.Pod() == "app-1" })
}

func TestAuthSnippets(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(rawSnippets)
	const snippet = `proxy_set_header X-Asked "$request_method $host $request_uri $remote_addr"; if ($arg_open) { return 200; }`
	const keep = `auth_request_set $user $upstream_http_x_user; proxy_set_header X-Kept "user $user";`
	url := "http://" + g.Outside("auth", "auth.{host}").String() + "/check"
	g.Handle("auth", harness.Reply{Headers: []string{"X-User: ann"}}.ServeHTTP)
	g.Put(
		variantIngress("compiled", harness.Map{"auth-url": url, "auth-snippet": snippet, "configuration-snippet": keep}),
		variantIngress("raw", harness.Map{"auth-url": url, "auth-snippet": snippet + forceRaw, "configuration-snippet": keep + forceRaw}),
	)
	g.Start()
	for _, name := range []string{"compiled", "raw"} {
		host := g.Expand(name + ".{host}")
		g.Handle("auth", harness.Reply{Headers: []string{"X-User: ann"}}.ServeHTTP)
		response := g.Get("http://"+host+"/a?b").Want(200).WantSeen("auth", "X-Asked", "GET "+host+" /a?b "+harness.ClientIP).WantSeen("app", "X-Kept", "user ann")
		if got := response.WantSeen("auth", "X-Genkan-Url", "").Hit("auth").RequestURI; got != "/check" {
			t.Errorf("%s: the auth service was asked for %s", name, got)
		}
		g.Handle("auth", harness.Reply{Status: 401}.ServeHTTP)
		g.Get("http://" + host + "/").Want(401)
		g.Get("http://" + host + "/?open=1").Want(200)
	}
}

func TestStreamSnippetOpensAndClosesAPort(t *testing.T) {
	t.Parallel()
	g, port := harness.New(t).Configure(rawSnippets), harness.FreePort()
	g.Put(harness.Ingress{Annotations: harness.Map{"stream-snippet": fmt.Sprintf(`server { listen %d; return "hello\n"; }`, port)}})
	g.Start()
	conn := dialPort(t, g.Tenant, harness.Request{}, port)
	if line, err := bufio.NewReader(conn).ReadString('\n'); line != "hello\n" {
		t.Errorf("read %q, %v", line, err)
	}
	g.Put(harness.Ingress{})
	harness.Eventually(t, func() error {
		conn, err := g.Dial(harness.Request{}, port)
		if err != nil {
			return nil //nolint:nilerr // being refused is the aim
		}
		return errors.Join(errors.New("the port is still open"), conn.Close())
	})
}

func TestAdministratorsSnippets(t *testing.T) {
	t.Parallel()
	port := harness.FreePort()
	g := harness.New(t).Configure(harness.Map{
		"main-snippet":     "env GENKAN_TEST=from-main;",
		"http-snippet":     `map $arg_team $team { default nobody; red scarlet; }`,
		"server-snippet":   `location = /env { content_by_lua_block { ngx.print(os.getenv("GENKAN_TEST")) } }`,
		"location-snippet": `add_header X-Route "$namespace/$ingress_name";`,
		"stream-snippet":   fmt.Sprintf(`server { listen %d; return "hello\n"; }`, port),
	})
	g.Put(harness.Ingress{Annotations: harness.Map{"upstream-vhost": "$team.test"}})
	g.Start()
	if got := g.Get("/?team=red").Want(200).WantHeader("X-Route", g.Expand("{ns}/web")).Hit("app").Host; got != "scarlet.test" {
		t.Errorf("the backend got the host %q", got)
	}
	if got := g.Get("/env").Text; got != "from-main" {
		t.Errorf("the server-snippet's location answered %q", got)
	}
	harness.Check(t, dialPort(t, g.Tenant, harness.Request{}, port).Close())
}

func TestAdministratorsBrokenSnippetClosesRoutesOnlyIfItWasToGuardThem(t *testing.T) {
	t.Parallel()
	for snippet, want := range map[string]int{"add_header X-A b;": 200, "deny 203.0.113.0/24;": 503} {
		g := harness.New(t).Configure(harness.Map{"server-snippet": snippet + " no_such_directive on;"})
		g.Put(harness.Ingress{})
		if g.Launch(); want == 200 {
			g.AwaitReady()
		} else {
			g.AwaitNotReady("server-snippet")
		}
		g.Get("/").Want(want)
		g.AwaitStderr("server-snippet", "no_such_directive")
		g.Configure(harness.Map{"server-snippet": snippet})
		g.Await(harness.Request{URL: "/"}, 200)
	}
}

func TestBackendCannotSendARequestIntoAnotherLocation(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Ingress{Paths: []string{"Prefix / app", "Prefix /files files"}, Annotations: harness.Map{"upstream-vhost": "first.test"}})
	g.Start()
	for target, want := range map[string]int{"/files/a": 200, "@genkan_status": 404, "@genkan_answer": 404, "genkan-mirror": 404, "genkan-take-back": 404} {
		g.Handle("app", harness.Reply{Headers: []string{"X-Accel-Redirect: " + target}}.ServeHTTP)
		if response := g.Get("/").Want(want); want == 200 {
			response.WantPod("files-1")
		}
	}
}
