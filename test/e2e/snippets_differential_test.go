package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// snippetWriter writes snippets from the directives that compile.
type snippetWriter struct{ *rand.Rand }

func (w snippetWriter) oneOf(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w snippetWriter) text() string {
	return w.oneOf("plain", `"two words"`, `""`, "$arg_x", "$uri", `"$request_method:$args"`, "$a", `"${a}_$b"`, "$http_x_in", "$scheme", `'it\'s "q"'`, "$cookie_c")
}

func (w snippetWriter) header() string {
	return w.oneOf("X-One", "X-Two", "X-Backend", "Cache-Control", "X_Under")
}

func (w snippetWriter) script() string {
	regex := w.oneOf(`^/a/(.*)$`, `^/(b|docs)(/.*)?$`, `\.php$`, `^/(?<b>\w+)/x`, `"^/(\w{1,2})/(.*)"`)
	switch w.IntN(10) {
	case 0:
		return "return " + w.oneOf("403", "204", "200", `200 "text $a\n"`, `404 $uri`, "301 /to$request_uri", "302 https://else.test$uri", "https://else.test/", "410") + ";"
	case 1:
		return "rewrite " + regex + " " + w.oneOf("/r/$1", "/r?", "/r/$1?k=$2", "https://else.test/$1", "$scheme://else.test/$1?v=$1?") + " " + w.oneOf("redirect", "permanent") + ";"
	case 2, 3:
		return "rewrite " + regex + " " + w.oneOf("/n/$1.y", "/n?", "/n/k?from=$1", "/n/k?$arg_x?", "/robots.txt") + " " + w.oneOf("break", "break", "last", "") + ";"
	case 4:
		return w.oneOf("break;", `set $args "z=1&$args";`)
	}
	return "set " + w.oneOf("$a", "$b") + " " + w.text() + ";"
}

func (w snippetWriter) response() string {
	switch w.IntN(7) {
	case 0:
		return "expires " + w.oneOf("1h", "-1", "epoch", "max", "off", "0") + ";"
	case 1:
		return "more_clear_headers " + w.oneOf("X-Backend", "'X-B*'", "X-One") + ";"
	case 2, 3:
		name, text := w.header(), w.oneOf("v", "$a", "$arg_x", "")
		if name == "Cache-Control" { // once Debian 12's headers-more has cleared it, `expires` cannot set it
			text = "v"
		}
		return "more_set_headers " + w.oneOf("", "", "-s '200 404' ", "-t text/plain ") + `"` + name + ": " + text + `";`
	}
	return "add_header " + w.header() + " " + w.text() + w.oneOf("", " always") + ";"
}

func (w snippetWriter) condition() string {
	return w.oneOf("$arg_x", "$a", `$a = plain`, `$request_method != GET`, `$uri ~ ^/a/(.+)`, `$uri ~* "^/B"`, `$request_uri !~ x=`, `$http_x_in = ""`, `$b !~* PLAIN`)
}

func (w snippetWriter) several(most int, write func() string) string {
	var lines []string
	for range 1 + w.IntN(most) {
		lines = append(lines, write())
	}
	return strings.Join(lines, "\n")
}

// level writes the directives of a server or a location. NGINX takes some only once.
func (w snippetWriter) level(inLocation bool) string {
	within := func() string {
		if inLocation && w.IntN(2) == 0 {
			return w.response()
		}
		return w.script()
	}
	return withoutRepeats(w.several(5, func() string {
		switch w.IntN(12) {
		case 0, 1:
			return w.script()
		case 2, 3, 4:
			return "if (" + w.condition() + ") { " + strings.ReplaceAll(withoutRepeats(w.several(2, within)), "\n", " ") + " }"
		case 5:
			return w.oneOf("deny all;", "allow "+harness.ClientIP+"; deny all;", "deny 192.0.2.0/24;", "default_type application/json;")
		case 6:
			return "proxy_hide_header " + w.header() + ";"
		case 7:
			return "proxy_set_header " + w.oneOf("X-In", "X-New", "X-Forwarded-Proto", "X-Real-IP") + " " + w.text() + ";"
		}
		return w.response()
	}))
}

func withoutRepeats(text string) string {
	seen := map[string]bool{}
	return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		name, _, _ := strings.Cut(line, " ")
		repeated := seen[name] && (name == "expires" || name == "default_type")
		seen[name] = true
		return repeated
	}), "\n")
}

