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

// Error pages. The profile or lua/genkan/filters/errors.lua catches the codes; lua/genkan/phases/error_page.lua fetches the page.
var (
	customErrors   = annotation.New("custom-http-errors", "status codes", annotation.Low, value.ParseStatusCodes, "The status codes whose error pages come from the default backend.").Inherits().Reloads(annotation.IfNative)
	noInterception = annotation.Bool("disable-proxy-intercept-errors", annotation.Low, "Apply custom-http-errors only to NGINX's own errors, and pass the backend's errors on unchanged.").Inherits().Reloads(annotation.IfNative)
	defaultBackend = annotation.New("default-backend", "Service name", annotation.Low, value.Matching(`[a-z0-9-]{1,63}`, "the name of a Service in the same namespace"),
		"The Service that serves the error pages of custom-http-errors, and the requests for a backend that has no ready pods.")

	_ = annotation.Inert("http2-push-preload", annotation.Low, settings.Unsupported, "NGINX and browsers have dropped HTTP/2 push, so it did nothing in ingress-nginx either.")
)

func init() { register(late, readErrorPages) }

func signsIn(p *model.Policy) bool {
	return p.Access != nil && p.Access.External != nil && p.Access.External.SignIn != nil
}

// catchForSignIn makes auth-signin what it is in ingress-nginx, an error page for 401. It takes every
// 401 that NGINX catches, and a route that has a page of its own inherits none from the ConfigMap.
func catchForSignIn(in *Reader) {
	if !signsIn(in.policy) {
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

// catchInLua takes an object's own list out of its profile, where Lua can do the same work.
func catchInLua(in *Reader) {
	errors, without := in.policy.Errors, *in.profile
	without.Catch, without.Intercept, without.SignIn = nil, false, false
	isOwn := customErrors.Has(in.Reader) || noInterception.Has(in.Reader) && !in.profile.Intercept
	if errors == nil || !isOwn || !without.LeavesErrorsToLua() || in.defaults.shapesErrors || in.engine.Options().OwnTemplate {
		return
	}
	if in.profile.Intercept {
		if looksUpErrorBackend(in) {
			return
		}
		errors.Intercepted = in.profile.Catch
	}
	errors.InLua, *in.profile = true, without
}

// looksUpErrorBackend reports whether a page may have to wait for DNS. A request that
// the header filter has turned around cannot: NGINX ends it unless a backend is called at once.
func looksUpErrorBackend(in *Reader) bool {
	shared, _ := in.engine.Options().DefaultBackend()
	return slices.ContainsFunc([]string{in.policy.Errors.Backend, shared.Name}, func(name string) bool {
		return name != "" && in.engine.NeedsLookup(compile.BackendRefOf(name))
	})
}

// CatchInProfile puts a policy's list back into its profile, for a location in which Lua cannot catch
// every error. It reports whether it has changed the two.
func CatchInProfile(p *model.Policy, profile *model.Profile) bool {
	errors := p.Errors
	if errors == nil || !errors.InLua {
		return false
	}
	p.Errors, profile.Catch = &model.Errors{Codes: errors.Codes, Backend: errors.Backend}, errors.Codes
	if errors.Intercepted != nil {
		profile.Catch, profile.Intercept, profile.SignIn = errors.Intercepted, true, signsIn(p)
	}
	return true
}
