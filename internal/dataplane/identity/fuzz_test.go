package identity

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/genkan-ingress/genkan/internal/model"
)

// decoded returns a token's parts, as base64 has several spellings of one text.
func decoded(token string) (parts []string) {
	for part := range strings.SplitSeq(token, ".") {
		text, err := base64.RawURLEncoding.DecodeString(part)
		if err != nil {
			return nil
		}
		parts = append(parts, string(text))
	}
	return parts
}

func FuzzOnlyTheSignedTokenPasses(f *testing.F) {
	settings := model.Identity{Tokens: &model.Tokens{Issuer: "shop", Audiences: []string{"api"}, Keys: model.Confidential(publicKeys("first"))}}
	for _, seed := range []string{tokenBy("first"), tokenBy("other"), "eyJhbGciOiJub25lIn0.e30.", "..", `{"payload":"e30"}`} {
		f.Add(seed)
	}
	service := New(nil)
	f.Fuzz(func(t *testing.T, token string) {
		verdict, _ := service.CheckToken(t.Context(), TokenQuestion{settings, token})
		if signed := slices.Equal(decoded(token), decoded(tokenBy("first"))); (verdict.Status == http.StatusOK) != signed {
			t.Errorf("%q gets %+v", token, verdict)
		}
		if strings.ContainsAny(verdict.Reason, "\"\\\r\n") {
			t.Errorf("the reason %q would break its header", verdict.Reason)
		}
	})
}

func FuzzClaimsStayOneHeader(f *testing.F) {
	f.Add(`{"a": {"b.c": ["x,y", " z\r\n", 1e400, null, {"d": "\u0000"}]}}`, "a.b.c")
	f.Add(`{"": {"": "\t"}, ".": 1}`, "..")
	f.Fuzz(func(t *testing.T, text, name string) {
		var c claims
		if json.Unmarshal([]byte(text), &c) != nil {
			return
		}
		values, isList := c.values(name)
		header := headerValue(values, isList)
		if !httpguts.ValidHeaderFieldValue(header) || strings.Trim(header, " \t") != header || isList && strings.Count(header, ",") != max(len(values)-1, 0) {
			t.Errorf("%q becomes %q", values, header)
		}
	})
}

var signInSettings = model.Identity{SignIn: &model.SignIn{SessionKey: "sixteen bytes or more", Binding: "0123456789abcdef", MaxCookie: 8192}}

// Browsers keep sessions across upgrades, so this one, which ends in the year 2500, must go on opening.
const storedSession = "__Host-genkan-auth-0123456789ab-0=1~eyJhbGciOiJkaXIiLCJlbmMiOiJBMjU2R0NNIn0..FEudBWwnUxSxpqbs.4UfEJ2JQVgmG8pZ7-bCK6RxIrMxhZn8arKPTsToIhOBE_GQNd1-47-96cT1KElcXlcHJn1dhR7bImy2PytGc4vvnjQ.rK3cnggUi_nJYnyZrDPqOg"

func TestStoredSessionOpens(t *testing.T) {
	verdict, _ := New(nil).CheckSession(t.Context(), SessionQuestion{signInSettings, Browser{Host: "shop.test", Origin: "https://shop.test", Cookies: storedSession}})
	if verdict.Status != http.StatusOK || strings.Join(verdict.Headers, " ") != "ann" {
		t.Errorf("got %+v", verdict)
	}
}

func FuzzOnlyTheSealedSessionPasses(f *testing.F) {
	for _, seed := range []string{storedSession, strings.Replace(storedSession, "=1~", "=999999999999~", 1), strings.Replace(storedSession, "=1~", "=-1~~", 1), "a=b; ; ="} {
		f.Add(seed, "/_genkan/callback?code=1&state=0123456789ab."+storedSession[strings.Index(storedSession, "~")+1:])
	}
	service := New(nil)
	f.Fuzz(func(t *testing.T, cookies, target string) {
		browser := Browser{Host: "shop.test", Origin: "https://shop.test", Cookies: cookies}
		if verdict, _ := service.CheckSession(t.Context(), SessionQuestion{signInSettings, browser}); verdict.Status != http.StatusUnauthorized && strings.Join(verdict.Headers, " ") != "ann" {
			t.Errorf("%q gets %+v", cookies, verdict)
		}
		if page := service.Finish(t.Context(), &FlowQuestion{[]model.Identity{signInSettings}, browser, target}); page.Status != http.StatusBadRequest {
			t.Errorf("%q gets %+v", target, page)
		}
	})
}
