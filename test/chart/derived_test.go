package chart

import (
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// schema is the part of JSON Schema that the chart uses. It allows unknown keys, which
// NOTES.txt reports, so that no values file written for ingress-nginx is refused for them.
type schema struct {
	Draft       string            `json:"$schema,omitempty"`
	Description string            `json:"description,omitempty"`
	Type        []string          `json:"type,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Pattern     string            `json:"pattern,omitempty"`
	Minimum     *int              `json:"minimum,omitempty"`
	MaxItems    *int              `json:"maxItems,omitempty"`
	MaxKeys     *int              `json:"maxProperties,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
}

// byTag is what a setting may hold, by the type of its default. An empty list passes for
// an empty map, and a quoted number for a number, as real values files have both.
var byTag = map[string]schema{
	"!!bool": {Type: []string{"boolean", "null"}},
	"!!null": {Type: []string{"boolean", "null"}},
	"!!int":  {Type: []string{"integer", "string", "null"}, Pattern: `^([0-9]+%?)?$`, Minimum: new(0)},
	"!!str":  {Type: []string{"string", "number", "null"}},
	"!!map":  {Type: []string{"object", "array", "null"}, MaxItems: new(0)},
	"!!seq":  {Type: []string{"array", "object", "null"}, MaxKeys: new(0)},
}

var byPath = map[string]schema{
	"controller.kind":                            {Enum: []string{"Deployment", "DaemonSet"}},
	"controller.hostname":                        {Type: []string{"string", "object", "null"}, MaxKeys: new(0)},
	"controller.image.pullPolicy":                {Enum: []string{"Always", "IfNotPresent", "Never"}},
	"controller.image.digest":                    {Type: []string{"string", "null"}, Pattern: `^(sha256:[0-9a-f]{64})?$`},
	"controller.service.type":                    {Enum: []string{"LoadBalancer", "NodePort", "ClusterIP"}},
	"controller.service.externalTrafficPolicy":   {Type: []string{"string", "null"}, Pattern: `^(Local|Cluster)?$`},
	"controller.admissionWebhooks.failurePolicy": {Enum: []string{"Fail", "Ignore"}},
}

// entry is a key of values.yaml: a setting if it has help, else a group.
type entry struct {
	key, path, help string
	value           *yaml.Node
}

func entries(group *yaml.Node, prefix string) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for pair := range slices.Chunk(group.Content, 2) {
			key, value := pair[0], pair[1]
			help := strings.TrimPrefix(key.LineComment+value.LineComment, "# ")
			if !yield(entry{key.Value, prefix + key.Value, help, value}) {
				return
			}
		}
	}
}

func schemaOf(group *yaml.Node, prefix string) schema {
	s := schema{Type: []string{"object"}, Properties: map[string]schema{}}
	for e := range entries(group, prefix) {
		property, special := byPath[e.path]
		if e.help == "" {
			property = schemaOf(e.value, e.path+".")
		} else if !special {
			property = byTag[e.value.Tag]
		}
		property.Description = e.help
		s.Properties[e.key] = property
	}
	return s
}

// keysOf is values.yaml with true for every setting. Templates cannot read values.yaml itself.
func keysOf(group *yaml.Node, indent string) string {
	var text strings.Builder
	for e := range entries(group, "") {
		if e.help != "" {
			fmt.Fprintf(&text, "%s%s: true\n", indent, e.key)
		} else {
			fmt.Fprintf(&text, "%s%s:\n%s", indent, e.key, keysOf(e.value, indent+"  "))
		}
	}
	return text.String()
}

// tablesOf is a Markdown table of a group's settings, followed by those of its groups.
func tablesOf(t *testing.T, group *yaml.Node, prefix string) string {
	var table, below strings.Builder
	fmt.Fprintf(&table, "\n### %s\n\n| Key | Default | Meaning |\n|---|---|---|\n", orTopLevel(strings.TrimSuffix(prefix, ".")))
	for e := range entries(group, prefix) {
		if e.help == "" {
			if len(e.value.Content) == 0 {
				t.Errorf("%s needs a comment on its line in values.yaml", e.path)
			}
			below.WriteString(tablesOf(t, e.value, e.path+"."))
			continue
		}
		var value any
		must(t, e.value.Decode(&value))
		compact, err := json.Marshal(value)
		must(t, err)
		fmt.Fprintf(&table, "| `%s` | `%s` | %s |\n", e.key, compact, e.help)
	}
	return table.String() + below.String()
}

func orTopLevel(path string) string {
	if path == "" {
		return "Top level"
	}
	return path
}

func TestDerivedFromValues(t *testing.T) {
	text, err := os.ReadFile(chartDir + "/values.yaml")
	must(t, err)
	var document yaml.Node
	must(t, yaml.Unmarshal(text, &document))
	values := document.Content[0]

	root := schemaOf(values, "")
	root.Draft = "http://json-schema.org/draft-07/schema#"
	encoded, err := json.MarshalIndent(root, "", " ")
	must(t, err)
	wantFile(t, chartDir+"/values.schema.json", string(encoded)+"\n")
	wantFile(t, chartDir+"/files/keys.yaml", "# Generated from values.yaml by `make generate-deploy`.\n"+keysOf(values, ""))

	const page, marker = "../../docs/chart.md", "<!-- The rest is generated from values.yaml by `make generate-deploy`. -->\n"
	text, err = os.ReadFile(page)
	must(t, err)
	introduction, _, _ := strings.Cut(string(text), marker)
	wantFile(t, page, introduction+marker+tablesOf(t, values, ""))
}

func TestDerivedAlerts(t *testing.T) {
	text, err := os.ReadFile("../../deploy/prometheus/alerts.yaml")
	must(t, err)
	wantFile(t, chartDir+"/files/alerts.yaml", "# Copied from deploy/prometheus by `make generate-deploy`.\n"+string(text))

	var shipped struct{ Groups []yaml.Node }
	must(t, yaml.Unmarshal(text, &shipped))
	var want any
	must(t, shipped.Groups[0].Decode(&want))
	for _, object := range render(t, "--set=controller.metrics.enabled=true,controller.metrics.prometheusRule.enabled=true,controller.metrics.prometheusRule.defaultRules=true") {
		if object.GetKind() != "PrometheusRule" {
			continue
		}
		groups, _, err := unstructured.NestedSlice(object.Object, "spec", "groups")
		must(t, err)
		if diff := cmp.Diff(want, groups[len(groups)-1]); diff != "" {
			t.Errorf("the PrometheusRule's last group (-want +got):\n%s", diff)
		}
		return
	}
	t.Error("there is no PrometheusRule")
}

func TestDerivedInstallManifest(t *testing.T) {
	const head = `# Generated from charts/genkan by ` + "`make generate-deploy`" + `. docs/install.md says how to apply it.
apiVersion: v1
kind: Namespace
metadata:
  name: ingress-nginx
`
	objects := renderRelease(t, "ingress-nginx", chartDir, "--namespace=ingress-nginx",
		"--set=controller.service.externalTrafficPolicy=Local")
	for _, object := range objects {
		if object.GetAnnotations()["helm.sh/hook"] != "" {
			object.SetAnnotations(nil)
		}
	}
	wantFile(t, "../../deploy/install.yaml", head+objects.text(t, "helm.sh/chart", "app.kubernetes.io/managed-by"))
}