func (w snippetWriter) annotations() (location, server string) {
	const declare = `set $a ""; set $b "";` + "\n"
	if w.IntN(2) == 0 {
		return declare + w.level(true), ""
	}
	server = declare + w.level(false)
	for _, match := range []string{"= /robots.txt", "/docs", `~* \.php$`, "^~ /b/"} {
		if w.IntN(3) == 0 {
			// With no return, NGINX would look for a file.
			server += "\nlocation " + match + " {\n" + w.level(true) + "\nreturn " + w.oneOf(`200 "here"`, "403", "302 /away") + ";\n}"
		}
	}
	return w.level(true), server
}

func describeExchange(r *harness.Response, host string) string {
	lines := []string{r.Status}
	show := func(side string, header http.Header, skip ...string) {
		for name, values := range header {
			if name == "Expires" && !strings.Contains(values[0], "1970") && !strings.Contains(values[0], "2037") {
				values = []string{"soon"}
			}
			if !slices.Contains(skip, name) {
				lines = append(lines, fmt.Sprintf("%s %s: %q", side, name, values))
			}
		}
	}
	show("<", r.Header, "Date", "Content-Length", "Connection")
	for _, hit := range r.Hits {
		lines = append(lines, "> "+hit.Service+" "+hit.Method+" "+hit.RequestURI)
		show(">", hit.Header, "X-Request-Id")
	}
	slices.Sort(lines[1:])
	return strings.ReplaceAll(strings.Join(append(lines, r.Text), "\n"), host, "HOST")
}

// SNIPPET_SEED tries other snippets.
func TestCompiledSnippetsAnswerAsNGINXItselfDoes(t *testing.T) {
	t.Parallel()
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SNIPPET_SEED"), "1"), 10, 64)
	harness.Check(t, err)
	writer := snippetWriter{rand.New(rand.NewPCG(seed, 0))}
	compiled := harness.New(t).Configure(harness.Map{"allow-safe-snippets": "true", "worker-processes": "1"})
	raw := harness.New(t).Configure(rawSnippets)
	var snippets [][2]string
	for i := range 80 {
		location, server := writer.annotations()
		snippets = append(snippets, [2]string{location, server})
		for g, extra := range map[*harness.Genkan]string{compiled: "", raw: forceRaw} {
			in := variantIngress(fmt.Sprint("s", i), harness.Map{"configuration-snippet": location + extra, "server-snippet": server})
			in.Paths = []string{"Prefix / app", "Prefix /docs/api api"}
			g.Put(in)
		}
	}
	for _, g := range []*harness.Genkan{compiled, raw} {
		g.AllowLog("rewrite or internal redirection cycle")
		for _, service := range []string{"app", "api"} {
			g.Handle(service, harness.Reply{Headers: []string{"X-Backend: 1", "Cache-Control: private"}}.ServeHTTP)
		}
		g.Start()
	}

	statuses := map[int]int{}
	for i, snippet := range snippets {
		for _, request := range []harness.Request{
			{URL: "/"}, {URL: "/a/b%20c+d%26e?x=1"}, {URL: "/B/x", Method: http.MethodPost, Headers: []string{"X-In: client", "Cookie: c=crumb"}},
			{URL: "/b/x?x=0"}, {URL: "/docs/api/x"}, {URL: "/docs/i.php", From: "198.51.100.7"}, {URL: "/robots.txt"},
		} {
			path := request.URL
			if server, _, _ := strings.Cut(snippet[1], "\nlocation"); path == "/docs/api/x" && (strings.Contains(server, "break") || strings.Contains(server, "last")) {
				continue // docs/snippets.md has this limit of raw server-snippets
			}
			request.URL = fmt.Sprintf("http://s%d.{host}%s", i, path)
			describe := func(g *harness.Genkan) string {
				response := g.Do(request)
				statuses[response.StatusCode]++
				text := describeExchange(response, g.Host)
				return strings.ReplaceAll(strings.ReplaceAll(text, g.Namespace, "NS"), strconv.Itoa(g.HTTPPort), "PORT")
			}
			if diff := gocmp.Diff(describe(raw), describe(compiled)); diff != "" {
				t.Errorf("%s with\n%s\nand the server-snippet\n%s\n(-raw +compiled):\n%s", path, snippet[0], snippet[1], diff)
				break
			}
		}
	}
	if statuses[503] > 0 || len(statuses) < 5 {
		t.Errorf("the statuses were %v; a 503 means that a snippet was refused, and too few kinds that little was tried", statuses)
	}
}
