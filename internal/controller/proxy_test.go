package controller

import (
	"errors"
	"syscall"
	"testing"

	"github.com/spf13/pflag"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/dataplane"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// The test takes the place of a watcher that freezes just when NGINX has refused something.
func TestOpenQuestionHoldsChangesBackButNotARestartOfNGINX(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	options, flags := &settings.Options{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	options.Bind(flags)
	harness.Check(t, flags.Parse(g.Flags()))
	proxy, err := dataplane.New(t.Context(), options, nil)
	harness.Check(t, err)
	ended := make(chan error)
	go func() { ended <- proxy.Run(t.Context(), t.Context()) }()
	t.Cleanup(func() {
		harness.Check(t, <-ended)
		proxy.Close()
	})

	objects := store.New()
	compiler := compile.New(objects, compile.Options{Scope: options.Scope, Folder: true, NoClasses: true}, ingress.New())
	send := func(resources ...harness.Resource) (generation uint64) {
		for _, object := range g.Build(resources...) {
			objects.Put(store.Convert(object))
		}
		delta := compiler.Update(objects.TakeChanges())
		proxy.Send(&dataplane.Update{Connection: 1, Generation: delta.Generation, Delta: delta.Delta, Config: delta.Config, Full: delta.Generation == 1})
		return delta.Generation
	}
	await := func(what string, done func() bool) {
		t.Helper()
		harness.Eventually(t, func() error {
			if !done() {
				return errors.New("still waiting for " + what)
			}
			return nil
		})
	}

	first := send(harness.Ingress{}, harness.Service{})
	await("readiness", func() bool { return proxy.Latest().Ready })
	send(harness.Ingress{Paths: []string{"Prefix / next", "ImplementationSpecific /(a next"}, Annotations: harness.Map{"use-regex": "true"}}, harness.Service{Name: "next"})
	await("the refusal", func() bool { return len(proxy.Latest().Refusals) == 1 })

	master := proxy.NGINX.PID()
	harness.Check(t, syscall.Kill(-master, syscall.SIGKILL))
	await("a new master", func() bool { return proxy.NGINX.PID() != master && proxy.Readiness(t.Context()) == nil })
	g.Get("/").WantPod("app-1")
	if applied := proxy.Latest().Applied; applied != first {
		t.Errorf("the proxy claims generation %d, but NGINX has only %d", applied, first)
	}
}
