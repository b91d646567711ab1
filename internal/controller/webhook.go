package controller

import (
	"context"
	"net/http"

	"github.com/genkan-ingress/genkan/internal/admission"
)

func (w *watcher) startWebhook(ctx, stop context.Context) error {
	if w.options.ValidatingWebhook == "" {
		return nil
	}
	var observers []func(admission.Review)
	if w.metrics != nil {
		observers = append(observers, w.metrics.Reviewed)
	}
	judge := admission.Handler(w.compiler, w.compiled, observers...)
	shutDown, err := admission.Listen(ctx, w.options.Webhook, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if stop.Err() != nil || w.proxyStops.Load() { // the API server then connects anew, to a pod that stays
			out.Header().Set("Connection", "close")
		}
		judge.ServeHTTP(out, r)
	}))
	if err == nil {
		w.closeWebhook = shutDown
	}
	return err
}
