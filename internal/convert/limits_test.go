package convert_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/genkan-ingress/genkan/internal/convert"
	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/internal/manifest"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

func ingressText(name, annotations string, hosts, paths []string) string {
	var rules, secrets, entries []string
	for i, path := range paths {
		entries = append(entries, fmt.Sprintf("{path: %q, pathType: ImplementationSpecific, backend: {service: {name: s%d, port: {number: 80}}}}", path, i))
	}
	for i, host := range hosts {
		rules = append(rules, fmt.Sprintf("{host: %s, http: {paths: [%s]}}", host, strings.Join(entries, ", ")))
		secrets = append(secrets, fmt.Sprintf("{hosts: [%s], secretName: tls-%d}", host, i))
	}
	return fmt.Sprintf("---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s, creationTimestamp: '2026-01-01T00:00:00Z', annotations: {%s}}, spec: {tls: [%s], rules: [%s]}}\n",
		name, annotations, strings.Join(secrets, ", "), strings.Join(rules, ", "))
}

func numbered(format string, count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprintf(format, i))
	}
	return all
}

func TestWhatExceedsTheSchemasIsSplitOrClosed(t *testing.T) {
	t.Parallel()
	longHost, longPath := strings.Repeat(strings.Repeat("h", 61)+".", 4)+"test", "/"+strings.Repeat("p", 1100)
	documents := []string{
		ingressText("hosts", "", numbered("h%d.test", 33), []string{"/"}),
		ingressText("paths", prefix+`use-regex: "true"`, []string{"paths.test"}, append(numbered("/.%02d", 20), `/q\Q(`)),
		ingressText(strings.Repeat("n", 253), "", []string{longHost}, []string{"/", "/dir/", longPath, "/café #1", "/100%", "/a//b"}),
	}
	run := func() *convert.Output {
		output, err := convert.Convert(compileText(t, []byte(strings.Join(documents, "")), nil), convert.Options{Gateway: value.Ref{Namespace: "edge", Name: "edge"}})
		if err != nil {
			t.Fatal(err)
		}
		return output
	}
	output := run()
	if slices.Reverse(documents); !bytes.Equal(run().YAML, output.YAML) {
		t.Error("the output depends on the order of the input")
	}
	if got, want := fmt.Sprint(output.Objects), "map[Gateway:2 HTTPRoute:7 ReferenceGrant:3]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if len(output.Findings) != 1 || !strings.Contains(output.Findings[0].Detail(), "paths[2]: is longer than the 1024 characters") {
		t.Errorf("only the long path cannot be kept, but got %s", output.Findings)
	}
	var requests []inspect.Request
	var want []string
	for url, answer := range map[string]string{
		"h32.test/": "default/s0:80", "paths.test/x19": "default/s19:80", "paths.test/q(x": "default/s20:80", longHost + longPath: "503",
		longHost + "/caf%C3%A9%20%231/x": "default/s3:80", longHost + "/100%25": "default/s4:80", longHost + "/a//b": "default/s0:80", longHost + "/dir": "301",
	} {
		requests, want = append(requests, inspect.Request{URL: "https://" + url}), append(want, answer)
	}
	for i, got := range answers(t, compileText(t, output.YAML, nil), requests) {
		if !strings.HasPrefix(got, want[i]+" ") {
			t.Errorf("%s: got %s, want %s", requests[i].URL, got, want[i])
		}
	}
}

func TestAnnotationsKeepTheirTextForKubectl(t *testing.T) {
	t.Parallel()
	texts := []string{"on", "No", "y", "1:30", "010", "1_000", "0x1f", "1e3", "null", "~", "", "2026-01-01", "a: b #c", " x\n y\n", "\nx", "x\n\n", "x \n\ty", "a\r\nb", "\u0085\u007f\u2028", "<&>😀", "x\n---\ny"}
	var pairs []string
	for i, text := range texts {
		pairs = append(pairs, fmt.Sprintf("a%d: %+q", i, text))
	}
	output, err := convert.Convert(compileText(t, []byte(ingressText("web", strings.Join(pairs, ", "), []string{"a.test"}, []string{"/"})), nil), convert.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var route struct {
		Metadata struct{ Annotations map[string]any }
	}
	if err := yaml.Unmarshal(output.YAML[bytes.LastIndex(output.YAML, []byte("\n---\n")):], &route); err != nil {
		t.Fatal(err)
	}
	own := manifest.Read("output", bytes.NewReader(output.YAML), "").Objects[1].(*store.Route)
	for i, text := range texts {
		if key := fmt.Sprint("a", i); route.Metadata.Annotations[key] != text || own.Annotations[key] != text {
			t.Errorf("kubectl reads %q as %#v, and Genkan as %q", text, route.Metadata.Annotations[key], own.Annotations[key])
		}
	}
}
