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

// readPolicy reads an object's annotations, and the ConfigMap's defaults and guards, for one protocol.
func readPolicy(v *compile.View, defaults *policy.Defaults, object *store.Annotated, http2 bool) (*policy.Result, *annotation.Reader, []string) {
	result := &policy.Result{}
	in := policy.NewReader(v, defaults, object, result)
	in.HTTP2 = http2
	in.ReadFeatures()
	sharedWith := policy.SharedWith(in.Reader)
	in.Finish()
	if config := v.Config(); config.ForceSSLRedirect && !result.Closed() {
		result.Policy.HTTPSRedirect = &model.HTTPSRedirect{KeepSlash: true}
	}
	return result, in.Reader, sharedWith
}

func (in *routeReader) readAnnotations() {
	in.usual, in.Reader, in.out.sharedWith = readPolicy(in.view.View, in.view.all.defaults, &in.route.Annotated, in.isGRPC())
	in.out.backends, in.out.relay, in.out.locations = slices.Clone(in.usual.Backends), in.usual.Relay, in.usual.Snippets.Location().Locations
}

// annotations returns what the annotations come to for a backend. Which of them apply depends on its protocol.
func (in *routeReader) annotations(http2 bool) *policy.Result {
	if !http2 || in.usual.Profile.Protocol == model.GRPC || in.usual.Closed() {
		return in.usual
	}
	if in.overHTTP2 == nil {
		var second *annotation.Reader
		in.overHTTP2, second, _ = readPolicy(in.view.View, in.view.all.defaults, &in.route.Annotated, true)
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
		standard, _, _ := readPolicy(v, defaults, &store.Annotated{}, http2)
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
