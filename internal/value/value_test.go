package value_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/value"
)

// table gives, for each text, the value as fmt prints it, or after a "!" a part of the error.
type table map[string]string

func check[T any](t *testing.T, parse func(string) (T, error), cases table) {
	t.Helper()
	for text, want := range cases {
		got, err := parse(text)
		if part, fails := strings.CutPrefix(want, "!"); fails && (err == nil || !strings.Contains(err.Error(), part)) {
			t.Errorf("%q gives %v and the error %v, want an error with %q", text, got, err, part)
		} else if !fails && (err != nil || fmt.Sprint(got) != want) {
			t.Errorf("%q gives %v and the error %v, want %s", text, got, err, want)
		}
	}
}

func TestSizes(t *testing.T) {
	check(t, value.ParseSize, table{
		"0": "0", "1023": "1023", "1024": "1k", "8K": "8k", "10m": "10m", "50MB": "50m", "50Mi": "50m", "50 MiB": "50m", "1.5g": "1536m", "100b": "100", "0.5": "1",
		"": "!not a size", "ten": "!not a size", "-1": "!not a size", "1e3": "!not a size", "1m;": "!not a size", "1m\n": "!not a size", "65t": "!too large",
		strings.Repeat("9", 400): "!too large",
	})
}

func TestTimes(t *testing.T) {
	check(t, value.ParseDuration, table{
		"0": "0s", "60": "60s", "1800s": "1800s", "5m": "300s", "1h30m": "5400s", "1h 30": "3630s", "1.5s": "1500ms", "250ms": "250ms", "1M": "2592000s", "999y": "3153600000s",
		"": "!not a time", "-1": "!not a time", "5 5": "!not a time", "5min": "!not a time", "s": "!not a time",
	})
	check(t, value.ParseTimeout, table{"1ms": "1ms", "1y": "2073600s", "0": "!at once", "0.0001s": "!at once", "x": "!not a time"})
	check(t, value.ParseSignedDuration, table{"-1": "-1s", "0": "0s", "2d": "172800s", "--1": "!not a time", "-": "!not a time"})
	check(t, value.ParseCacheTimes, table{
		"200 202 401 5m": "map[200:300 202:300 401:300]", "10m": "map[200:600 301:600 302:600]", "200 1h 30m, any 5s": "map[200:5400 any:5]",
		"200 1m, 200 2m": "map[200:60]", "200 300": "map[200:300]", ",": "!status codes and times", "200 soon": "!status codes and times", "any": "!status codes and times",
	})
}

func TestNumbersAndSwitches(t *testing.T) {
	check(t, value.ParseBool, table{"true": "true", "True": "true", "on": "true", "1": "true", "yes": "true", "FALSE": "false", "off": "false", "0": "false", "": "!switch", "2": "!switch"})
	check(t, value.IntIn(1, 10), table{"1": "1", "10": "10", "0": "!from 1 to 10", "11": "!from 1 to 10", "1.0": "!whole"})
	check(t, value.ParseLimit, table{"5": "5", "0": "0", "-1": "0", "10r/s": "!whole", "2147483648": "!whole"})
	check(t, value.ParseFraction, table{"0": "0", "0.25": "0.25", "1": "1", "1.1": "!from 0 to 1", "NaN": "!from 0 to 1"})
	check(t, value.ParseStatusCodes, table{"404, 503,": "[404 503]", "200": "!300 to 599", "499": "!499", "404,x": `!"x"`})
}

func TestWords(t *testing.T) {
	check(t, value.ParseMethod, table{"post": "POST", "FETCH": "!one of GET"})
	check(t, value.ParseRetryConditions, table{"http_503 ERROR error": "error http_503", "off": "off", "": "!words", "error;": "!words"})
	check(t, value.ParsePair, table{"off": "[]", "/a /b": "[/a /b]", `/ "/; Secure"`: "[/ /; Secure]", "/a": "!two words", "a b; c d": "!two words", "a b {} c": "!two words"})
	check(t, value.ParseLine, table{"a\tb é": "a\tb é", "a\nb": "!line break", "a\rb": "!line break", "a\x00": "!control", "\x7f": "!control"})
	check(t, value.ParseHeaderNames, table{"X-A, x_b": "[X-A x_b]", "X:A": "!header's name", "content-LENGTH": "!only NGINX", "Transfer-Encoding": "!only NGINX"})
	check(t, value.ParseRef, table{"a.b": "a.b", "shop/a": "shop/a", "a/b/c": "!NAME", "/a": "!NAME", "../a": "!NAME", "A": "!NAME"})
	check(t, value.ParseFullRef, table{"shop/a": "shop/a", "a": "!NAMESPACE/NAME"})
}

func TestRanges(t *testing.T) {
	check(t, value.ParseRanges, table{
		"10.1.2.3/8,192.0.2.7\n2001:DB8::1,": "[10.0.0.0/8 192.0.2.7/32 2001:db8::1/128]", "::ffff:192.0.2.7": "[192.0.2.7/32]", "::/0": "[::/0]",
		"::ffff:192.0.2.0/120": "[192.0.2.0/24]", ",": "!no address", "10.0.0.0/33": "!not an address", "10.0.0": "!not an address", "fe80::1%eth0": "!not an address", "all": "!not an address",
	})
}

