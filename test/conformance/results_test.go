//go:build conformance

package conformance

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"sigs.k8s.io/gateway-api/conformance/utils/suite"
	"sigs.k8s.io/yaml"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const defaultReport = "dist/conformance-report.yaml"

// results counts the tests, because the suite itself takes a skipped test for no failure.
type results struct {
	maySkip []string

	mu                      sync.Mutex
	passed, failed, skipped []string
}

func (r *results) record(t *testing.T, test suite.ConformanceTest, _ *suite.ConformanceTestSuite) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case t.Failed():
		r.failed = append(r.failed, test.ShortName)
		fmt.Println("failed:", test.ShortName) // its log is printed only when all have ended
	case t.Skipped():
		r.skipped = append(r.skipped, test.ShortName)
	default:
		r.passed = append(r.passed, test.ShortName)
	}
}

func (r *results) finish(t *testing.T, runner *suite.ConformanceTestSuite, total int, path string) {
	fmt.Printf("Of the suite's %d Gateway tests, %d passed, %d failed and %d were skipped.\n", total, len(r.passed), len(r.failed), len(r.skipped))
	for _, name := range r.skipped {
		if !slices.Contains(r.maySkip, name) {
			t.Errorf("%s was skipped: it needs a feature that the GatewayClass's status does not list", name)
		}
	}
	ran := len(r.passed) + len(r.failed) + len(r.skipped)
	if ran == 0 {
		t.Error("no test ran: check the patterns of -run and -skip")
	}
	// The report of a part would call every profile a success.
	if ran == total {
		writeReport(t, runner, cmp.Or(path, defaultReport))
	}
}

func writeReport(t *testing.T, runner *suite.ConformanceTestSuite, path string) {
	report, err := runner.Report()
	harness.Check(t, err)
	text, err := yaml.Marshal(report)
	harness.Check(t, err)
	if !filepath.IsAbs(path) {
		path = filepath.Join(harness.Root(), path)
	}
	harness.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Check(t, os.WriteFile(path, text, 0o644))
	fmt.Println("The report is in", path)
}
