package compile_test

import (
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A proxy deletes what a full update lacks, so CompileAll must leave nothing out.
func TestCompileAllReturnsTheWholeModel(t *testing.T) {
	inputs, _ := filepath.Glob("testdata/golden/*.in.yaml")
	if len(inputs) == 0 {
		t.Fatal("there are no cases")
	}
	for _, input := range inputs {
		options, objects := readCase(t, input)
		c := emptyCluster(options)
		c.Apply(objects, nil)
		first := c.sync().Delta
		c.compiler.CompileAll(nil)
		again := c.sync().Delta
		if len(first.Unsure) > 0 && len(again.Unsure) == 0 {
			t.Errorf("%s: a new NGINX would not judge the regexes", input)
		}
		first.Unsure, again.Unsure = nil, nil
		for _, delta := range []reflect.Value{reflect.ValueOf(first), reflect.ValueOf(again)} {
			dropDeletions(delta)
		}
		if diff := cmp.Diff(first, again); diff != "" {
			t.Errorf("%s (-first +again):\n%s", input, diff)
		}
	}
}

func dropDeletions(delta reflect.Value) {
	for _, entries := range delta.Fields() {
		if entries.Kind() != reflect.Map {
			continue
		}
		for name, entry := range entries.Seq2() {
			if entry.IsNil() {
				entries.SetMapIndex(name, reflect.Value{})
			}
		}
	}
}
