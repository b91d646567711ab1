package identity

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// visit is one request of a browser, under the settings of one sign-in.
type visit struct {
	*issuer
	*model.Identity
	*Browser
}

func (s *Service) visit(identity *model.Identity, browser *Browser) *visit {
	return &visit{s.tenant(identity).issuer(identity, source{name: identity.SignIn.Issuer}), identity, browser}
}

// complain logs here and not in NGINX, whose error lines quote the request with its code.
func (v *visit) complain(what string, err error) {
	if v.complaints.Allow() {
		slog.Warn(what, "namespace", v.namespace, "host", v.Host, "issuer", v.SignIn.Issuer, "error", err)
	}
}

// provider returns the client's configuration, and a context in which x/oauth2 calls by Genkan's rules.
func (v *visit) provider(ctx context.Context) (context.Context, *oauth2.Config, *published, error) {
	known := v.current(ctx)
	if known == nil {
		return nil, nil, nil, errNoKeys
	}
	if known.Authorization == "" || known.Token == "" {
		return nil, nil, nil, errors.New("the discovery document has no usable authorization_endpoint or token_endpoint")
	}
	id, secret := v.SignIn.ClientID, string(v.SignIn.ClientSecret)
	config := v.clients.Get(model.Digest(id, secret, known.Authorization, known.Token), func() *oauth2.Config {
		config := &oauth2.Config{ClientID: id, ClientSecret: secret, Endpoint: oauth2.Endpoint{AuthURL: known.Authorization, TokenURL: known.Token}}
		if secret == "" {
			config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
		}
		return config
	})
	return oidc.ClientContext(ctx, v.client), config, known, nil
}

// errorCode matches the codes of OAuth. Nothing else of a provider's error is repeated: some quote the client's secret.
var errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

// fromTokenEndpoint makes an error fit for the log. It is unsound if asking again would not help.
func fromTokenEndpoint(err error) error {
	answer, is := errors.AsType[*oauth2.RetrieveError](err)
	if !is {
		return err
	}
	status := answer.Response.StatusCode
	text := strings.TrimSpace(fmt.Sprintf("the token endpoint answers %d %s", status, errorCode.FindString(answer.ErrorCode)))
	if badStatus(status).mayPass() {
		return errors.New(text)
	}
	return unsound(text)
}

// sessionFrom judges what the token endpoint has given. before is the session that is refreshed, or the start of a new one.
// nonce is empty for a refresh, in which a provider may leave the ID token out.
func (v *visit) sessionFrom(ctx context.Context, granted *oauth2.Token, before session, nonce string) (*session, error) {
	s, now := before, time.Now()
	if named, _ := granted.Extra("scope").(string); named != "" { // a provider need name them only if they differ
		s.Scopes = slices.DeleteFunc(value.Fields(named), func(scope string) bool { return !slices.Contains(v.Scopes, scope) })
	}
	expires := granted.Expiry
	if raw, _ := granted.Extra("id_token").(string); raw != "" || nonce != "" {
		token, err := v.verifyIDToken(ctx, raw, before.Subject, nonce)
		if err == nil && token.claims.lackAnyOf(v.ClaimRules) {
			err = v.addUserInfo(ctx, token, granted.AccessToken)
		}
		if err != nil {
			return nil, err
		}
		s.Subject, s.outcome = token.Subject, judge(v.ClaimRules, token.claims, s.Scopes)
		expires = earliest(token.Expiry.Time(), cmp.Or(expires, token.Expiry.Time()))
	} else if narrowed := judge(model.ClaimRules{Scopes: v.Scopes}, nil, s.Scopes); narrowed.Lacks != "" {
		s.outcome = narrowed
	}
	expires = cmp.Or(expires, now.Add(before.Expires.Time().Sub(before.Issued.Time())))
	if !expires.After(now) {
		return nil, unsound("the provider's tokens have already expired")
	}
	s.RefreshToken, s.Issued, s.Expires = granted.RefreshToken, momentOf(now), momentOf(earliest(expires, s.Ends.Time()))
	return &s, nil
}

func (v *visit) verifyIDToken(ctx context.Context, raw, subject, nonce string) (*verified, error) {
	if raw == "" {
		return nil, unsound("the provider has sent no ID token")
	}
	token, err := v.verify(ctx, raw, []string{v.SignIn.ClientID})
	if err != nil {
		return nil, err
	}
	party, _ := token.claims.values("azp")
	nonces, _ := token.claims.values("nonce")
	switch {
	case party != nil && !slices.Equal(party, []string{v.SignIn.ClientID}):
		return nil, unsound("the ID token was issued to another client")
	case nonce != "" && !slices.Equal(nonces, []string{nonce}):
		return nil, unsound("the ID token belongs to another sign-in")
	case token.Subject == "" || subject != "" && token.Subject != subject:
		return nil, unsound("the ID token names no user, or another one")
	}
	return token, nil
}

// addUserInfo adds the claims that the ID token lacks: a provider may give even the email only this way.
// It fails only for what may pass, so that a passing fault does not become the session's outcome.
func (v *visit) addUserInfo(ctx context.Context, token *verified, accessToken string) error {
	endpoint := v.current(ctx).UserInfo
	if endpoint == "" {
		return nil
	}
	text, err := v.get(ctx, endpoint, http.Header{"Authorization": {"Bearer " + accessToken}})
	if status, is := errors.AsType[badStatus](err); err != nil && (!is || status.mayPass()) {
		return err
	}
	var more claims
	_ = json.Unmarshal(text, &more) // anything else names no user
	if subject, _ := more.values("sub"); !slices.Equal(subject, []string{token.Subject}) {
		v.complain("Claims that the ID token lacks cannot be had", cmp.Or(err, errors.New("the userinfo endpoint's answer is not JSON about this user")))
		return nil
	}
	maps.Copy(more, token.claims)
	token.claims = more
	return nil
}

// revoke asks the provider to forget a refresh token, so that a copy of the cookie cannot be refreshed. See RFC 7009.
func (v *visit) revoke(ctx context.Context, endpoint, token string) error {
	form := url.Values{"token": {token}, "token_type_hint": {"refresh_token"}}
	if v.SignIn.ClientSecret == "" {
		form.Set("client_id", v.SignIn.ClientID)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if v.SignIn.ClientSecret != "" {
		request.SetBasicAuth(url.QueryEscape(v.SignIn.ClientID), url.QueryEscape(string(v.SignIn.ClientSecret)))
	}
	response, err := v.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the revocation endpoint answers %d", response.StatusCode)
	}
	return nil
}
