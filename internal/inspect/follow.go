package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
)

// MaxRedirects is how many redirects are followed, as by browsers.
const MaxRedirects = 20

// Redirects is the way that the proxy's own redirects send a client. Those of a backend are not known.
type Redirects struct {
	// Hops holds the requests after the first.
	Hops []Hop `json:"hops,omitempty"`
	// Loop says that the client never arrives.
	Loop bool `json:"loop"`
	// End says in words where the way ends, or why it does not.
	End string `json:"end"`
}

// Hop is a request that a redirect has asked for.
type Hop struct {
	// URL is the Location, made absolute.
	URL    string `json:"url"`
	Method string `json:"method"`
	// Explanation has its certificate and its causes only in the last hop.
	Explanation *Explanation `json:"explanation"`
}

func (raw *report) redirects() bool {
	followed := []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect}
	return slices.Contains(followed, raw.status()) && raw.Answer.Location != ""
}

// signsIn reports whether the answer is the redirect to auth-signin.
func (raw *report) signsIn() bool {
	for _, step := range raw.Steps {
		if step.Filter == signInStep {
			return raw.redirects()
		}
	}
	return false
}

// address is the URL that the client has in mind, which has the name of its Host header.
func (raw *report) address() *url.URL {
	address := *raw.target
	if host, found := raw.request.header("Host"); found {
		address.Host = host
	}
	return &address
}

// identity is equal for requests that get the same answer. Each redirect to a sign-in page has a longer query than the last.
func (raw *report) identity() string {
	address := raw.address()
	id := fmt.Sprint(strings.ToUpper(cmp.Or(raw.request.Method, http.MethodGet)), " ", address.Scheme, " ", raw.Scheme, " ", sni(address), " ", publicPort(address), " ", cmp.Or(address.EscapedPath(), "/"))
	if raw.signsIn() {
		return id
	}
	return id + "?" + address.RawQuery
}

func (c *Client) follow(ctx context.Context, first *report) (*Redirects, error) {
	way, reports := &Redirects{}, []*report{first}
	for last := first; way.End == ""; {
		location, err := last.address().Parse(last.Answer.Location)
		if err != nil || location.Scheme != "http" && location.Scheme != "https" || location.Hostname() == "" {
			way.End = fmt.Sprintf("the Location %q is no HTTP URL, and is not followed.", last.Answer.Location)
			break
		}
		location.Fragment = ""
		next, err := c.hop(ctx, last, location)
		if _, refused := errors.AsType[RequestError](err); refused {
			way.Loop, way.End = len(reports) > 1, fmt.Sprintf("NGINX refuses the URL of redirect %d, which has %d bytes.", len(reports), len(location.String()))
			break
		} else if err != nil {
			return nil, err
		}
		if !next.isOurs(location, reports) {
			way.End = location.Host + " is not served by this controller, so the way on from there is not known."
			next.Handshake = nil // another server would answer it
			c.addCauses(ctx, next)
			first.addUnserved(next)
			break
		}
		way.Hops = append(way.Hops, Hop{location.String(), strings.ToUpper(cmp.Or(next.request.Method, http.MethodGet)), &next.Explanation})
		if way.Loop, way.End = judge(reports, next); way.End != "" && !way.Loop {
			return way, c.complete(ctx, next)
		}
		reports, last = append(reports, next), next
	}
	return way, nil
}

// addUnserved keeps what says that a redirect's host was meant to be served.
func (raw *report) addUnserved(elsewhere *report) {
	for _, cause := range elsewhere.Causes {
		if cause.About == string(compile.Unserved) && !slices.Contains(raw.Causes, cause) {
			raw.Causes = append(raw.Causes, cause)
		}
	}
}

