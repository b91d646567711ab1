package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
	"github.com/genkan-ingress/genkan/test/e2e/recording"
)

// The cases of 6-snippets and 7-raw-snippets show what these do.
var _ = coversAnnotations(TestRecorded, "configuration-snippet", "server-snippet", "auth-snippet")

// TestRecorded holds Genkan to the answers of ingress-nginx v1.15.1.
func TestRecorded(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/recorded/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no recorded cases: %v", err)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".yaml")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The later files set flags that would take in other tests' Ingresses from a shared cluster.
			if name < "3" {
				recording.Play(t, harness.NewInCluster(t), path)
			} else {
				recording.Play(t, harness.New(t), path)
			}
		})
	}
}
