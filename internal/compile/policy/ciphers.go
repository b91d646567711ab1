package policy

import (
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

var (
	sslCiphers       = annotation.New("ssl-ciphers", "cipher list", annotation.Low, value.ParseCiphers, "The ciphers that the host's clients may use with TLS 1.2 and older.").Protects()
	sslPreferCiphers = annotation.Bool("ssl-prefer-server-ciphers", annotation.Low, "Choose a cipher by the server's order, not the client's.").Default("true")
)

// ReadCiphers reads the ciphers that the object asks of its hosts.
func (in *Reader) ReadCiphers() {
	ciphers := model.Ciphers{List: sslCiphers.Get(in.Reader)}
	if prefer, set := sslPreferCiphers.Lookup(in.Reader); set {
		ciphers.PreferServer = &prefer
	}
	if ciphers.List != "" && in.engine.Refusal(model.CiphersSubject, ciphers.List) != nil {
		in.Close(sslCiphers.Name, diagnostic.BadValue, "%s names no cipher that OpenSSL has; try it with `openssl ciphers`.", value.Quote(ciphers.List))
	}
	if in.ClosedBy(sslCiphers.Name) {
		in.hostWide().badCiphers = true
	} else if ciphers != (model.Ciphers{}) {
		in.hostWide().ciphers = ciphers
	}
}

// AddCiphers takes each of the two settings from the oldest member that has it.
func (h Host[M]) AddCiphers() {
	of := func(m M) model.Ciphers { return wideOf(m).ciphers }
	var merged model.Ciphers
	if owner, found := h.First(sslCiphers.Name, func(m M) bool { return of(m).List != "" || wideOf(m).badCiphers },
		func(x, y M) bool { return of(x).List == of(y).List }); found {
		merged.List = of(owner).List
		if wideOf(owner).badCiphers {
			h.close(503, owner, sslCiphers.Name)
		}
	}
	if owner, found := h.First(sslPreferCiphers.Name, func(m M) bool { return of(m).PreferServer != nil },
		func(x, y M) bool { return *of(x).PreferServer == *of(y).PreferServer }); found {
		merged.PreferServer = of(owner).PreferServer
	}
	if merged != (model.Ciphers{}) {
		h.Ciphers = new(merged)
	}
}
