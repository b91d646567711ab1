package identity

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

const (
	// flowLife is how long a user may take at the provider. One who takes longer is sent there again.
	flowLife = 30 * time.Minute
	// maxTarget keeps the callback's URL within NGINX's limit for a request line.
	maxTarget = 4096
	// browserCookie ties a flow to the browser that began it. One serves all tabs, so cookies do not pile up.
	browserCookie = "browser"
)

// flow is a sign-in under way. It travels, sealed, as the parameter state, so any replica can end it.
type flow struct {
	Browser  string `json:"b"`
	Nonce    string `json:"n"`
	Verifier string `json:"v"`
	// Target is the path and query that the browser asked for.
	Target  string `json:"t"`
	Expires moment `json:"x"`
}

func (*flow) purpose() string { return "flow" }

// FlowQuestion is a browser's request that Genkan answers itself.
type FlowQuestion struct {
	// Identities holds the route's settings for Begin, and else those of the host's sign-ins that the request names.
	Identities []model.Identity
	Browser    Browser
	// Target is the request's path and query.
	Target string
}

// Page is the answer to a browser.
type Page struct {
	Status   int    `json:"status"`
	Location string `json:"location,omitempty"`
	// Text is plain text.
	Text    string   `json:"text,omitempty"`
	Cookies []string `json:"cookies,omitempty"`
}

// step adds what Begin, Finish and SignOut all need.
func step(answer func(context.Context, *FlowQuestion) Page) func(context.Context, FlowQuestion) (Page, error) {
	return func(ctx context.Context, q FlowQuestion) (Page, error) {
		ctx, cancel := context.WithTimeout(ctx, longestAnswer)
		defer cancel()
		if origin, err := value.ParseWebURL(q.Browser.Origin); err != nil || q.Browser.Origin != origin.Scheme+"://"+origin.Host {
			return failed(http.StatusBadRequest, "The request's host or scheme is not valid."), nil //nolint:nilerr // the fault is the client's
		}
		return answer(ctx, &q), nil
	}
}

func failed(status int, why string) Page {
	return Page{Status: status, Text: "You are not signed in. " + why + "\n"}
}

// failedBy logs the cause, and tells the user whose fault it is.
func (v *visit) failedBy(err error) Page {
	v.complain("A sign-in has failed", err)
	if why, is := errors.AsType[unsound](err); is {
		return failed(http.StatusForbidden, fmt.Sprintf("The sign-in was refused: %s. Open the page that you wanted once more.", why))
	} else if errors.Is(err, errTooLarge) {
		return failed(http.StatusInternalServerError, "Your session is too large for a cookie. Tell the site's owner.")
	}
	return failed(http.StatusServiceUnavailable, "The sign-in provider cannot be reached or verified. Try again later.")
}

// Begin sends a browser to the provider.
func (s *Service) Begin(ctx context.Context, q *FlowQuestion) Page {
	return s.visit(&q.Identities[0], &q.Browser).begin(ctx, q.Target)
}

func (v *visit) begin(ctx context.Context, target string) Page {
	ctx, config, _, err := v.provider(ctx)
	if err != nil {
		return v.failedBy(err)
	}
	if !strings.HasPrefix(target, "/") || len(target) > maxTarget {
		target = "/"
	}
	page, name := Page{Status: http.StatusFound}, v.cookieName(browserCookie)
	browser := v.cookie(name)
	if browser == "" {
		browser = rand.Text()
		page.Cookies = []string{v.setCookie(name, browser, 0)}
	}
	f := &flow{Browser: model.Digest(browser), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Target: target, Expires: momentOf(time.Now().Add(flowLife))}
	sealed, err := seal(ctx, v, f)
	if err != nil {
		return v.failedBy(err)
	}
	page.Location = config.AuthCodeURL(v.shortName()+"."+sealed, v.redirectURI(), oidc.Nonce(f.Nonce), oauth2.S256ChallengeOption(f.Verifier),
		oauth2.SetAuthURLParam("scope", strings.Join(v.SignIn.Scopes, " ")))
	return page
}

func (v *visit) redirectURI() oauth2.AuthCodeOption {
	return oauth2.SetAuthURLParam("redirect_uri", v.Origin+model.CallbackPath)
}

