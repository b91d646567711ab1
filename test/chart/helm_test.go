// Package chart tests charts/genkan with the helm on the PATH. With -update it rewrites
// the golden files and everything that is derived from the chart.
package chart

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	k8syaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

const chartDir = "../../charts/genkan"

var update = flag.Bool("update", false, "rewrite golden and derived files")

func helm(args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("helm", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return out, errors.Join(err, errors.New(stderr.String()))
	}
	return out, nil
}

type manifests []*unstructured.Unstructured

// render installs nothing: it is `helm template` for a release named edge.
func render(t *testing.T, args ...string) manifests {
	t.Helper()
	return renderRelease(t, append([]string{"edge", chartDir, "--namespace=ingress"}, args...)...)
}

func renderRelease(t *testing.T, args ...string) manifests {
	t.Helper()
	out, err := helm(append([]string{"template"}, args...)...)
	must(t, err)
	var objects manifests
	for decoder := k8syaml.NewYAMLToJSONDecoder(bytes.NewReader(out)); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatal(err)
		}
		if object.Object != nil {
			objects = append(objects, &object)
		}
	}
}

// notes renders NOTES.txt. Helm prints it only when it installs, so a copy of the chart
// wraps it in an object.
func notes(t *testing.T, args ...string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(chartDir)))
	wrapper := `{kind: Notes, text: {{ include "genkan/templates/NOTES.txt" . | toJson }}}`
	must(t, os.WriteFile(filepath.Join(dir, "templates/notes.yaml"), []byte(wrapper), 0o644))
	objects := renderRelease(t, append([]string{"edge", dir, "--show-only=templates/notes.yaml"}, args...)...)
	return objects[0].Object["text"].(string)
}

// all decodes the objects of a kind, and fails on a field that the type does not have.
func all[T any](t *testing.T, objects manifests, kind string) []T {
	t.Helper()
	var found []T
	for _, object := range objects {
		if object.GetKind() == kind {
			var typed T
			must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &typed, true))
			found = append(found, typed)
		}
	}
	return found
}

// text is the objects as YAML that does not depend on Helm's version, less some labels.
func (m manifests) text(t *testing.T, withoutLabels ...string) string {
	t.Helper()
	slices.SortFunc(m, func(a, b *unstructured.Unstructured) int { return strings.Compare(applyOrder(a), applyOrder(b)) })
	var text strings.Builder
	for _, object := range m {
		for _, label := range withoutLabels {
			unstructured.RemoveNestedField(object.Object, "metadata", "labels", label)
			unstructured.RemoveNestedField(object.Object, "spec", "template", "metadata", "labels", label)
		}
		document, err := yaml.Marshal(object.Object)
		must(t, err)
		text.WriteString("---\n" + string(document))
	}
	return text.String()
}

// applyOrder sorts workloads after the accounts, roles and ConfigMaps that their pods need.
func applyOrder(object *unstructured.Unstructured) string {
	_, isWorkload, _ := unstructured.NestedMap(object.Object, "spec", "template")
	return fmt.Sprint(isWorkload, " ", object.GetKind(), " ", object.GetName())
}

func wantFile(t *testing.T, path, content string) {
	t.Helper()
	if *update {
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	stored, err := os.ReadFile(path)
	must(t, err)
	if diff := cmp.Diff(string(stored), content); diff != "" {
		t.Errorf("%s is out of date; run `make generate-deploy` (-stored +new):\n%s", path, diff)
	}
}

// eachCase runs a test with the flag for each values file in testdata.
func eachCase(t *testing.T, test func(t *testing.T, name, values string)) {
	paths, err := filepath.Glob("testdata/*.values.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no values files in testdata: %v", err)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".values.yaml")
		t.Run(name, func(t *testing.T) { test(t, name, "--values="+path) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
