package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// ownTemplate is a user's copy of the built-in template, with one line added to its http block.
type ownTemplate struct {
	t             *testing.T
	path          string
	before, after string
	port          int
}

func newOwnTemplate(t *testing.T) *ownTemplate {
	t.Helper()
	printed, err := exec.Command(harness.Binary(), "template").Output()
	harness.Check(t, err)
	at := regexp.MustCompile(`(?m)^http \{\n`).FindIndex(printed)
	if at == nil {
		t.Fatalf("genkan template printed no http block:\n%s", printed)
	}
	return &ownTemplate{
		t: t, path: filepath.Join(harness.TempDir(t), "own.tmpl"), port: harness.FreePort(),
		before: string(printed[:at[1]]), after: string(printed[at[1]:]),
	}
}

// write saves the template as editors do, by renaming a new file over the old.
func (o *ownTemplate) write(line string) {
	harness.Check(o.t, os.WriteFile(o.path+".new", []byte(o.before+line+"\n"+o.after), 0o644))
	harness.Check(o.t, os.Rename(o.path+".new", o.path))
}

func (o *ownTemplate) lineNumber() int { return strings.Count(o.before, "\n") + 1 }

// greeting is a server of the user's own.
func (o *ownTemplate) greeting(text string) string {
	return fmt.Sprintf("server { listen 127.0.0.1:%d; access_log off; return 200 %q; }", o.port, text)
}

func (o *ownTemplate) awaitGreeting(text string) {
	o.t.Helper()
	harness.Eventually(o.t, func() error {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", o.port))
		if err != nil {
			return err
		}
		defer conn.Close()
		fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
		if answer, _ := io.ReadAll(conn); !strings.HasSuffix(string(answer), text) {
			return fmt.Errorf("the template's server answers %q, want %q", answer, text)
		}
		return nil
	})
}

func TestOwnTemplateIsWatched(t *testing.T) {
	t.Parallel()
	template := newOwnTemplate(t)
	template.write(template.greeting("first"))
	g := harness.New(t).Start("--template=" + template.path)
	g.Apply(harness.Ingress{})
	template.awaitGreeting("first")

	load, workers := g.Load(harness.Request{}), g.Workers()
	template.write(template.greeting("second"))
	template.awaitGreeting("second")
	g.AwaitReload(workers)
	load.StopClean()
}

func TestBrokenTemplateKeepsTheLastGoodConfiguration(t *testing.T) {
	t.Parallel()
	template := newOwnTemplate(t)
	template.write(template.greeting("good"))
	g := harness.New(t).Start("--template=" + template.path)
	g.AllowLog("no_such_directive")
	g.Apply(harness.Ingress{})
	good, place := g.Conf(), fmt.Sprint("own.tmpl:", template.lineNumber())

	g.NoReload(func() {
		template.write("{{ noSuchFunction }}")
		g.AwaitStderr(place, "noSuchFunction")
		template.write("{{ .NoSuchField }}")
		g.AwaitStderr(place, "NoSuchField")
		template.write("no_such_directive on;")
		g.AwaitStderr(place, "no_such_directive")

		template.awaitGreeting("good")
		g.Apply(harness.Service{Pods: []string{"successor"}})
		g.Get("/").WantPod("successor")
		if status, _ := g.Health("/healthz"); status != 200 || g.Conf() != good {
			t.Errorf("/healthz answers %d; nginx.conf is the last good one: %t", status, g.Conf() == good)
		}
	})

	template.write(template.greeting("mended"))
	template.awaitGreeting("mended")
}

func TestTemplateEditThatChangesNoOutputDoesNotReload(t *testing.T) {
	t.Parallel()
	template := newOwnTemplate(t)
	template.write("")
	g := harness.New(t).Start("--template=" + template.path)
	g.NoReload(func() {
		template.write("{{/* a remark */}}")
		g.Apply(harness.Ingress{})
		template.write("{{ marksTheEnd }}")
		g.AwaitStderr("marksTheEnd")
	})
}

func TestBrokenTemplateAtStartIsAnError(t *testing.T) {
	t.Parallel()
	template := newOwnTemplate(t)
	template.write("{{ noSuchFunction }}")
	g := harness.New(t)
	g.Launch("--template=" + template.path)
	if code, place := g.Wait(), fmt.Sprint("own.tmpl:", template.lineNumber()); code <= 0 || !strings.Contains(g.Stderr(), place) {
		t.Errorf("Genkan exited with %d, and should have failed and named %s", code, place)
	}
}

// The file is what `genkan template` printed in the first release. It must never be edited.
func TestTemplateOfFormat1StillServes(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(rawSnippets)
	g.Put(authService, htpasswdSecret, proxySSLSecret, harness.Service{Name: "secure", Speaks: harness.TLS}, harness.Ingress{TLS: "site"},
		variantIngress("basic", basicAuth), variantIngress("limited", harness.Map{"limit-rpm": "1", "limit-burst-multiplier": "1", "limit-connections": "5"}),
		variantIngress("auth", withAuthURL(harness.Map{"auth-cache-key": "x", "auth-snippet": forceRaw})),
		harness.Ingress{Name: "secure", Hosts: []string{"secure.{host}"}, Paths: []string{"Prefix / secure"}, Annotations: withProxySSL(harness.Map{"proxy-ssl-verify": "on"})})
	g.Start("--enable-metrics", "--template="+filepath.Join(harness.Root(), "test/e2e/testdata/format-1/nginx.tmpl"))
	g.Do(secureRoot).WantPod("app-1")
	g.Get("http://basic.{host}/").Want(401)
	g.Get("http://auth.{host}/").Want(200).Hit("auth")
	g.Get("http://secure.{host}/").WantPod("secure-1")
	wantAdmitted(t, g.Tenant, harness.Request{URL: "http://limited.{host}/"}, 2, 3)
	g.Apply(tuned("tuned", 1))
	g.Get("http://tuned.{host}/").Want(200)
}

func TestHSTSReplacesTheBackendsOverTLSOnly(t *testing.T) {
	t.Parallel()
	released := "--template=" + filepath.Join(harness.Root(), "test/e2e/testdata/format-1/nginx.tmpl")
	for name, flags := range map[string][]string{"built-in template": nil, "released template": {released}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := harness.New(t).Configure(harness.Map{"ssl-redirect": "false"})
			g.Put(harness.Ingress{TLS: "site"},
				harness.Ingress{Name: "named", Paths: []string{"Prefix /named app"}, Annotations: harness.Map{"enable-cors": "true"}},
				harness.Ingress{Name: "denied", Paths: []string{"Prefix /denied app"}, Annotations: harness.Map{"allowlist-source-range": "10.0.0.0/8"}})
			g.Start(flags...)
			const header, ours = "Strict-Transport-Security", "max-age=31536000; includeSubDomains"
			g.Handle("app", harness.Reply{Headers: []string{header + ": max-age=1"}}.ServeHTTP)
			for _, path := range []string{"/", "/named"} {
				g.Get("https://{host}"+path).Want(200).WantHeader(header, ours)
				g.Get(path).Want(200).WantHeader(header, "max-age=1")
			}
			g.Get("https://{host}/denied").Want(403).WantHeader(header, ours)
		})
	}
}
