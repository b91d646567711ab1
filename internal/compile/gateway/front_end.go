package gateway

import (
	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// FrontEnd is what is remembered between passes.
type FrontEnd struct {
	defaults *policy.Defaults
	tls      backendPolicies
}

// New returns the front end for Gateway API.
func New() *FrontEnd { return &FrontEnd{} }

// view is the compiler's view of one unit, with the front end's own state.
type view struct {
	*compile.View
	all *FrontEnd
}

// Configure implements compile.FrontEnd.
func (f *FrontEnd) Configure(*compile.Pass) []*model.Profile { return nil }

// Compile implements compile.FrontEnd.
func (f *FrontEnd) Compile(*compile.Pass, []store.Key) {}

// Preview implements compile.FrontEnd.
func (f *FrontEnd) Preview(store.Object, func(store.Key) *compile.View) *compile.Result { return nil }

// Search implements compile.FrontEnd.
func (f *FrontEnd) Search(string, func(string) bool) bool { return false }
