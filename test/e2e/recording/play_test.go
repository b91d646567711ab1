package recording_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
	"github.com/genkan-ingress/genkan/test/e2e/recording"
)

const dir = "../testdata/recorded"

func TestMain(m *testing.M) { harness.Main(m) }

// recordedFiles lists the files under dir, without their extensions.
func recordedFiles(t *testing.T) (files []string) {
	t.Helper()
	paths, _ := fs.Glob(os.DirFS(dir), "*.yaml")
	reports, _ := fs.Glob(os.DirFS(dir), "reports/*.yaml")
	if len(paths) == 0 || len(reports) == 0 {
		t.Fatal("found no recorded cases")
	}
	for _, path := range append(paths, reports...) {
		files = append(files, strings.TrimSuffix(path, ".yaml"))
	}
	return files
}

// TestRecorded holds Genkan to the answers of ingress-nginx v1.15.1.
func TestRecorded(t *testing.T) {
	for _, file := range recordedFiles(t) {
		t.Run(file, func(t *testing.T) {
			recording.Play(t, genkanFor(t, file), dir, file, "")
		})
	}
	// A snippet that does nothing changes no answer in ingress-nginx. Here it moves each route into a location of its own.
	const idle = `location ~ \.never$ { chunked_transfer_encoding on; }`
	for _, file := range []string{"10-combinations", "12-snippet-mixes", "14-global-errors-and-blocks"} {
		t.Run("in-own-locations/"+file, func(t *testing.T) { recording.Play(t, harness.New(t), dir, file, idle) })
	}
}

// TestTwoProcessesAsRecorded shows that nothing is lost on the way from the watcher to the proxy. TestConverted
// does so for all that a route can have, so these are the files with the rest: raw snippets, streams and aliases.
func TestTwoProcessesAsRecorded(t *testing.T) {
	for _, file := range []string{"4-layer-four", "7-raw-snippets", "11-annotation-edges", "reports/raw-snippets"} {
		t.Run(file, func(t *testing.T) {
			g := harness.New(t)
			g.TwoProcesses = true
			recording.Play(t, g, dir, file, "")
		})
	}
}

func genkanFor(t *testing.T, file string) *harness.Genkan {
	t.Helper()
	switch file {
	case "1-changes", "1-routing", "2-annotations":
		return harness.NewInCluster(t)
	case "16-flags-and-guards": // it reads a status, and its flags would take in other tests' Ingresses
		return harness.NewInGivenCluster(t, harness.OwnCluster(t))
	}
	return harness.New(t) // which starts sooner
}
