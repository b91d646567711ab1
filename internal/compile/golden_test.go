package compile_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	yamlnode "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/manifest"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// goldenCase is a NAME.in.yaml; testdata/golden/README.md describes the fields.
type goldenCase struct {
	Flags               []string
	Folder              bool
	Config              pairs
	Ingresses           []spec
	GatewayAPI          []gatewaySpec
	Secrets, ConfigMaps map[string]pairs
	Certificates        map[string][]string
	Manifests           []json.RawMessage
}

func TestGolden(t *testing.T) {
	inputs, _ := filepath.Glob("testdata/golden/*.in.yaml")
	if len(inputs) == 0 {
		t.Fatal("there are no cases")
	}
	for _, input := range inputs {
		stem := strings.TrimSuffix(input, ".in.yaml")
		t.Run(filepath.Base(stem), func(t *testing.T) {
			options, objects := readCase(t, input)
			c, given := newCluster(options, objects...), map[model.Pool]int{}
			c.givePorts(func(port gateway.ServicePort) int {
				first, _ := options.GatewayPorts.Range(port.Pool)
				given[port.Pool]++
				return first + given[port.Pool]
			})
			got := describe(t, c)
			if *update {
				if err := os.WriteFile(stem+".golden", []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			want, _ := os.ReadFile(stem + ".golden")
			if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")); diff != "" {
				t.Errorf("if this change is right, run `make golden` (-golden +compiled):\n%s", diff)
			}
		})
	}
}

func readCase(t *testing.T, path string) (compile.Options, []store.Object) {
	var c goldenCase
	text, err := os.ReadFile(path)
	if err == nil {
		err = yaml.UnmarshalStrict(text, &c)
	}
	options, flags := defaultOptions(), pflag.NewFlagSet(path, pflag.ContinueOnError)
	options.Folder = c.Folder
	flags.Func("publish-service", "", func(text string) error {
		options.PublishService.Namespace, options.PublishService.Name, _ = strings.Cut(text, "/")
		return nil
	})
	if options.Bind(flags); err == nil {
		err = flags.Parse(c.Flags)
	}
	if err != nil {
		t.Fatal(err)
	}

	objects := []store.Object{ourClass(), data(store.KindConfigMap, settingsPath, c.Config)}
	add := func(object store.Object) {
		objects = append(objects, object)
		for _, name := range []string{"app", "api", "next", "errors"} {
			objects = append(objects, service(object.Meta().Namespace+"/"+name))
		}
	}
	for age, in := range c.Ingresses {
		add(in.object(age))
	}
	if len(c.GatewayAPI) > 0 && !c.Folder {
		objects = append(objects, gatewayClasses()...)
	}
	for age, in := range c.GatewayAPI {
		add(in.object(len(c.Ingresses) + age))
	}
	for name, hosts := range c.Certificates {
		objects = append(objects, data(store.KindSecret, name, certificateFor(hosts...)))
	}
	for kind, all := range map[store.Kind]map[string]pairs{store.KindSecret: c.Secrets, store.KindConfigMap: c.ConfigMaps} {
		for name, values := range all {
			objects = append(objects, data(kind, name, values))
		}
	}
	for _, text := range c.Manifests {
		file := manifest.Read("", bytes.NewReader(text), "shop")
		if len(file.Objects) != 1 {
			t.Fatalf("%s is not one object: %v", text, file.Faults)
		}
		file.Objects[0].Meta().Origin = nil
		objects = append(objects, file.Objects[0])
	}
	return options, objects
}

// describe writes the model and the diagnostics. It leaves out what a plain Ingress in a plain cluster has too.
func describe(t *testing.T, c *cluster) string {
	plain := newCluster(defaultOptions(), ourClass(), service("app"), spec{Name: "plain"}.object(0))
	var out strings.Builder
	line := func(label string, value, usual any) {
		if text := differences(t, value, usual); text != "{}" {
			label += " " + text
		}
		out.WriteString(label + "\n")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Hosts)) {
		host := *c.Hosts[name]
		if name == model.DefaultHost && reflect.DeepEqual(&host, plain.Hosts[name]) {
			continue
		}
		routes, policies := host.Routes, host.Policies
		host.Routes, host.Policies, host.Listener = nil, nil, nil // the last is only for explanations, as is a route's Rule
		line("host "+name, host, model.Host{Name: name})
		for _, route := range routes {
			route.Rule = 0
			line("  route", route, nil)
		}
		for i, policy := range policies {
			usual, own := *plain.Hosts["plain.test"].Policies[0], *policy
			if own.Profile, usual.Profile = "", ""; own.Upstream == (model.Upstream{}) && own.MaxBody == 0 {
				usual = model.Policy{}
			}
			line(fmt.Sprint("  policy ", i+1), own, usual)
			profile := host.Profiles[slices.IndexFunc(host.Profiles, func(p *model.Profile) bool { return p.ID == policy.Profile })]
			if standard := plain.Global.Profiles[0]; profile.ID != standard.ID {
				label := "    new profile"
				if slices.ContainsFunc(c.Global.Profiles, func(p *model.Profile) bool { return p.ID == profile.ID }) {
					label = "    common profile"
				}
				line(label, profile, standard)
			}
		}
		if host.Server != nil {
			line("  server", host.Server, nil)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Backends)) {
		line("backend "+name, c.Backends[name], model.Backend{Name: name, Label: c.Backends[name].Label, Endpoints: []model.Endpoint{}})
	}
	for _, name := range slices.Sorted(maps.Keys(c.Certificates)) {
		fmt.Fprintln(&out, "certificate", name, c.Certificates[name].Hosts)
	}
	if text := differences(t, c.Global.Settings, plain.Global.Settings); text != "{}" {
		fmt.Fprintln(&out, "settings", text)
	}
	for _, stream := range c.Global.Streams {
		line("stream", stream, model.Stream{})
	}
	for _, raw := range c.Global.StreamSnippets {
		line("stream snippet", raw, nil)
	}
	describeObjects(&out, c)
	return out.String()
}

