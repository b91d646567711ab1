package statuspage

import (
	"context"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
)

// Overview is what a page needs of the compiler. It holds no key.
type Overview struct {
	// Hosts holds those that match the search, and AllHosts counts them all.
	Hosts        []string
	AllHosts     int
	Certificates []model.Certificate
	Diagnostics  []diagnostic.Diagnostic
}

// Source returns the overview for a search in lower case. The compiler may be in another process.
type Source func(ctx context.Context, search string) (Overview, error)

// OverviewOf asks a compiler.
func OverviewOf(compiler *compile.Compiler, search string) Overview {
	return Overview{
		Hosts: compiler.Hosts(func(text string) bool { return matches(text, search) }), AllHosts: compiler.CountHosts(),
		Certificates: compiler.Certificates(), Diagnostics: compiler.AllDiagnostics(),
	}
}

func matches(text, search string) bool { return strings.Contains(strings.ToLower(text), search) }
