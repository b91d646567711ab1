package manifest

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/genkan-ingress/genkan/internal/store"
)

const ingress = `apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  annotations:
    example.com/note: "café 🙂"
    example.com/lines: |
      one
      two
spec:
  rules:
    - host: shop.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: web
                port:
                  number: 80
`

func read(text string) *File { return Read("f", strings.NewReader(text), "default") }

func edited(old, replacement string) string { return strings.Replace(ingress, old, replacement, 1) }

func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func TestFilesAsPeopleSaveThemReadTheSame(t *testing.T) {
	crlf := strings.ReplaceAll(ingress, "\n", "\r\n")
	asJSON := string(must(yaml.YAMLToJSON([]byte(ingress))))
	item := "- " + strings.ReplaceAll(ingress, "\n", "\n  ")
	want := read(ingress).Objects[0].(*store.Ingress)
	if want.Namespace != "default" || want.Annotations["example.com/lines"] != "one\ntwo\n" || want.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Port.Number != 80 {
		t.Fatalf("the plain file reads as %+v", want)
	}
	for name, c := range map[string]struct {
		text     string
		hostLine int
	}{
		"CRLF":               {crlf, 12},
		"BOM":                {"\ufeff" + crlf, 12},
		"UTF-16LE":           {must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)), 12},
		"UTF-16BE":           {must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(ingress)), 12},
		"no last line break": {strings.TrimSpace(ingress), 12},
		"tab after a colon":  {edited("name: web", "name:\tweb\t"), 12},
		"empty documents":    {"---\n---\n# Source: chart/templates/off.yaml\n---\n" + ingress + "---\n\n...\n", 16},
		"comments":           {"# one\n" + edited("spec:", "spec: # two\n# three"), 14},
		"other kinds":        {"apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n---\nreplicas: 3\n---\n" + ingress, 18},
		"another's Ingress":  {"apiVersion: config.openshift.io/v1\nkind: Ingress\n---\n" + ingress, 15},
		"List":               {"apiVersion: v1\nkind: List\nitems:\n" + item + "status: {loadBalancer: {}}\n", 15},
		"IngressList":        {"apiVersion: networking.k8s.io/v1\nkind: IngressList\nitems:\n" + strings.Replace(item, "apiVersion: networking.k8s.io/v1\n  kind: Ingress\n  ", "", 1), 13},
		"merge key":          {edited("name: web\n", "<<: {name: web}\n"), 12},
		"merge key last":     {edited("name: web\n  ann", "name: web\n  <<: [{name: a}, {name: b}]\n  ann"), 13},
		"earlier anchor":     {"name: &name web\n---\n" + edited("name: web", "name: *name"), 14},
		"tags":               {edited("80", `!!int "80"`), 12},
		"JSON on one line":   {`{"kind":"Pod"}` + strings.Replace(asJSON, "80", "80.0", 1), 1},
		"JSON":               {asJSON, 1},
		"JSON with tabs":     {"{\n\t" + asJSON[1:], 2},
		"JSON with CR":       {"{\r\r" + asJSON[1:], 3},
		"JSON escapes":       {strings.NewReplacer("🙂", `\ud83d\ude42`, "é", `\u00e9`, "/", `\/`).Replace(asJSON), 1},
		"JSON from jq":       {`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"\\ud83d\\ude42"}}` + "\n" + asJSON + "\n", 2},
	} {
		t.Run(name, func(t *testing.T) {
			file := read(c.text)
			if len(file.Faults) > 0 || len(file.Objects) != 1 {
				t.Fatalf("got %d objects and the faults %v", len(file.Objects), file.Faults)
			}
			got := file.Objects[0].(*store.Ingress)
			if line := got.Origin.LineOf("spec.rules[0].host"); line != c.hostLine {
				t.Errorf("the host is on line %d, want %d", line, c.hostLine)
			}
			got.Origin = want.Origin
			if diff := cmp.Diff(want, got, cmpopts.EquateComparable(store.FieldLine{})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestKeysAndTextStayAsWritten(t *testing.T) {
	file := read("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  no: a, b\n  007: 2024-01-02\n  9000: 1:30\n  1.0: \"on\"\n  empty:\n  dash: ---\n")
	if len(file.Faults) > 0 {
		t.Fatal(file.Faults)
	}
	want := map[string]string{"no": "a, b", "007": "2024-01-02", "9000": "1:30", "1.0": "on", "empty": "", "dash": "---"}
	if diff := cmp.Diff(want, file.Objects[0].(*store.Data).Values); diff != "" {
		t.Error(diff)
	}
}

func aliasBomb() string {
	text := ingress + "status:\n  a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 20; i++ {
		text += fmt.Sprintf("  a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 8))
	}
	return text
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata:\n  a: YQ==\n  b: "
	second := "          - {path: /b, pathType: Prefix, backend: {service: {name: b, port: {number: eighty}}}}\n"
	for name, c := range map[string]struct{ text, place, cause string }{
		"tab":              {edited("  name: web", "\tname: web"), "f:4:", "a tab is used"},
		"no-break space":   {edited("apiVersion: ", "apiVersion:\u00a0"), "f:1:", "no-break space"},
		"Markdown fence":   {"```yaml\n" + ingress + "```\n", "f:1:", "Markdown fence"},
		"Latin-1":          {edited("café", "caf\xe9"), "f:", "save it as UTF-8"},
		"Helm template":    {edited("  annotations:", "  {{- with .Values.a }}\n  annotations:"), "f:", "render it first"},
		"unquoted true":    {edited(`"café 🙂"`, "true"), "f:6:", `quote it, as in "true"`},
		"unquoted number":  {edited(`"café 🙂"`, "600"), "f:6:", `quote it, as in "600"`},
		"unquoted off":     {edited(`"café 🙂"`, "off"), "f:6:", `quote it, as in "off"`},
		"annotation's key": {edited("example.com/note", "example.com/a/note"), "f:5:", "is not a name such as"},
		"word as a number": {ingress + second, "f:22:", `spec.rules[0].http.paths[1].backend.service.port.number: "eighty" is written where a whole number`},
		"quoted number":    {edited("80", `"80"`), "f:21:", "with no quotes"},
		"map as a list":    {edited("    - host", "      host"), "f:11:", "spec.rules: a map is written where a list"},
		"misspelt field":   {edited("pathType", "pathtype"), "f:16:", "is not a field"},
		"misspelt kind":    {edited("Ingress", "Ingres"), "f:1:", "is not a kind"},
		"old version":      {edited("/v1", "/v1beta1"), "f:1:", "write networking.k8s.io/v1"},
		"class":            {edited("spec:", "spec:\n  ingressClassName: My Class"), "f:11:", "is not the name of a class"},
		"no ---":           {ingress + ingress, "f:22:", "a line with ---"},
		"not base64":       {secret + "hunter2!", "f:6:", "is not base64"},
		"number in Secret": {secret + "2222", "f:6:", "the value is not text"},
		"deep":             {ingress + "status: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "f:22:", "nests deeper than 64"},
		"very deep":        {strings.Repeat("[", 1<<20), "f:1:", "nests deeper than 64"},
		"alias bomb":       {aliasBomb(), "f:", "aliases that add more than"},
		"long aliases":     {ingress + "status: [&a " + strings.Repeat("x", 1<<20) + strings.Repeat(", *a", 100) + "]", "f:22:", "add more than 64 MiB"},
		"infinity":         {edited("80", ".inf"), "f:21:", "port.number: is not a finite number"},
		"list as text":     {secret + "[1]", "f:6:", "b: must be text"},
		"number in JSON":   {"{\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\",\n\"data\": {\n\"a\": 1}}", "f:3:", `a: 1 is not text`},
		"alias to itself":  {ingress + "status: &a [*a]", "f:22:", "nests deeper"},
	} {
		t.Run(name, func(t *testing.T) {
			file := read(c.text)
			if len(file.Faults) == 0 || len(file.Objects) > 0 {
				t.Fatalf("got %d objects and the faults %v", len(file.Objects), file.Faults)
			}
			got := file.Faults[0].String()
			if !strings.HasPrefix(got, c.place) || !strings.Contains(got, c.cause) || strings.Contains(got, "hunter2") || strings.Contains(got, "2222") {
				t.Errorf("got %s\nwant %s and %s, and nothing of a Secret", got, c.place, c.cause)
			}
		})
	}
}

type endless struct{}

func (endless) Read(into []byte) (int, error) { return copy(into, strings.Repeat("#", 4096)), nil }

func TestReadingStopsAtTheSizeLimit(t *testing.T) {
	if faults := Read("f", io.MultiReader(strings.NewReader(ingress), endless{}), "default").Faults; len(faults) != 1 || !strings.Contains(faults[0].Message, "larger than 64 MiB") {
		t.Errorf("the faults are %v", faults)
	}
}

// Only a cut within the last number gives a sound object, which nothing could tell from the whole.
func TestHalfSavedFileIsAFault(t *testing.T) {
	for end := 1; end <= strings.LastIndex(ingress, "80"); end++ {
		file := read(ingress[:end])
		// A rule with a host alone is valid, and before its version is written a file is nobody's.
		hostOnly := end > strings.Index(ingress, "- host") && end <= strings.Index(ingress, "paths:")
		if len(file.Faults) == 0 && !hostOnly && end > len("apiVersion: ") {
			t.Errorf("no fault in a file that ends with %q", ingress[max(0, end-20):end])
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(ingress)
	f.Add(`{"kind":"List","items":[{"apiVersion":"v1","kind":"Service","metadata":{"name":"\ud83d\ude42"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, object := range read(text).Objects {
			if meta := object.Meta(); meta.Name == "" || meta.Origin.Line < 1 {
				t.Errorf("an object has no name or no line: %+v", meta)
			}
		}
	})
}