// hop explains the request that a client makes after a redirect.
func (c *Client) hop(ctx context.Context, last *report, location *url.URL) (*report, error) {
	r, target := last.request.without("Host"), *location
	if status := last.status(); status == http.StatusSeeOther && !strings.EqualFold(r.Method, http.MethodHead) || status < http.StatusSeeOther && strings.EqualFold(r.Method, http.MethodPost) {
		r = r.without("Content-Length", "Content-Type")
		r.Method = http.MethodGet
	}
	if sni(location) != sni(last.address()) {
		r = r.without("Authorization", "Cookie")
	}
	// A load balancer that ends TLS passes every request on over HTTP.
	if _, forwarded := r.header("X-Forwarded-Proto"); forwarded && last.target.Scheme == "http" && target.Scheme == "https" {
		r = r.without("X-Forwarded-Proto")
		r.Headers = append(r.Headers, "X-Forwarded-Proto: https")
		if target.Scheme = "http"; last.port != 0 {
			target.Host = target.Hostname() + ":" + publicPort(last.target)
		} else {
			target.Host = strings.TrimSuffix(target.Host, ":443")
		}
	}
	r.URL = target.String()
	next, err := c.trace(ctx, r)
	if _, refused := errors.AsType[RequestError](err); r.Gateway != "" && (refused || err == nil && next.Listener == nil) {
		r.Gateway = "" // the name may be on the shared address
		return c.trace(ctx, r)
	}
	return next, err
}

// isOurs guesses whether a Location leads back to this controller. A default host takes any name, which shows nothing.
func (raw *report) isOurs(location *url.URL, before []*report) bool {
	sameName, samePort := false, raw.port != 0 || location.Port() == "" || location.Port() == publicPort(&url.URL{Scheme: location.Scheme})
	for _, earlier := range before {
		sameName = sameName || strings.EqualFold(earlier.address().Hostname(), location.Hostname())
		samePort = samePort || earlier.address().Port() == location.Port() || earlier.answeredBy("https-redirect")
	}
	return samePort && (sameName || raw.Host != model.DefaultHost)
}

// judge says whether the way ends with a request, and how.
func judge(before []*report, next *report) (loop bool, end string) {
	if !next.redirects() {
		return false, arrival(before, next)
	}
	if at := slices.IndexFunc(before, func(earlier *report) bool { return earlier.identity() == next.identity() }); at >= 0 {
		return true, whyLoop(before[at:])
	}
	if len(before) == MaxRedirects {
		return true, fmt.Sprintf("%s still redirects after %d redirects, where browsers give up; make the target a URL that it does not redirect.", next.redirector(), MaxRedirects)
	}
	return false, ""
}

func arrival(before []*report, last *report) string {
	text := "there is no loop among the proxy's own redirects."
	if _, forwarded := last.request.header("X-Forwarded-Proto"); !forwarded && before[0].answeredBy("https-redirect") && !before[0].TrustsOrigin && cmp.Or(last.Handshake, &handshake{}).Own == "" {
		text += " If a load balancer ends TLS in front of Genkan, ask again with the header X-Forwarded-Proto: https."
	}
	return text
}

// redirector names the object whose redirect a report ends in.
func (raw *report) redirector() string {
	if raw.Route != nil && raw.Route.Source.Name != "" {
		return raw.Route.Source.String()
	}
	return "the host " + raw.Host
}

// whyLoop takes the requests of one round.
func whyLoop(round []*report) string {
	var owners []string
	for _, raw := range round {
		if !slices.Contains(owners, raw.redirector()) {
			owners = append(owners, raw.redirector())
		}
	}
	if at := slices.IndexFunc(round, (*report).signsIn); at >= 0 {
		page := round[at].address()
		return fmt.Sprintf("the sign-in page %s%s is behind the external auth of %s, which sends the client to auth-signin again, unless its service admits that page; "+
			`serve the page from an Ingress with no auth-url, and with enable-global-auth: "false".`, page.Host, page.EscapedPath(), round[at].redirector())
	}
	for _, raw := range round {
		if claimed, _ := raw.request.header("X-Forwarded-Proto"); raw.answeredBy("https-redirect") && claimed == "https" {
			fix := `set use-forwarded-headers: "true" in the ConfigMap`
			if raw.TrustsOrigin {
				fix = "add the load balancer's address to the ConfigMap's proxy-real-ip-cidr"
			}
			return fmt.Sprintf("%s redirects to HTTPS, but the load balancer passes that on as HTTP, and its X-Forwarded-Proto is ignored; %s.", raw.redirector(), fix)
		}
	}
	if len(round) == 1 {
		return fmt.Sprintf("%s redirects %s to itself; make the target a URL that it does not redirect.", owners[0], round[0].address())
	}
	return fmt.Sprintf("%d redirects of %s lead back to %s; change or remove one of them.", len(round), strings.Join(owners, " and "), round[0].address())
}
