package compile_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/settings"
)

// Without a rule, `genkan check` would say that a value works which ingress-nginx drops.
func TestEveryAnnotationIsComparedWithTheOriginal(t *testing.T) {
	for _, d := range annotation.All() {
		if d.State == settings.Works && !strings.HasPrefix(cmp.Or(d.AliasOf, d.Name), annotation.OwnPrefix) && !d.ComparedWithOriginal() {
			t.Errorf("%s has no rule in policy/annotation/original.go", d.Name)
		}
	}
}
