package policy

import (
	"math"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Choosing a pod. Each way has a file in lua/genkan/balancer.
var (
	loadBalance     = annotation.New("load-balance", "round_robin or ewma", annotation.Low, value.ParseAlgorithm, "How to choose a pod: round_robin takes pods in turn, and ewma prefers pods with short recent response times.").Inherits()
	ServiceUpstream = annotation.Bool("service-upstream", annotation.Low, "Send requests to the Service's cluster IP rather than to its pods.").Inherits()
	hashBy          = annotation.Template("upstream-hash-by", annotation.High, "Choose the pod by a consistent hash of this text, such as $request_uri.")
	hashSubset      = annotation.Bool("upstream-hash-by-subset", annotation.Low, "Make upstream-hash-by choose a subset of the pods, and then one pod of the subset at random.")
	subsetSize      = annotation.Int("upstream-hash-by-subset-size", annotation.Low, 1, math.MaxInt16, "The number of pods in each subset of upstream-hash-by-subset.").Default("3")

	Affinity        = annotation.Enum("affinity", annotation.Low, []string{"cookie"}, "Keep each client on the same pod with a session cookie.")
	AffinityMode    = annotation.Enum("affinity-mode", annotation.Medium, []string{"balanced", "persistent"}, "With affinity, balanced moves some sessions to new pods, and persistent never does.").Default("balanced")
	cookieName      = annotation.New("session-cookie-name", "name", annotation.Medium, value.ParseToken, "The name of the affinity cookie.").Default("INGRESSCOOKIE")
	stickyPath      = annotation.New("session-cookie-path", "path", annotation.Medium, parseCookieAttribute, "The Path attribute of the affinity cookie. By default, the Ingress's path.")
	stickyDomain    = annotation.New("session-cookie-domain", "domain", annotation.Medium, parseCookieAttribute, "The Domain attribute of the affinity cookie.")
	cookieSameSite  = annotation.Enum("session-cookie-samesite", annotation.Low, []string{"None", "Lax", "Strict"}, "The SameSite attribute of the affinity cookie.")
	spareOldClients = annotation.Bool("session-cookie-conditional-samesite-none", annotation.Low, "Omit SameSite=None from the affinity cookie for old browsers that mishandle it.")
	cookieSecure    = annotation.Bool("session-cookie-secure", annotation.Low, "Mark the affinity cookie Secure even over HTTP.")
	cookieMaxAge    = annotation.Age("session-cookie-max-age", annotation.Medium, "The Max-Age attribute of the affinity cookie.")
	cookieExpires   = annotation.Age("session-cookie-expires", annotation.Medium, "The lifetime of the affinity cookie, sent as the Expires attribute.")
	changeOnFailure = annotation.Bool("session-cookie-change-on-failure", annotation.Low, "With affinity, move a session to another pod when its pod fails a request.")

	leastConnections = annotation.Bool(annotation.OwnPrefix+"least-connections", annotation.Low, "Choose the pod with the fewest requests in progress.")
	ejectAfter       = annotation.Int(annotation.OwnPrefix+"eject-after-failures", annotation.Low, 0, math.MaxInt16, "Stop sending requests to a pod for genkan.io/eject-for after this many consecutive failures. If all pods are ejected, all get requests.")
	ejectFor         = annotation.New(annotation.OwnPrefix+"eject-for", "time", annotation.Low, value.ParseTimeout, "How long a pod gets no requests once genkan.io/eject-after-failures has ejected it.").Default("30s")
	stickyDrain      = annotation.Bool(annotation.OwnPrefix+"sticky-while-terminating", annotation.Low, "With affinity, keep sessions on a terminating pod for as long as the pod still serves.")
)

var parseCookieAttribute = value.Matching(`[!-:<-~]+`, "text without spaces and semicolons")

func init() { register(normal, readBalancing) }

func readBalancing(in *Reader) { in.policy.Balancing = in.Balancing(readSticky(in)) }

// Balancing reads how to choose a pod, beside the given affinity. It returns nil for plain round robin.
func (in *Reader) Balancing(sticky *model.Sticky) *model.Balancing {
	balancing := model.Balancing{Sticky: sticky}
	if balancing.Sticky == nil {
		if balancing.HashBy = hashBy.Get(in.Reader); balancing.HashBy != nil && hashSubset.Get(in.Reader) {
			balancing.Subset = subsetSize.Get(in.Reader)
		}
	}
	switch {
	case balancing.Sticky != nil || balancing.HashBy != nil:
	case leastConnections.Get(in.Reader):
		balancing.Algorithm = "least_connections"
	case loadBalance.Get(in.Reader) == "ewma":
		balancing.Algorithm = "ewma"
	}
	if failures := ejectAfter.Get(in.Reader); failures > 0 {
		balancing.Eject = &model.Eject{Failures: failures, Seconds: ejectFor.Get(in.Reader).Seconds()}
	}
	if balancing.Algorithm == "" && balancing.HashBy == nil && balancing.Sticky == nil && balancing.Eject == nil {
		return nil
	}
	return &balancing
}

func readSticky(in *Reader) *model.Sticky {
	if Affinity.Get(in.Reader) == "" {
		return nil
	}
	sticky := &model.Sticky{
		Name: cookieName.Get(in.Reader), Persistent: AffinityMode.Get(in.Reader) == "persistent",
		Path: stickyPath.Get(in.Reader), Domain: stickyDomain.Get(in.Reader), Secure: cookieSecure.Get(in.Reader),
		SameSite: cookieSameSite.Get(in.Reader), SpareOldBrowsers: spareOldClients.Get(in.Reader),
		ChangeOnFailure: changeOnFailure.Get(in.Reader), Drain: stickyDrain.Get(in.Reader),
	}
	if age, set := cookieMaxAge.Lookup(in.Reader); set {
		sticky.MaxAge = new(int64(age.Seconds()))
	}
	if life, set := cookieExpires.Lookup(in.Reader); set {
		sticky.Expires = new(int64(life.Seconds()))
	}
	return sticky
}
