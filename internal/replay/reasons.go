package replay

import (
	"net/http"
	"strings"
)

// Reason is why a request could not be judged.
type Reason string

// The reasons.
const (
	HostUnknown     Reason = "host"
	SchemeUnknown   Reason = "scheme"
	Variable        Reason = "variable"
	CanaryChoice    Reason = "canary"
	Session         Reason = "session"
	Password        Reason = "password"
	Token           Reason = "token"
	ExternalAuth    Reason = "external-auth"
	ClientCert      Reason = "client-certificate"
	RateLimit       Reason = "rate-limit"
	Firewall        Reason = "waf"
	RawSnippet      Reason = "raw-snippet"
	BodySize        Reason = "body-size"
	ClientUnknown   Reason = "client"
	NoPod           Reason = "no-pod"
	ErrorPage       Reason = "error-page"
	Unrouted        Reason = "unrouted"
	AnswererUnknown Reason = "answerer"
	UpstreamUnknown Reason = "upstream-name"
	PathRewritten   Reason = "rewritten-path"
	PortName        Reason = "port-name"
	UpstreamAbsent  Reason = "upstream-not-in-input"
	HostAbsent      Reason = "host-not-in-input"
	ServiceAbsent   Reason = "service-not-in-input"
	SettingsAbsent  Reason = "settings-not-in-input"
	OtherController Reason = "other-controller"
)

const giveAll = "Add the other files, or the cluster with --context. If the files are all there is, --complete makes these changes."

// explanations holds what each reason means, and what to do about it.
var explanations = map[Reason]struct{ what, fix string }{
	HostUnknown:     {"the log has no host, and the hosts that are possible do not agree", "Add $host to log-format-upstream."},
	SchemeUnknown:   {"the log has no scheme, and HTTP and HTTPS do not agree", "Add $scheme to log-format-upstream, or give --scheme."},
	Variable:        {"a header, a cookie or another variable decides, and the log lacks it", "Add it to log-format-upstream."},
	CanaryChoice:    {"a header or a cookie chooses a canary, and the log lacks it", "Add it to log-format-upstream."},
	Session:         {"only a sticky session could lead there, and the log lacks its cookie", ""},
	Password:        {"they need a password, which replay never has", ""},
	Token:           {"they need a token or a sign-in, which replay never has", ""},
	ExternalAuth:    {"an auth service decides, which replay does not call", ""},
	ClientCert:      {"a client certificate decides", ""},
	RateLimit:       {"a rate limit applies, which replay does not count", ""},
	Firewall:        {"ModSecurity decides, which replay does not run", ""},
	RawSnippet:      {"a raw snippet applies, which replay does not run", ""},
	BodySize:        {"the log does not show whether the body is within proxy-body-size", "Add $content_length to log-format-upstream."},
	ClientUnknown:   {"an address list applies, and the log has no client's address", "Add $remote_addr to log-format-upstream."},
	NoPod:           {"the route is the same, but a backend had no ready pod, or the proxy refused or failed for the moment", ""},
	ErrorPage:       {"an error page, a default backend or X-Accel-Redirect hides where they first went", ""},
	Unrouted:        {"NGINX refused them before routing, or the client left", ""},
	AnswererUnknown: {"the log does not show whether the proxy or the backend answered", "Add $upstream_status to log-format-upstream."},
	UpstreamUnknown: {"the log does not name the backend", "Add $proxy_upstream_name and $proxy_alternative_upstream_name to log-format-upstream."},
	PathRewritten:   {"the log has only $uri, which a rewrite may have changed", "Add $request_uri to log-format-upstream."},
	PortName:        {"the log and the route name the Service's port differently", "Add the Services to the input."},
	UpstreamAbsent:  {"the input has no route to their upstream, and not its Service", giveAll},
	HostAbsent:      {"the input does not have their host", giveAll},
	ServiceAbsent:   {"the input has Services, but not theirs", giveAll},
	SettingsAbsent:  {"Genkan's default settings refuse or redirect them, and the input lacks yours", "Add the controller's ConfigMap, or give --set or --complete."},
	OtherController: {"another controller of the input serves them", "Choose it with --ingress-class."},
}

// doubt is a step that NGINX could not run, or could run only on a guess.
type doubt struct {
	reason Reason
	// variable is what the log lacks, if that is the cause.
	variable string
}

// doubtReasons is by the words of lua/genkan/replay/trial.lua. Any other filter that is not run is taken to call a service.
var doubtReasons = map[string]Reason{
	"variable": Variable, "canary": CanaryChoice, "session": Session, "password": Password, "token": Token, "client": ClientUnknown,
	"clientAuth": ClientCert, "limits": RateLimit, "sharedLimit": RateLimit, "maxBody": BodySize,
	"waf": Firewall, "rawSnippet": RawSnippet, "rawServerSnippet": RawSnippet,
}

func parseDoubts(text string) (doubts []doubt) {
	for word := range strings.FieldsSeq(text) {
		word, variable, _ := strings.Cut(word, "=")
		reason, found := doubtReasons[word]
		switch {
		case !found:
			reason = ExternalAuth
		case variable == "host":
			reason, variable = HostUnknown, ""
		case variable == "remote_addr":
			reason, variable = ClientUnknown, ""
		}
		doubts = append(doubts, doubt{reason, variable})
	}
	return doubts
}

// mayRefuseWith reports whether a check that can only let a request through or refuse it could have given a status.
func (j *judge) mayRefuseWith(check Reason, status int) bool {
	switch settings := j.Model.Global.Settings; check {
	case BodySize:
		return status == http.StatusRequestEntityTooLarge
	case RateLimit:
		return status == settings.LimitRequestCode || status == settings.LimitConnectionCode || status == http.StatusTooManyRequests
	}
	return status == http.StatusFound || status == http.StatusSeeOther || status >= http.StatusBadRequest && status != http.StatusNotFound
}