// describeObjects writes each object's status and diagnostics. It leaves out the classes that are accepted.
func describeObjects(out *strings.Builder, c *cluster) {
	told := maps.Clone(c.Diagnostics)
	for key, status := range c.Statuses {
		if status.Class == nil {
			told[key] = c.Diagnostics[key]
		}
	}
	for _, key := range sortedKeys(told) {
		fmt.Fprintf(out, "\n%s\n", key)
		if status := c.Statuses[key]; status != nil {
			for _, line := range describeStatus(status) {
				fmt.Fprintf(out, "  %s\n", line)
			}
		}
		for _, d := range c.Diagnostics[key] {
			closes := ""
			if d.Closes {
				closes = ", closes"
			}
			fmt.Fprintf(out, "  %s %s%s: %s\n", d.Severity, d.Reason, closes, d.Detail())
		}
	}
}

var (
	pemBlock      = regexp.MustCompile(`-----BEGIN ([A-Z0-9 ]+)-----[^-]*-----END [A-Z0-9 ]+-----\\n`)
	ingressSource = regexp.MustCompile(`\{"kind":"Ingress","namespace":"([^"]*)","name":"([^"]*)"\}`)
	otherSource   = regexp.MustCompile(`\{"kind":"(\w+)","namespace":"([^"]*)","name":"([^"]*)"\}`)
	digest        = regexp.MustCompile(`\b[0-9a-f]{24}\b`)
)

// differences writes, on one line, the JSON fields of value that differ from those of usual.
func differences(t *testing.T, value, usual any) string {
	fields := func(value any) (fields map[string]json.RawMessage) {
		text, err := json.Marshal(value)
		if err == nil {
			err = json.Unmarshal(text, &fields)
		}
		if err != nil {
			t.Fatal(err)
		}
		return fields
	}
	differing := fields(value)
	for name, text := range fields(usual) {
		if own, has := differing[name]; !has {
			differing[name] = json.RawMessage("null")
		} else if bytes.Equal(own, text) {
			delete(differing, name)
		}
	}
	text, _ := json.Marshal(differing)
	text = otherSource.ReplaceAll(ingressSource.ReplaceAll(text, []byte(`"$1/$2"`)), []byte(`"$1 $2/$3"`))
	var node yamlnode.Node
	if err := yamlnode.Unmarshal(digest.ReplaceAll(pemBlock.ReplaceAll(text, []byte("$1")), []byte("DIGEST")), &node); err != nil {
		t.Fatal(err)
	}
	dropQuotes(&node)
	text, _ = yamlnode.Marshal(&node)
	return strings.TrimSpace(string(text))
}

func dropQuotes(node *yamlnode.Node) {
	if node.Kind == yamlnode.ScalarNode && !strings.Contains(node.Value, "\n") {
		node.Style = 0
	}
	for _, child := range node.Content {
		dropQuotes(child)
	}
}
