package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
)

func TestReferenceIsCurrent(t *testing.T) {
	for name := range entriesByPage {
		want, err := render(name)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := os.ReadFile(filepath.Join("../../docs/reference", name))
		if diff := cmp.Diff(string(got), string(want)); diff != "" {
			t.Errorf("docs/reference/%s is out of date; run `make docs` and commit the result (-file +declarations):\n%s", name, diff)
		}
	}
}

// originalNames reads a list of the names of ingress-nginx v1.15.1, with the risk after each annotation.
func originalNames(t *testing.T, page string) (lines [][]string) {
	text, err := os.ReadFile(filepath.Join("testdata", strings.TrimSuffix(page, ".md")+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

func TestEveryNameOfTheOriginalHasAState(t *testing.T) {
	for page, list := range entriesByPage {
		entries := list()
		for _, line := range originalNames(t, page) {
			at := slices.IndexFunc(entries, func(e entry) bool { return strings.Contains(e.Name, code(line[0])) })
			if at < 0 {
				t.Errorf("%s lacks %s", page, line[0])
			} else if strings.Contains(entries[at].Name, "(new)") {
				t.Errorf("%s marks %s as new, but ingress-nginx has it", page, line[0])
			}
		}
		for _, e := range entries {
			if e.Help == "" {
				t.Errorf("%s has no help for %s", page, e.Name)
			}
		}
	}
}

func TestRisksAreThoseOfTheOriginal(t *testing.T) {
	risks := map[string]string{}
	for _, d := range annotation.All() {
		risks[d.Name] = d.Risk.String()
	}
	for _, line := range originalNames(t, "annotations.md") {
		if name, want := line[0], line[1]; risks[name] != want {
			t.Errorf("the risk of %s is %q, want %s", name, risks[name], want)
		}
	}
}
