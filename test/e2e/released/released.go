// Package released compares what Genkan offers today with what its first release offered.
// The release's side is stored as one fact a line; test/e2e/testdata/format-1/README.md has the details.
package released

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Keep fails the test for each line of the file that is not among today's facts. Further facts are welcome.
// If the file does not exist, Keep writes the facts into it and fails the test.
func Keep(t *testing.T, file string, today []string) {
	t.Helper()
	today = slices.Compact(slices.Sorted(slices.Values(today)))
	text, err := os.ReadFile(file)
	if os.IsNotExist(err) {
		err = os.WriteFile(file, []byte(strings.Join(today, "\n")+"\n"), 0o600)
		if err == nil {
			t.Fatalf("%s did not exist, so it now holds what this build offers", file)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	for fact := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n") {
		if _, found := slices.BinarySearch(today, fact); !found {
			t.Errorf("the release offered this, and today's build does not: %s", fact)
		}
	}
}
