package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// recipe is the YAML documents of one section of a page under docs/.
type recipe struct {
	t         *testing.T
	documents []string
}

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

func readRecipe(t *testing.T, heading string) recipe {
	t.Helper()
	return readExample(t, "recipes.md", heading)
}

func readExample(t *testing.T, file, heading string) recipe {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", file))
	harness.Check(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	section = strings.NewReplacer("shop.example.com", "{host}", ".shop.svc.", ".{ns}.svc.").Replace(section)
	r := recipe{t: t}
	for _, block := range yamlBlock.FindAllStringSubmatch(section, -1) {
		r.documents = append(r.documents, strings.Split(block[1], "---\n")...)
	}
	return r
}

// edited replaces what a regex matches. There must be a match, so that a test cannot outlive the line that it is about.
func (r recipe) edited(pattern, replacement string) recipe {
	r.t.Helper()
	matcher, changed := regexp.MustCompile(pattern), recipe{t: r.t}
	for _, document := range r.documents {
		changed.documents = append(changed.documents, matcher.ReplaceAllLiteralString(document, replacement))
	}
	if slices.Equal(changed.documents, r.documents) {
		r.t.Fatalf("the recipe has no %s", pattern)
	}
	return changed
}

// without drops an annotation.
func (r recipe) without(name string) recipe {
	r.t.Helper()
	return r.edited(" +"+harness.AnnotationPrefix+name+": .*\n", "")
}

// with adds annotations, each as "NAME: VALUE".
func (r recipe) with(annotations ...string) recipe {
	r.t.Helper()
	const indented = "\n    " + harness.AnnotationPrefix
	return r.edited("annotations:", "annotations:"+indented+strings.Join(annotations, indented))
}

// holding returns the documents that have a line.
func (r recipe) holding(line string) (found []string) {
	r.t.Helper()
	for _, document := range r.documents {
		if slices.Contains(strings.Split(document, "\n"), line) {
			found = append(found, document)
		}
	}
	if found == nil {
		r.t.Fatalf("the recipe has no line %q", line)
	}
	return found
}

// decode reads the first document that has a line.
func (r recipe) decode(line string, into any) {
	r.t.Helper()
	harness.Check(r.t, yaml.Unmarshal([]byte(r.holding(line)[0]), into))
}

// settings returns what the recipe's chart values put into the ConfigMap.
func (r recipe) settings() harness.Map {
	r.t.Helper()
	var values struct{ Controller struct{ Config harness.Map } }
	r.decode("controller:", &values)
	return values.Controller.Config
}

func (r recipe) objects(kind string) (objects []harness.Resource) {
	r.t.Helper()
	for _, document := range r.holding("kind: " + kind) {
		objects = append(objects, harness.YAML(document))
	}
	return objects
}

// serve makes a tenant with the recipe's objects of a kind, its certificate and further resources.
// The tests call it before Genkan starts, so that no new profile costs a reload.
func (r recipe) serve(g *harness.Genkan, kind string, more ...harness.Resource) *harness.Tenant {
	r.t.Helper()
	n := g.NewTenant(r.t)
	n.Put(harness.Secret{Name: "shop-tls", Cert: harness.CA.Issue("shop", n.Host)})
	n.Put(append(more, r.objects(kind)...)...)
	return n
}
