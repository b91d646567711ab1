package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/genkan-ingress/genkan/internal/settings"
)

// testedKeys and testedFlags hold the names whose effect some test shows.
var testedKeys, testedFlags = map[string]bool{}, map[string]bool{}

// coversKeys records that a test shows the effect of the named ConfigMap keys on traffic, logs or the process:
//
//	var _ = coversKeys(TestSomething, "some-key", "other-key")
func coversKeys(_ func(*testing.T), names ...string) bool { return markTested(testedKeys, names) }

// coversFlags is coversKeys for flags, which are named without their dashes.
func coversFlags(_ func(*testing.T), names ...string) bool { return markTested(testedFlags, names) }

func markTested(tested map[string]bool, names []string) bool {
	for _, name := range names {
		tested[name] = true
	}
	return true
}

func TestEveryWorkingKeyHasATest(t *testing.T) {
	t.Parallel()
	wantAllTested(t, settings.Keys(), testedKeys, "coversKeys")
}

func TestEveryWorkingFlagHasATest(t *testing.T) {
	t.Parallel()
	wantAllTested(t, settings.Flags(), testedFlags, "coversFlags")
}

func wantAllTested(t *testing.T, declarations []settings.Declaration, tested map[string]bool, remedy string) {
	t.Helper()
	claimed := maps.Clone(tested)
	var untested []string
	for _, declared := range declarations {
		if declared.State != settings.Works {
			continue
		}
		if !claimed[declared.Name] {
			untested = append(untested, declared.Name)
		}
		delete(claimed, declared.Name)
	}
	if len(untested) > 0 {
		t.Errorf("these have no test; write one and name it in %s: %v", remedy, untested)
	}
	if len(claimed) > 0 {
		t.Errorf("tests claim to cover names that are not declared as working: %v", slices.Sorted(maps.Keys(claimed)))
	}
}