func TestLocalNames(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "localhost LOCALHOST. a.localhost 127.0.0.1 127.9.9.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1 169.254.0.1 ::ffff:169.254.0.1 fe80::1 fe80::1%eth0",
		false: "example.com localhost.example.com notlocalhost 10.0.0.1 128.0.0.1 169.255.0.1 2001:db8::1",
	} {
		for name := range strings.FieldsSeq(names) {
			if value.IsLocalName(name) != want {
				t.Errorf("IsLocalName(%q) is %v", name, !want)
			}
		}
	}
}

func TestTemplates(t *testing.T) {
	parts := func(scope value.Scope) func(string) (string, error) {
		return func(text string) (string, error) {
			template, err := scope.Line(text)
			return strings.Join(template, "|"), err
		}
	}
	check(t, parts(value.Scope{Own: []string{"mine"}, Native: []string{"mapped"}}), table{
		"plain": "plain", "/$HOST${uri}x": "/|host||uri|x", "$12": "|1|2", "5${literal_dollar}": "5$", "$http_x_a": "|http_x_a|", "$mine$mapped": "|.mine||mapped|",
		"5$": "!no variable's name", "${host": "!no variable's name", "$0": "!$0", "$http_": "!$http_", "$request_body": "!$request_body", "$pid": "!$pid",
		"$remote_adr": "!the nearest is $remote_addr", "$uri\n": "!line break",
	})
	check(t, parts(value.Scope{Trusted: true}), table{"$pid": "|pid|", "$genkan_scratch": "!$genkan_scratch"})
	check(t, value.Scope{}.Link, table{"/in": "[/in]", "https://a.test": "[https://a.test]", "$uri": "[ uri ]", "a.test/in": "!not a URL"})
}

func TestURLs(t *testing.T) {
	check(t, func(text string) (string, error) {
		url, err := value.Scope{}.URL(text)
		return fmt.Sprintf("host %q, bare %v", url.Host, url.Bare), err
	}, table{
		"http://a.test": `host "a.test", bare true`, "HTTPS://a.test:8443/x?y=%2F": `host "a.test", bare false`, "http://[2001:db8::1]:80/": `host "2001:db8::1", bare false`,
		"https://$host/auth": `host "", bare false`, "$scheme://a.test$request_uri": `host "a.test", bare false`, "http://a.test:$server_port": `host "a.test", bare true`,
		"a.test/x": "!not an http", "ftp://a.test": "!not an http", "http://": "!not an http", "http://unix:/run/a.sock:/": "!not an http", "http://ann@a.test/": "!not an http",
		"http://a.test/a b": "!not an http", "http://a.test:70000": "!port",
	})
}

func TestRegexes(t *testing.T) {
	check(t, func(pattern string) (string, error) { return "fine", value.GuessRegex(pattern) }, table{
		`/a(/|$)(.*)`: "fine", `/(?!api)`: "fine", `(?<=a)b`: "fine", `a++`: "fine", `(?P<n>a)(?P=n)`: "fine", `(a)\1`: "fine", `a\Kb`: "fine",
		`/(a`: "!missing closing", `/[a`: "!unterminated", `*a`: "!repetition", `(?<=a+)b`: "!fixed length",
	})
	check(t, func(pattern string) (string, error) {
		prefix, whole := value.LiteralPrefix(pattern)
		return fmt.Sprint(prefix, " ", whole), nil
	}, table{"/a/b": "/a/b true", "/a/(.*)": "/a/ false", "/ab?": "/a false", "/ab*": "/a false", "/ab{0}": "/a false", "/ab+": "/ab false", `/a\.b`: "/a false"})
	check(t, func(pattern string) (bool, error) { return value.HasAlternatives(pattern), nil }, table{
		"/a": "false", "/a|/b": "true", "/(a|b)": "false", "/(a)|b": "true", "/[|]": "false", `/a\|b`: "false", `/\(|b`: "true", "/[(]|b": "true",
	})
}

func TestMessages(t *testing.T) {
	known := []string{"auth-signin", "auth-secret", "proxy-body-size", "proxy-buffer-size"}
	check(t, func(name string) (string, error) { return value.Nearest(name, known), nil }, table{
		"auth-sign-in": "auth-signin", "body-size": "proxy-body-size", "Proxy_Buffer_Size": "proxy-buffer-size",
	})
	check(t, func(text string) (string, error) { return value.Quote(text), nil }, table{
		"a\n": `"a\n"`, "x" + strings.Repeat("é", 50): `"x` + strings.Repeat("é", 39) + `…"`,
	})
	check(t, func(text string) (string, error) {
		return value.Explain(text, errors.New(`has "b", which is bad`)), nil
	}, table{
		"b": `"b" is bad`, "a,b": `"a,b" has "b", which is bad`,
	})
}
