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
location = /sweep { content_by_lua_block { collectgarbage() ngx.print(require("genkan.regexes").sweep()) } }
{{ end }}`

func TestWorkersFreeTheRegexesOfDeletedPaths(t *testing.T) {
	t.Parallel()
	template := filepath.Join(harness.TempDir(t), "sweep.tmpl")
	harness.Check(t, os.WriteFile(template, []byte(sweepNow), 0o644))
	g := harness.New(t).Configure(harness.Map{"worker-processes": "1"}).Start("--template", template)
	compiled := func() int {
		count, err := strconv.Atoi(g.Get("/sweep").Want(200).Text)
		harness.Check(t, err)
		return count
	}
	serve := func(paths int) {
		g.Apply(harness.Ingress{Annotations: harness.Map{"use-regex": "true"}, Paths: numbered("ImplementationSpecific /p%d/[a-z]+ app", paths)})
		for _, path := range numbered("/p%d/x", paths) {
			g.Get(path).WantPod("app-1")
		}
	}

	serve(20)
	before := compiled()
	serve(5)
	harness.Eventually(t, func() error {
		if freed := before - compiled(); freed != 15 {
			return fmt.Errorf("%d regexes were freed, want the 15 that are gone", freed)
		}
		return nil
	})
	g.Get("/p6/x").Want(404)
	serve(20)
}
