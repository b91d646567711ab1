package identity

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	// cookiePrefix starts the name of each of these cookies. lua/genkan/filters/auth/cookies.lua knows it too.
	cookiePrefix = "genkan-auth-"
	// pieceSize leaves room for a name and attributes in the 4096 bytes that browsers keep of a cookie.
	pieceSize = 3800
	// compressFrom spares the usual session a compressor's memory.
	compressFrom = 1024
)

// Browser is what a request says of its sender.
type Browser struct {
	// Host is the name that chose the route. Origin is the scheme and authority as the browser has them.
	Host, Origin string
	// Cookies holds those with cookiePrefix, as in the header. OtherCookies is the length of the rest.
	Cookies      string
	OtherCookies int
}

// cookieName has browsers, on HTTPS, refuse such a cookie from another subdomain or from plain HTTP.
func (b *Browser) cookieName(name string) string {
	if hasTLS(b.Origin) {
		return "__Host-" + cookiePrefix + name
	}
	return cookiePrefix + name
}

// request holds the cookies, for net/http to read.
func (b *Browser) request() *http.Request {
	return &http.Request{Header: http.Header{"Cookie": {b.Cookies}}}
}

func (b *Browser) cookie(name string) string {
	if cookie, err := b.request().Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie returns a value of Set-Cookie. seconds is 0 until the browser closes, and -1 to remove the cookie.
func (b *Browser) setCookie(name, value string, seconds int) string {
	// Lax, as the callback is a navigation from the provider's site.
	return (&http.Cookie{Name: name, Value: value, Path: "/", MaxAge: seconds, Secure: hasTLS(b.Origin), HttpOnly: true, SameSite: http.SameSiteLaxMode}).String()
}

// shortName tells the sign-ins of one host apart, in a cookie's name and in the parameter state. sign_ins.lua looks for it there.
func (v *visit) shortName() string { return v.SignIn.Binding[:min(len(v.SignIn.Binding), 12)] }

func (v *visit) pieceName(n int) string { return v.cookieName(v.shortName() + "-" + strconv.Itoa(n)) }

// sealedSession joins the pieces. The first says how many there are, as a slower response may have left further ones.
func (v *visit) sealedSession() string {
	number, sealed, _ := strings.Cut(v.cookie(v.pieceName(0)), "~")
	count, _ := strconv.Atoi(number)
	for n := 1; n < min(count, len(v.Cookies)/pieceSize+1); n++ {
		sealed += v.cookie(v.pieceName(n))
	}
	return sealed
}

var errTooLarge = errors.New("the session does not fit into a request's Cookie header; pass fewer claims in genkan.io/claim-headers, or raise large-client-header-buffers")

// keep returns the values of Set-Cookie that replace the browser's session. It refuses one
// with which NGINX would turn away all of the browser's requests, the one to sign out too.
func (v *visit) keep(ctx context.Context, s *session) (cookies []string, err error) {
	sealed, err := seal(ctx, v, s)
	if err != nil {
		return nil, err
	}
	pieces, names := slices.Collect(slices.Chunk([]byte(sealed), pieceSize)), []string{}
	size := len("Cookie: \r\n") + v.OtherCookies
	for n, piece := range pieces {
		name, text := v.pieceName(n), string(piece)
		if n == 0 {
			text = strconv.Itoa(len(pieces)) + "~" + text
		}
		cookies, names = append(cookies, v.setCookie(name, text, max(1, int(time.Until(s.Ends.Time()).Seconds())))), append(names, name)
		size += len(name) + len(text) + len("=; ")
	}
	for _, old := range v.request().Cookies() {
		if !strings.HasPrefix(old.Name, v.cookieName(v.shortName())) {
			size += len(old.Name) + len(old.Value) + len("=; ")
		} else if !slices.Contains(names, old.Name) {
			cookies = append(cookies, v.setCookie(old.Name, "", -1))
		}
	}
	if size > v.SignIn.MaxCookie {
		return nil, errTooLarge
	}
	return cookies, nil
}

// sealable is what a browser carries for Genkan. Its purpose goes into the key, so that one kind never opens as another.
type sealable interface{ purpose() string }

// key is the same on every replica, and differs by host and by the settings that judge a session.
func (v *visit) key(of sealable) []byte {
	info := "genkan 1 " + of.purpose() + " " + v.SignIn.Binding + " " + v.Host
	key, _ := hkdf.Key(sha256.New, []byte(v.SignIn.SessionKey), nil, info, 32) // only a far longer key could fail
	return key
}

func seal(ctx context.Context, v *visit, content sealable) (sealed string, err error) {
	err = v.compute(ctx, func() error {
		text, _ := json.Marshal(content) // plain fields cannot fail
		options := &jose.EncrypterOptions{}
		if len(text) > compressFrom {
			options.Compression = jose.DEFLATE
		}
		encrypter, err := jose.NewEncrypter(jose.A256GCM, jose.Recipient{Algorithm: jose.DIRECT, Key: v.key(content)}, options)
		if err != nil {
			return err
		}
		encrypted, err := encrypter.Encrypt(text)
		if err == nil {
			sealed, err = encrypted.CompactSerialize()
		}
		return err
	})
	return sealed, err
}

// open fails with errBusy, or else because the text was not sealed for this host and these settings.
func open(ctx context.Context, v *visit, sealed string, into sealable) error {
	return v.compute(ctx, func() error {
		encrypted, err := jose.ParseEncryptedCompact(sealed, []jose.KeyAlgorithm{jose.DIRECT}, []jose.ContentEncryption{jose.A256GCM})
		if err != nil {
			return err
		}
		text, err := encrypted.Decrypt(v.key(into))
		if err != nil {
			return err
		}
		return json.Unmarshal(text, into)
	})
}
