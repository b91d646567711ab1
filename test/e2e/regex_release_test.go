package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// sweepNow does at once what a worker does by its timers, and answers with the number of compiled regexes.
const sweepNow = `{{ define "extra-server" }}
location = /sweep { content_by_lua_block { collectgarbage() ngx.print(require("genkan.routing.regex_cache").sweep()) } }
{{ end }}`

func TestWorkersFreeTheRegexesThatAreNoLongerUsed(t *testing.T) {
	t.Parallel()
	template := filepath.Join(harness.TempDir(t), "sweep.tmpl")
	harness.Check(t, os.WriteFile(template, []byte(sweepNow), 0o644))
	g := harness.New(t).Configure(harness.Map{"worker-processes": "1"}).Start("--template", template)
	request := func(paths int) {
		for _, path := range numbered("/p%d/x", paths) {
			g.Get(path).WantPod("app-1")
		}
	}
	// Each path has two regexes: one to match, and one to rewrite.
	serve := func(paths int) {
		g.Apply(harness.Ingress{
			Annotations: harness.Map{"use-regex": "true", "rewrite-target": "/$1"},
			Paths:       numbered("ImplementationSpecific /p%d/([a-z]+) app", paths),
		})
		request(paths)
	}
	awaitCompiled := func(want, busyPaths int) {
		t.Helper()
		harness.Eventually(t, func() error {
			request(busyPaths)
			if got := g.Get("/sweep").Want(200).Text; got != strconv.Itoa(want) {
				return fmt.Errorf("%s regexes stay compiled, want %d", got, want)
			}
			return nil
		})
	}

	serve(20)
	awaitCompiled(40, 20)
	serve(5)
	awaitCompiled(10, 5)
	awaitCompiled(5, 0) // an idle path keeps the regex that matches it
	g.Get("/p6/x").Want(404)
	serve(20)
}
