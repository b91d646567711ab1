package policy

import (
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Mirroring. The profile makes the copy; lua/genkan/phases/mirror.lua addresses it.
var (
	mirrorTarget = annotation.URL("mirror-target", annotation.High, "Send a copy of each request to this URL, and ignore the response.").Reloads(annotation.NewProfile)
	mirrorHost   = annotation.Template("mirror-host", annotation.High, "The Host header of the requests to mirror-target. By default, the target's host.")
	mirrorBody   = annotation.OnOff("mirror-request-body", annotation.Low, "Include the request's body in the copy that goes to mirror-target.").Default("on").Reloads(annotation.NewProfile)
)

func init() { register(late, readMirror) }

func readMirror(in *Reader) {
	url, set := mirrorTarget.Lookup(in.Reader)
	if !set {
		return
	}
	target, allowed := in.target(url)
	if !allowed {
		in.Warn(mirrorTarget.Name, diagnostic.Forbidden, "%s is %s Nothing is mirrored.", value.Quote(url.Host), compile.LocalAdvice)
		return
	}
	in.warnOfShortName(mirrorTarget.Name, url.Host)
	if rule := in.out.BackendTLS; rule != nil && rule.Inherited && !strings.HasPrefix(strings.ToLower(url.Template[0]), "http://") {
		in.Warn(mirrorTarget.Name, diagnostic.Differs, "is not verified by the proxy-ssl settings, and gets no client certificate; mirror only to a target on a network that you trust.")
	}
	_, constant := url.Template.Constant()
	in.policy.Mirror = &model.Mirror{Target: target, Host: mirrorHost.Get(in.Reader), AddQuery: constant, AddPath: url.Bare, NoBody: !mirrorBody.Get(in.Reader)}
	in.profile.Mirror, in.profile.MirrorNoBody = true, in.policy.Mirror.NoBody
}
