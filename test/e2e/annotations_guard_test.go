package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	_ "github.com/genkan-ingress/genkan/internal/compile" // declares the annotations
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/settings"
)

func TestEveryWorkingAnnotationHasATest(t *testing.T) {
	t.Parallel()
	tested := maps.Clone(testedAnnotations)
	for _, effect := range annotationEffects() {
		for name := range strings.FieldsSeq(effect.covers) {
			tested[name] = true
			if !effect.sets(name) {
				t.Errorf("a test claims to cover %s, but none of its Ingresses has it", name)
			}
		}
	}
	for _, declared := range annotation.All() {
		if declared.State == settings.Works && !tested[declared.Name] {
			t.Errorf("%s has no test: add an annotationEffect, or name its test in coversAnnotations", declared.Name)
		}
		delete(tested, declared.Name)
	}
	if len(tested) > 0 {
		t.Errorf("tests claim to cover names that are not declared: %v", slices.Sorted(maps.Keys(tested)))
	}
}
