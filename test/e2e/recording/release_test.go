package recording_test

import (
	"path/filepath"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
	"github.com/genkan-ingress/genkan/test/e2e/recording"
)

// Users keep their own copies of the template that the first release printed.
func TestRecordedWithReleasedTemplate(t *testing.T) {
	template := "--template=" + filepath.Join(harness.Root(), "test/e2e/testdata/format-1/nginx.tmpl")
	for _, file := range []string{"1-changes", "1-routing", "2-annotations", "4-layer-four", "7-raw-snippets"} {
		t.Run(file, func(t *testing.T) {
			g := harness.New(t)
			if file == "1-routing" { // it reads an Ingress status, so it needs a cluster
				g = genkanFor(t, file)
			}
			recording.Play(t, g, dir, file, "", template)
		})
	}
}
