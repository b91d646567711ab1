package gateway

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// What a rule says about the attempts at its backends: their time, their number, and which pod gets them.

// longestWait is the most milliseconds that NGINX's timers take.
const longestWait = math.MaxInt32

func (in *ruleReader) readMilliseconds(field string, text *gatewayv1.Duration) int64 {
	if text == nil {
		return 0
	}
	duration, err := time.ParseDuration(string(*text))
	if err != nil || duration < 0 {
		in.refuse(in.field()+field, "%s is not a duration; write for example 10s.", value.Quote(string(*text)))
	}
	return duration.Milliseconds()
}

func (in *ruleReader) applyTimeouts(d *draft) {
	spec := in.spec.Timeouts
	if spec == nil || spec.Request == nil && spec.BackendRequest == nil {
		return
	}
	deadline := model.Deadline{
		Request: min(in.readMilliseconds(".timeouts.request", spec.Request), longestWait),
		Attempt: min(in.readMilliseconds(".timeouts.backendRequest", spec.BackendRequest), longestWait),
	}
	if deadline != (model.Deadline{}) {
		d.Deadline = &deadline
		return
	}
	d.Upstream.Connect, d.Upstream.Send, d.Upstream.Read = cmp.Or(d.Upstream.Connect, 5000), longestWait, longestWait
}

// The statuses that NGINX can retry. There is a profile ready for each set of the usual ones.
var (
	usualRetryCodes = []int{500, 502, 503, 504}
	rareRetryCodes  = []int{403, 404, 429}
)

const (
	defaultRetries = 2
	maxRetries     = 99
)

// retryOn takes the codes in order.
func retryOn(profile *model.Profile, codes []int) {
	profile.RetryOn, profile.RetryFor, profile.Backoff = "error timeout non_idempotent", 0, true
	profile.LargeBuffer = false // each of these many profiles would need a second one for WebSockets
	for _, code := range codes {
		profile.RetryOn += fmt.Sprint(" http_", code)
	}
}

func (in *ruleReader) applyRetry(d *draft) {
	spec, field := in.spec.Retry, in.field()+".retry"
	if spec == nil {
		return
	}
	if d.profile.Protocol == model.FCGI {
		in.Warn(field, diagnostic.NoEffect, "has no effect on a FastCGI backend; use proxy-next-upstream-tries.")
		return
	}
	retry := &model.Retry{Times: ptr.Deref(spec.Attempts, defaultRetries), Backoff: min(in.readMilliseconds(".retry.backoff", spec.Backoff), longestWait)}
	// When grpc_pass retries by itself onto a pooled connection, it sends frames of the wrong stream. After a backoff it begins anew.
	if d.profile.Protocol == model.GRPC {
		retry.Backoff = max(retry.Backoff, 1)
	}
	most := maxRetries
	if retry.Backoff > 0 {
		most = model.MaxBackoffs
	}
	if retry.Times > most {
		in.Warn(field+".attempts", diagnostic.Unsupported, "%d is above the limit of %d, which applies; lower it.", retry.Times, most)
		retry.Times = most
	}
	var codes []int
	for _, code := range slices.Compact(slices.Sorted(slices.Values(spec.Codes))) {
		if slices.Contains(usualRetryCodes, int(code)) || slices.Contains(rareRetryCodes, int(code)) {
			codes = append(codes, int(code))
		} else {
			in.Warn(field+".codes", diagnostic.Unsupported, "%d is not retried, as NGINX can retry only 403, 404, 429, 500, 502, 503 and 504; remove it.", code)
		}
	}
	d.Retry = retry
	policy.CatchInProfile(&d.Policy, &d.profile)
	retryOn(&d.profile, codes)
}

// applySessions gives the rule its sessionPersistence, or else the route's affinity.
func (in *ruleReader) applySessions(d *draft) {
	balancing := *cmp.Or(d.Balancing, &model.Balancing{})
	if spec := in.spec.SessionPersistence; spec != nil {
		balancing = model.Balancing{Sticky: in.readSessions(spec), Eject: balancing.Eject}
	} else if balancing.Sticky == nil {
		return
	}
	// One session serves all of the rule's matches, of which a regex is no cookie's path.
	sticky := *balancing.Sticky
	sticky.Own = true
	if !sticky.InHeader && (!in.out.ingressBackends || in.spec.SessionPersistence != nil) { // an Ingress gives each path's cookie that path
		sticky.Path = cmp.Or(sticky.Path, in.cookiePath())
	}
	balancing.Sticky, d.Balancing = &sticky, &balancing
}

func (in *ruleReader) cookiePath() string {
	if m := in.matches[0]; len(in.matches) == 1 && m.Exact != "" && escapePath(m.Exact) == m.Exact && !slices.Contains([]byte(m.Exact), ';') {
		return m.Exact
	}
	return "/"
}

func (in *ruleReader) readSessions(spec *gatewayv1.SessionPersistence) *model.Sticky {
	field := in.field() + ".sessionPersistence"
	identity := model.Digest(in.route.String(), cmp.Or(string(ptr.Deref(in.spec.Name, "")), in.field()))
	sticky := &model.Sticky{Name: ptr.Deref(spec.SessionName, "genkan-"+identity[:10]), Persistent: true, ChangeOnFailure: true}
	if _, err := value.ParseHeaderName(sticky.Name); err != nil {
		in.refuse(field+".sessionName", "%s cannot name a cookie or a header; use letters, digits and hyphens.", value.Quote(sticky.Name))
	}
	switch kind := ptr.Deref(spec.Type, gatewayv1.CookieBasedSessionPersistence); kind {
	case gatewayv1.CookieBasedSessionPersistence:
	case gatewayv1.HeaderBasedSessionPersistence:
		sticky.InHeader = true
	default:
		in.refuse(field+".type", "%s is unknown; use Cookie or Header.", value.Quote(string(kind)))
	}
	sticky.Lifetime = (in.readMilliseconds(".sessionPersistence.absoluteTimeout", spec.AbsoluteTimeout) + 999) / 1000
	if config := spec.CookieConfig; config != nil && ptr.Deref(config.LifetimeType, "") == gatewayv1.PermanentCookieLifetimeType && sticky.Lifetime > 0 {
		sticky.MaxAge = new(sticky.Lifetime)
	}
	return sticky
}