// Finish answers the callback.
func (s *Service) Finish(ctx context.Context, q *FlowQuestion) Page {
	_, text, _ := strings.Cut(q.Target, "?")
	query, _ := url.ParseQuery(text) // what cannot be read is missing
	name, sealed, _ := strings.Cut(query.Get("state"), ".")
	for i := range q.Identities {
		v, f := s.visit(&q.Identities[i], &q.Browser), &flow{}
		if v.shortName() != name {
			continue
		}
		if err := open(ctx, v, sealed, f); err == nil {
			return v.finish(ctx, f, query)
		} else if errors.Is(err, errBusy) {
			return v.failedBy(err)
		}
	}
	return failed(http.StatusBadRequest, "This sign-in did not begin here, or the site's settings have changed since. Open the page that you wanted once more.")
}

func (v *visit) finish(ctx context.Context, f *flow, query url.Values) Page {
	browser := v.cookie(v.cookieName(browserCookie))
	switch {
	case browser == "":
		return failed(http.StatusBadRequest, "This sign-in began in another browser, or this one keeps no cookies. Open the page that you wanted once more.")
	case query.Has("error"):
		return v.failedBy(unsound("the provider answers " + cmp.Or(errorCode.FindString(query.Get("error")), "with an error")))
	case f.Browser != model.Digest(browser) || f.Expires.hasCome(): // tabs that open at once each set the cookie, and the last one counts
		return v.begin(ctx, f.Target)
	}
	ctx, config, known, err := v.provider(ctx)
	if err != nil {
		return v.failedBy(err)
	}
	if (known.NamesItself || query.Has("iss")) && query.Get("iss") != v.SignIn.Issuer { // else its code would go to the wrong provider
		return v.failedBy(unsound("the answer is from another provider"))
	}
	granted, err := config.Exchange(ctx, query.Get("code"), v.redirectURI(), oauth2.VerifierOption(f.Verifier))
	if err != nil {
		return v.failedBy(fromTokenEndpoint(err))
	}
	start := session{Scopes: v.Scopes, Ends: momentOf(time.Now().Add(time.Duration(v.SignIn.Lifetime) * time.Second))}
	s, err := v.sessionFrom(ctx, granted, start, f.Nonce)
	if err != nil {
		return v.failedBy(err)
	}
	cookies, err := v.keep(ctx, s)
	if err != nil {
		return v.failedBy(err)
	}
	return Page{Status: http.StatusFound, Location: v.Origin + f.Target, Cookies: cookies} // with its origin, a target such as //example.com stays a path
}

// SignOut ends all of the browser's sessions on the host, whatever the providers answer.
func (s *Service) SignOut(ctx context.Context, q *FlowQuestion) Page {
	page := Page{Status: http.StatusOK, Text: "You are signed out.\n"}
	for _, cookie := range q.Browser.request().Cookies() {
		at := 0
		if strings.HasSuffix(cookie.Name, "-0") { // it goes last, as the cookie file of curl 7.88 loses only the last that an answer removes
			at = len(page.Cookies)
		}
		page.Cookies = slices.Insert(page.Cookies, at, q.Browser.setCookie(cookie.Name, "", -1))
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var ended []string
	for i := range q.Identities {
		v, old := s.visit(&q.Identities[i], &q.Browser), &session{}
		sealed := v.sealedSession()
		if sealed == "" || slices.Contains(ended, sealed) || open(ctx, v, sealed, old) != nil {
			continue
		}
		ended = append(ended, sealed)
		if location := v.signOut(ctx, old); location != "" && page.Location == "" {
			page.Status, page.Location, page.Text = http.StatusFound, location, ""
		}
	}
	return page
}

// signOut returns the provider's own page for signing out, if it has one.
func (v *visit) signOut(ctx context.Context, old *session) (location string) {
	known := v.current(ctx)
	if known == nil {
		return ""
	}
	if known.Revocation != "" && old.RefreshToken != "" {
		if err := v.revoke(ctx, known.Revocation, old.RefreshToken); err != nil {
			v.complain("A refresh token cannot be revoked", err)
		}
	}
	page, err := value.ParseWebURL(known.EndSession)
	if err != nil {
		return ""
	}
	query := page.Query()
	query.Set("client_id", v.SignIn.ClientID)
	page.RawQuery = query.Encode()
	return page.String()
}
