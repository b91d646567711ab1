package recording_test

import (
	"path/filepath"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
	"github.com/genkan-ingress/genkan/test/e2e/recording"
)

// TestHTTP3AsRecorded holds HTTP/3 to what ingress-nginx answered over TCP.
func TestHTTP3AsRecorded(t *testing.T) {
	harness.NeedHTTP3(t)
	for _, file := range recordedFiles(t) {
		if file != "17-live-settings" { // it turns TLS 1.3 off, and is slow
			t.Run(file, func(t *testing.T) { recording.PlayOverHTTP3(t, harness.New(t), dir, file) })
		}
	}
	t.Run("released template and two processes", func(t *testing.T) {
		g := harness.New(t)
		g.TwoProcesses = true
		recording.PlayOverHTTP3(t, g, dir, "2-annotations", "--template="+filepath.Join(harness.Root(), "test/e2e/testdata/format-1/nginx.tmpl"))
	})
}
