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
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/genkan-ingress/genkan/internal/settings"
)

// schema is the part of JSON Schema that the chart uses. It allows unknown keys, which
// NOTES.txt reports, so that no values file written for ingress-nginx is refused for them.
type schema struct {
	Draft       string            `json:"$schema,omitempty"`
	Ref         string            `json:"$ref,omitempty"`
	Description string            `json:"description,omitempty"`
	Type        []string          `json:"type,omitempty"`
	Enum        []any             `json:"enum,omitempty"`
	Pattern     string            `json:"pattern,omitempty"`
	Minimum     *int              `json:"minimum,omitempty"`
	If          *schema           `json:"if,omitempty"`
	Else        *schema           `json:"else,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
	Definitions map[string]schema `json:"definitions,omitempty"`
}

var empty = schema{Enum: []any{nil, false, 0, "", []any{}, map[string]any{}}}

// orEmpty also allows what a template takes for nothing, as real values files have all of these.
func orEmpty(s schema) schema {
	return schema{If: &schema{Ref: "#/definitions/empty"}, Else: &s}
}

var (
	switchSchema = schema{Type: []string{"boolean", "string", "integer"}}
	strictSwitch = schema{Type: []string{"boolean", "null"}}
	countSchema  = schema{Type: []string{"integer", "string"}, Pattern: `^[0-9]+%?$`, Minimum: new(0)}
)

// byTag is what a setting may hold, by the type of its default.
var byTag = map[string]schema{
	"bool": switchSchema,
	"int":  countSchema,
	"str":  {Type: []string{"string", "number"}},
	"map":  {Type: []string{"object"}},
	"seq":  {Type: []string{"array"}},
}

// bySuffix has the settings whose default does not say enough, by the end of their path.
var bySuffix = map[string]schema{
	"controller.kind":                          {Enum: []any{"Deployment", "DaemonSet"}},
	"controller.image.pullPolicy":              orEmpty(schema{Enum: []any{"Always", "IfNotPresent", "Never"}}),
	"controller.image.digest":                  orEmpty(schema{Type: []string{"string"}, Pattern: `^sha256:[0-9a-f]{64}$`}),
	"controller.service.type":                  orEmpty(schema{Enum: []any{"LoadBalancer", "NodePort", "ClusterIP"}}),
	"controller.service.externalTrafficPolicy": orEmpty(schema{Enum: []any{"Local", "Cluster"}}),
	".failurePolicy":                           orEmpty(schema{Enum: []any{"Fail", "Ignore"}}),
	".allocateLoadBalancerNodePorts":           orEmpty(switchSchema),
	".maxUnavailable":                          orEmpty(countSchema),
	// The ingress-nginx chart lacks these, so no values file needs "false" to mean true.
	"rbac.minimal":           strictSwitch,
	".defaultRules":          strictSwitch,
	".watcher.enabled":       strictSwitch,
	"gateway.enabled":        strictSwitch,
	"gateway.ports":          orEmpty(schema{Type: []string{"string"}, Pattern: `^[0-9]+-[0-9]+$`}),
	"gateway.controllerName": orEmpty(schema{Type: []string{"string"}, Pattern: `^[a-z0-9.-]+/.+$`}),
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
	s := orEmpty(byTag["map"])
	s.Properties = map[string]schema{}
	for e := range entries(group, prefix) {
		if e.help == "" {
			s.Properties[e.key] = schemaOf(e.value, e.path+".")
			continue
		}
		property := schema{Ref: "#/definitions/" + strings.TrimPrefix(e.value.Tag, "!!")}
		for suffix, special := range bySuffix {
			if strings.HasSuffix(e.path, suffix) {
				property = special
			}
		}
		property.Description = e.help
		s.Properties[e.key] = property
	}
	return s
}

// defaultsOf is values.yaml with each setting's default in a list, which tells it from a
// group. Templates cannot read values.yaml itself.
func defaultsOf(t *testing.T, group *yaml.Node, indent string) string {
	var text strings.Builder
	for e := range entries(group, "") {
		if e.help != "" {
			fmt.Fprintf(&text, "%s%s: [%s]\n", indent, e.key, e.defaultJSON(t))
		} else {
			fmt.Fprintf(&text, "%s%s:\n%s", indent, e.key, defaultsOf(t, e.value, indent+"  "))
		}
	}
	return text.String()
}

func (e entry) defaultJSON(t *testing.T) []byte {
	var value any
	must(t, e.value.Decode(&value))
	compact, err := json.Marshal(value)
	must(t, err)
	return compact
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
		fmt.Fprintf(&table, "| `%s` | `%s` | %s |\n", e.key, e.defaultJSON(t), e.help)
	}
	return table.String() + below.String()
}

func orTopLevel(path string) string {
	if path == "" {
		return "Top level"
	}
	return path
}

func chartValues(t *testing.T) *yaml.Node {
	text, err := os.ReadFile(chartDir + "/values.yaml")
	must(t, err)
	var document yaml.Node
	must(t, yaml.Unmarshal(text, &document))
	return document.Content[0]
}

func TestDerivedFromValues(t *testing.T) {
	values := chartValues(t)
	root := schemaOf(values, "")
	root.Draft = "http://json-schema.org/draft-07/schema#"
	root.Definitions = map[string]schema{"empty": empty}
	for tag, s := range byTag {
		root.Definitions[tag] = orEmpty(s)
	}
	encoded, err := json.MarshalIndent(root, "", " ")
	must(t, err)
	wantFile(t, chartDir+"/values.schema.json", string(encoded)+"\n")
	wantFile(t, chartDir+"/files/defaults.yaml", "# Generated from values.yaml by `make generate-deploy`.\n"+defaultsOf(t, values, ""))

	const page, marker = "../../docs/chart.md", "<!-- The rest is generated from values.yaml by `make generate-deploy`. -->\n"
	text, err := os.ReadFile(page)
	must(t, err)
	introduction, _, _ := strings.Cut(string(text), marker)
	wantFile(t, page, introduction+marker+tablesOf(t, values, ""))
}

func TestDerivedFromFlags(t *testing.T) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(settings.Options).Bind(flags)
	text := "# Generated from Genkan's flags by `make generate-deploy`: those that are not switches.\n"
	flags.VisitAll(func(f *pflag.Flag) {
		if f.NoOptDefVal == "" {
			text += f.Name + "\n"
		}
	})
	wantFile(t, chartDir+"/files/flags-with-values.txt", text)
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
