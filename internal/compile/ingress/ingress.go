package ingress

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/store"
)

// ingress is an Ingress with its annotations read, before it meets its neighbours.
type ingress struct {
	*store.Ingress
	policy.Result
	rules          []rule
	defaultBackend *path
	// claimed holds every host name that it has a say in.
	claimed []string

	useRegex bool
	rewrite  *policy.Rewrite
	canary   *canaryRule
	hostWide *hostWide
	waiting  bool
}

// hostWide holds those of this package's annotations that reach beyond their Ingress, to its hosts.
type hostWide struct {
	aliases     []string
	www         bool
	passthrough bool
	sharedWith  []string
}

// nothingHostWide is shared by the many Ingresses that have no such annotation.
var nothingHostWide = &hostWide{}

// reader reads the spec of an Ingress, and the annotations that only an Ingress can have.
type reader struct {
	*annotation.Reader
	shared *policy.Reader
	view   *view
	out    *ingress
}

func parseIngress(v *view, defaults *policy.Defaults, object *store.Ingress) (*ingress, *compile.Result) {
	out := &ingress{Ingress: object, hostWide: nothingHostWide}
	shared := policy.NewReader(v.View, defaults, &object.Annotated, &out.Result)
	in := &reader{shared.Reader, shared, v, out}
	readRules(in)
	readCanary(in)
	if out.canary != nil {
		out.canary.Balancing = shared.Balancing(nil) // as in ingress-nginx, a canary has the sessions of its route, or none
		shared.FinishWithoutPolicy("a canary runs under the annotations of the Ingress whose requests it takes")
	} else {
		shared.ReadFeatures()
		for _, read := range []func(*reader){readRedirects, readRewrite, warnOfRegexCookie, readAliases, readPassthrough, readSharing} {
			read(in)
		}
		shared.ReadCiphers()
		shared.Finish()
		readRegexes(in)
	}
	out.claimed, out.waiting = out.names(), v.Waiting()
	return out, &compile.Result{Hosts: out.claimed, Loading: out.waiting, Diagnostics: slices.Clip(in.Diagnostics)}
}

// hostWide returns the Ingress's host-wide settings, for writing.
func (in *reader) hostWide() *hostWide {
	if in.out.hostWide == nothingHostWide {
		in.out.hostWide = &hostWide{}
	}
	return in.out.hostWide
}
