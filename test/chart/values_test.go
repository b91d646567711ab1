package chart

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	goyaml "go.yaml.in/yaml/v3"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"
)

func valuesFlag(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "values.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return "--values=" + path
}

// field reads "KIND NAME-SUFFIX JSONPATH". Text is quoted, so that "1" differs from 1.
func (m manifests) field(t *testing.T, query string) string {
	t.Helper()
	words := strings.SplitN(query, " ", 3)
	path := jsonpath.New("").AllowMissingKeys(true)
	must(t, path.Parse("{"+words[2]+"}"))
	for _, object := range m {
		if object.GetKind() != words[0] || !strings.HasSuffix(object.GetName(), words[1]) {
			continue
		}
		results, err := path.FindResults(object.Object)
		must(t, err)
		var found []string
		for _, result := range results[0] {
			found = append(found, fmt.Sprintf("%#v", result.Interface()))
		}
		return strings.Join(found, " ")
	}
	return "no object"
}

// Each case of testdata/carried-over.yaml has values, and the fields that they must give.
func TestValuesMeanWhatTheyDidInIngressNginx(t *testing.T) {
	text, err := os.ReadFile("testdata/carried-over.yaml")
	must(t, err)
	var cases map[string]struct {
		Values map[string]any
		Want   map[string]string
	}
	must(t, yaml.UnmarshalStrict(text, &cases))
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			values, err := yaml.Marshal(c.Values)
			must(t, err)
			objects := render(t, valuesFlag(t, string(values)))
			for query, want := range c.Want {
				if got := objects.field(t, query); got != want {
					t.Errorf("%s: got %s, want %s", query, got, want)
				}
			}
		})
	}
}

// respell writes every setting's default in another way, where spell has one.
func respell(t *testing.T, group *goyaml.Node, prefix string, spell func(tag string, value any) any) map[string]any {
	values := map[string]any{}
	for e := range entries(group, prefix) {
		if e.help == "" {
			values[e.key] = respell(t, e.value, e.path+".", spell)
			continue
		}
		var value any
		must(t, e.value.Decode(&value))
		if other := spell(e.value.Tag, value); other != nil && e.key != "minimal" && e.key != "defaultRules" && e.path != "controller.watcher.enabled" && e.path != "gateway.enabled" {
			values[e.key] = other
		}
	}
	return values
}

func TestEverySettingTakesOtherSpellings(t *testing.T) {
	const everything = "--values=testdata/everything.values.yaml"
	want := render(t, everything).text(t)
	for _, nothing := range []any{false, "", []any{}, map[string]any{}} {
		values, err := yaml.Marshal(respell(t, chartValues(t), "", func(tag string, value any) any {
			switch text := fmt.Sprint(value); {
			case text == "true", tag == "!!int" && text != "0":
				return text
			case text == "", text == "false", text == "[]", text == "map[]", text == "<nil>" && nothing != false:
				return nothing
			}
			return nil
		}))
		must(t, err)
		// Where false is handed on, it is not the same as nothing.
		explicit := "--set=controller.image.allowPrivilegeEscalation=false,defaultBackend.image.allowPrivilegeEscalation=false"
		if diff := cmp.Diff(want, render(t, valuesFlag(t, string(values)), everything, explicit).text(t)); diff != "" {
			t.Errorf("with quoted defaults, and %#v for nothing: %s", nothing, diff)
		}
	}
}

func TestWarningsShowWithoutNotes(t *testing.T) {
	out, err := helm("template", chartDir, "--show-only=templates/controller.yaml",
		"--set-string=controller.allowSnippetAnnotations=false,controller.hostNetwork=false,controller.replicas=2",
		"--set=controller.service.trafficDistribution=PreferClose", "--kube-version=1.29.0")
	must(t, err)
	for text, want := range map[string]bool{
		"without quotes:\n#   controller.allowSnippetAnnotations\n": true, "controller.hostNetwork": false,
		"#   controller.replicas: ": true, "#   controller.service.trafficDistribution: ": true,
	} {
		if strings.Contains(string(out), text) != want {
			t.Errorf("want %q to be there: %t, in\n%.600s", text, want, out)
		}
	}
}
