package gateway

import (
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// reading is what an object's annotations come to for one protocol, with the ConfigMap's defaults and guards.
type reading struct {
	*policy.Result
	*annotation.Reader
	likeness
	rewrite    *policy.Rewrite
	toHTTPS    *model.HTTPSRedirect
	sharedWith []string
}

func readPolicy(v *compile.View, defaults *policy.Defaults, object *store.Annotated, http2 bool) reading {
	out := reading{Result: &policy.Result{}}
	in := policy.NewReader(v, defaults, object, out.Result)
	in.HTTP2 = http2
	in.ReadFeatures()
	in.ReadRedirects()
	in.ReadCiphers()
	in.SecureOwnAuthCall()
	out.Policy.FromIngress = FromIngress.Get(in.Reader)
	out.Reader, out.rewrite, out.sharedWith, out.likeness = in.Reader, in.ReadRewrite(), policy.SharedWith(in.Reader), readLikeness(in.Reader)
	in.Finish()
	out.toHTTPS, out.Policy.HTTPSRedirect = out.Policy.HTTPSRedirect, nil // each host decides whether it applies
	return out
}

func (in *routeReader) readAnnotations() {
	read, out := readPolicy(in.view.View, in.view.all.defaults, &in.route.Annotated, in.isGRPC()), in.out
	in.usual, in.Reader, out.likeness = read.Result, read.Reader, read.likeness
	if !in.usual.Closed() {
		in.rewrite = read.rewrite
	}
	out.annotated, out.sharedWith, out.toHTTPS, out.namesSSLRedirect = in.usual, read.sharedWith, read.toHTTPS, policy.SSLRedirect.Has(in.Reader)
	out.backends, out.relay, out.locations = slices.Clone(in.usual.Backends), in.usual.Relay, in.usual.Snippets.Location().Locations
}

// Compiled implements policy.Member.
func (r *rules) Compiled() *policy.Result { return r.annotated }

// rewritesPaths tells each match which regex rewrite-target takes its captures from. It reports whether any is rewritten.
func (in *ruleReader) rewritesPaths() (some bool) {
	if in.rewrite == nil {
		return false
	}
	for i := range in.matches {
		switch m := &in.matches[i]; {
		case m.Path == in.rewrite.Target:
			m.RewriteFrom = "(?!)" // which matches nothing
			continue
		case m.Regex != nil:
			m.RewriteFrom = m.Regex.Pattern
		default:
			m.RewriteFrom = "^"
		}
		some = true
	}
	return some
}

// annotations returns what the annotations come to for a backend. Which of them apply depends on its protocol.
func (in *routeReader) annotations(http2 bool) *policy.Result {
	if !http2 || in.usual.Profile.Protocol == model.GRPC || in.usual.Closed() {
		return in.usual
	}
	if in.overHTTP2 == nil {
		second := readPolicy(in.view.View, in.view.all.defaults, &in.route.Annotated, true)
		in.overHTTP2 = second.Result
		for _, d := range second.Diagnostics {
			if d.Closes {
				in.Diagnostics = append(in.Diagnostics, d)
			}
		}
	}
	return in.overHTTP2
}

// whyClosed is for a route with a guard that cannot be applied.
func (in *routeReader) whyClosed() *problem {
	if at := slices.IndexFunc(in.Diagnostics, func(d diagnostic.Diagnostic) bool { return d.Closes }); at >= 0 {
		return newProblem(gatewayv1.RouteReasonUnsupportedValue, in.Diagnostics[at].Field, "%s", in.Diagnostics[at].Message)
	}
	return newProblem(gatewayv1.RouteReasonUnsupportedValue, "",
		"a guard in the controller's ConfigMap cannot be applied, so every route answers 503; have the administrator read the ConfigMap's Events.")
}

// ruleProfiles lists the profiles that a route's own fields can ask for, so that none of those needs a reload.
func ruleProfiles(v *compile.View) (profiles []*model.Profile) {
	defaults := policy.WithoutGuards(v.Config(), v.Options().Disk)
	for _, http2 := range []bool{false, true} {
		standard := readPolicy(v, defaults, &store.Annotated{}, http2)
		profiles = append(profiles, standard.Profile)
		for _, codes := range subsets(usualRetryCodes) {
			profile := *standard.Profile
			retryOn(&profile, codes)
			profiles = append(profiles, profile.WithID())
		}
	}
	return profiles
}

func subsets(items []int) [][]int {
	all := [][]int{nil}
	for _, item := range items {
		for _, smaller := range all {
			all = append(all, append(slices.Clone(smaller), item))
		}
	}
	return all
}
