package policy

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Error pages. The profile catches the codes; lua/genkan/phases/error_page.lua fetches the page.
var (
	customErrors   = annotation.New("custom-http-errors", "status codes", annotation.Low, value.ParseStatusCodes, "The status codes whose error pages come from the default backend.").Inherits().Reloads(annotation.NewProfile)
	noInterception = annotation.Bool("disable-proxy-intercept-errors", annotation.Low, "Apply custom-http-errors only to NGINX's own errors, and pass the backend's errors on unchanged.").Inherits().Reloads(annotation.NewProfile)
	defaultBackend = annotation.New("default-backend", "Service name", annotation.Low, value.Matching(`[a-z0-9-]{1,63}`, "the name of a Service in the same namespace"),
		"The Service that serves the error pages of custom-http-errors, and the requests for a backend that has no ready pods.")

	_ = annotation.Inert("http2-push-preload", annotation.Low, settings.Unsupported, "NGINX and browsers have dropped HTTP/2 push, so it did nothing in ingress-nginx either.")
)

func init() { register(late, readErrorPages) }

// catchForSignIn makes auth-signin what it is in ingress-nginx, an error page for 401. It takes every
// 401 that NGINX catches, and a route that has a page of its own inherits none from the ConfigMap.
func catchForSignIn(in *Reader) {
	if access := in.policy.Access; access == nil || access.External == nil || access.External.SignIn == nil {
		return
	}
	if !customErrors.Has(in.Reader) {
		in.policy.Errors, in.profile.Catch = nil, nil
	}
	if in.profile.Intercept || in.profile.Snippet != "" { // Lua sees the other 401s itself
		in.profile.SignIn, in.profile.Catch = true, slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(in.profile.Catch), 401))))
	}
}

func readErrorPages(in *Reader) {
	if name := defaultBackend.Get(in.Reader); name != "" {
		ref := compile.BackendRef{Namespace: in.object.Namespace, Service: name}
		if problem := in.engine.CheckBackend(ref); problem != nil {
			in.Report(defaultBackend.Name, diagnostic.Warning, problem.Reason, "%s", problem.Message).Absent = problem.Absent
		}
		in.out.Backends = append(in.out.Backends, ref.Key())
		in.policy.Fallback = ref.Key().Name
	}
	codes := slices.Compact(slices.Sorted(slices.Values(customErrors.Get(in.Reader))))
	if len(codes) > 0 {
		// As in ingress-nginx, the ConfigMap's switch is only for the ConfigMap's own codes.
		ownErrorsOnly := noInterception.Get(in.Reader) && (noInterception.Has(in.Reader) || !customErrors.Has(in.Reader))
		in.policy.Errors = &model.Errors{Codes: codes}
		in.profile.Catch, in.profile.Intercept = codes, in.profile.Protocol == model.HTTP && !ownErrorsOnly
	}
	catchForSignIn(in)
	if len(codes) > 0 && customErrors.Has(in.Reader) {
		in.policy.Errors.Backend = in.policy.Fallback
		if _, exists := in.engine.Options().DefaultBackend(); !exists && in.policy.Fallback == "" {
			in.Warn(customErrors.Name, diagnostic.Missing, "has no Service to write the pages, so these statuses turn into a plain 404; set default-backend.")
		}
	}
}
