package compile_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// A question may be stale by the time that it is asked, and the watcher does not trust the proxy that asks it.
func TestQuestionsChangeNothing(t *testing.T) {
	inputs, _ := filepath.Glob("testdata/golden/*.in.yaml")
	answered := 0
	for _, input := range inputs {
		options, objects := readCase(t, input)
		c := newCluster(options, objects...)
		before := describe(t, c)
		for _, host := range append(slices.Collect(maps.Keys(c.Hosts)), "", "~", "gone.test", "http gone.test", "* ") {
			_, name := model.SplitHostName(host)
			for _, object := range []store.Key{{}, objects[len(objects)/2].Meta().Key} {
				answered += len(c.compiler.Explain(compile.Question{
					Name: strings.Replace(name, "*", "a", 1), Path: "/api", Host: host, Object: object, Rule: -1, Unmatched: true, Closed: true,
					Handshake: &compile.Handshake{Name: name, Host: host},
				}))
			}
		}
		delta := c.compiler.Update(nil)
		if len(delta.Hosts)+len(delta.Backends)+len(delta.Wanted)+len(delta.Released) > 0 || describe(t, c) != before {
			t.Errorf("%s: the questions have changed something: %+v", input, delta)
		}
	}
	if answered == 0 {
		t.Error("no question had an answer")
	}
}
