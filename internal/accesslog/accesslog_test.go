package accesslog

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const attempts = `$remote_user [$time_local] "$request" $status $upstream_addr $upstream_response_time $upstream_status $req_id`

func mustParse(t testing.TB, text string, escaped bool) *Format {
	t.Helper()
	format, err := ParseFormat(text, escaped)
	if err != nil {
		t.Fatal(err)
	}
	return format
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		name, format, line string
		// want has the values between bars, or is empty for a line that does not fit.
		want      string
		unescaped bool
	}{
		{name: "retries", format: attempts, line: `- [t] "GET /" 200 a:1, [::1]:2 : b:3 0.1, - : 0.3 502, 404 : 200 id 1`, want: "|t|GET /|200|a:1, [::1]:2 : b:3|0.1, - : 0.3|502, 404 : 200|id 1"},
		{name: "no attempt under escape=json", format: attempts, line: `a b [t] "GET /\" 200 \\" 403    id`, want: `a b|t|GET /" 200 \|403||||id`},
		{name: "hexadecimal", format: `"$request"`, line: `"\x22\x5Cx41\xFF"`, want: "\"\\x41\xff"},
		{name: "escape=none", format: `"$request" $status`, line: `"a" \x22" 200`, want: `a" \x22|200`, unescaped: true},
		{name: "variables that run on", format: `${scheme}://$host$uri$is_args$args $status`, line: `https://a.test/b?c=/ 200`, want: "https|a.test|/b|?|c=/|200"},
		{name: "NGINX's syntax", format: "$status\\t\\\"$uri\\\"'\n  ' $host\n", line: "200\t\"/\" a", want: "200|/|a"},
		{name: "JSON in another order", format: `{"a": {"s": $status}, "u": ["$uri"]}`, line: `{"u":["\u002f\\x41"],"more":1,"a":{"s":200}}`, want: `200|/\x41`},
		{name: "JSON from a log store", format: `{"t": "$time_iso8601", "s": $status}`, line: `{"t":"2026-12-29 10:00:00","s":200.0}`, want: "2026-12-29 10:00:00|200"},
		{name: "JSON with a key missing", format: `{"s": $status, "u": "$uri"}`, line: `{"s":200}`},
		{name: "cut off", format: attempts, line: `- [t] "GET /" 20`},
		{name: "a client's forged fields", format: `"$request" $status "$http_referer"`, line: `"GET /\x22 500 \x22" 200 "-"`, want: `GET /" 500 "|200|`},
	} {
		format := mustParse(t, c.format, !c.unescaped)
		values := make([]string, len(format.Names))
		if matched := format.Match(c.line, values); matched != (c.want != "") || matched && strings.Join(values, "|") != c.want {
			t.Errorf("%s: got %t and %q, want %q", c.name, matched, values, c.want)
		}
	}
}

func scanAll(t testing.TB, format, log string) (requests []string, bad []int) {
	t.Helper()
	s := NewScanner(strings.NewReader(log), mustParse(t, format, true), &Format{})
	for s.Scan() {
		switch s.Kind {
		case Request:
			requests = append(requests, strings.Join(s.Values, "|"))
		case Bad:
			bad = append(bad, s.Number)
		}
	}
	return requests, bad
}

func TestLogsAsTheyAreSaved(t *testing.T) {
	const log, at = "\"/a\" 200\n\"/b\" 404\n", "2026-12-29T10:00:00.1Z "
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(log)
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(log, "\n", "\r\n"), "BOM": "\ufeff" + log, "UTF-16": utf16, "no last line break": strings.TrimSpace(log),
		"empty lines and spaces": "\n" + strings.ReplaceAll(log, "\n", " \n\n"),
		"a container runtime's":  at + "stdout P \"/a\" \n" + at + "stdout F 200\n" + at + "stdout F \"/b\" 404\n",
	} {
		if got, bad := scanAll(t, `"$uri" $status`, text); !slices.Equal(got, []string{"/a|200", "/b|404"}) || bad != nil {
			t.Errorf("%s: got %q, and the bad lines %v", name, got, bad)
		}
	}
	if got, bad := scanAll(t, `"$uri" $status`, `"`+strings.Repeat("a", 3*MaxLine)+"\" 200\n"+log); len(got) != 2 || !slices.Equal(bad, []int{1}) {
		t.Errorf("after a line that is too long: got %d requests, and the bad lines %v", len(got), bad)
	}
	const timed = "2026-12-29T10:00:00+00:00"
	if got, _ := scanAll(t, `$time_iso8601 $status`, timed+" 200\n"+at+timed+" 200\n"); !slices.Equal(got, []string{timed + "|200", timed + "|200"}) {
		t.Errorf("in a format that starts with a time: got %q", got)
	}
}

func FuzzScanner(f *testing.F) {
	f.Add(attempts, `- [t] "GET /\x22" 200 a:1, b:2 0.1, 0.2 502, 200 id`)
	f.Add(`{"s": $status, "u": "$uri$is_args$args"}`, "2026-12-29T10:00:00Z stdout P {\"u\":\"\\ud800\",\"s\":200}\n\x1f\x8b")
	f.Fuzz(func(t *testing.T, format, log string) {
		if _, err := ParseFormat(format, true); err != nil || strings.HasPrefix(log, "\x1f\x8b") {
			t.Skip()
		}
		if requests, bad := scanAll(t, format, log); len(requests)+len(bad) > strings.Count(log, "\n")+1 {
			t.Errorf("got %d requests and %d bad lines from fewer lines", len(requests), len(bad))
		}
	})
}
