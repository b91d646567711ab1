package gateway

import (
	"maps"
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// verdict is why a route is not served on a host as it is written.
type verdict struct {
	// lost says that none of it is.
	lost bool
	problem
}

// lose reports that nothing of a route is served on the host.
func (b *hostBuilder) lose(r *route, severity diagnostic.Severity, reason diagnostic.Reason, format string, args ...any) *diagnostic.Diagnostic {
	d := b.report(r, "spec.hostnames", severity, reason, format, args...)
	b.setVerdict(d, d.Reason != diagnostic.Shadowed)
	return d
}

func (b *hostBuilder) setVerdict(d *diagnostic.Diagnostic, lost bool) {
	if b.verdicts == nil {
		b.verdicts = map[store.Key]verdict{}
	}
	reason := string(d.Reason)
	if lost {
		reason = string(gatewayv1.ListenerReasonHostnameConflict)
	}
	b.verdicts[d.Object] = verdict{lost, problem{reason: reason, field: d.Field, message: diagnostic.Text{Message: d.Message, Cause: d.Cause}}}
}

// noteShadows gives a verdict to each route with a rule that is shadowed or closed here.
func (b *hostBuilder) noteShadows() {
	for key, found := range b.record.Diagnostics {
		at := slices.IndexFunc(found, func(d diagnostic.Diagnostic) bool { return d.Reason == diagnostic.Shadowed || d.Closes })
		if _, judged := b.verdicts[key]; !judged && at >= 0 {
			b.setVerdict(&found[at], false)
		}
	}
}

// setVerdicts replaces those of a host, and has the status of each route written whose verdict has changed.
func (f *FrontEnd) setVerdicts(pass *compile.Pass, host string, current map[store.Key]verdict) {
	old := f.verdicts[host]
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(current)) {
		if old[key] != current[key] {
			f.uncounted[key] = struct{}{}
			pass.Touch(key)
		}
	}
	f.verdicts[host] = current
	if current == nil {
		delete(f.verdicts, host)
	}
}
