package ingress

import (
	"cmp"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

var (
	sslCiphers       = annotation.New("ssl-ciphers", "cipher list", annotation.Low, value.ParseCiphers, "The ciphers that the host's clients may use with TLS 1.2 and older.").Protects()
	sslPreferCiphers = annotation.Bool("ssl-prefer-server-ciphers", annotation.Low, "Choose a cipher by the server's order, not the client's.").Default("true")
)

func readCiphers(in *reader) {
	ciphers := model.Ciphers{List: sslCiphers.Get(in.Reader)}
	if prefer, set := sslPreferCiphers.Lookup(in.Reader); set {
		ciphers.PreferServer = &prefer
	}
	if ciphers.List != "" && in.view.Refusal(model.CiphersSubject, ciphers.List) != nil {
		in.Close(sslCiphers.Name, diagnostic.BadValue, "%s names no cipher that OpenSSL has; try it with `openssl ciphers`.", value.Quote(ciphers.List))
	}
	if in.ClosedBy(sslCiphers.Name) {
		in.hostWide().badCiphers = true
	} else if ciphers != (model.Ciphers{}) {
		in.hostWide().ciphers = &ciphers
	}
}

// addCiphers takes each of the two settings from the oldest Ingress that has it.
func (b *hostBuilder) addCiphers() {
	of := func(ing *ingress) *model.Ciphers { return cmp.Or(ing.hostWide.ciphers, &model.Ciphers{}) }
	var merged model.Ciphers
	if owner := b.first(sslCiphers.Name, func(ing *ingress) bool { return of(ing).List != "" || ing.hostWide.badCiphers },
		func(x, y *ingress) bool { return of(x).List == of(y).List }); owner != nil {
		merged.List = of(owner).List
		if owner.hostWide.badCiphers {
			b.closeHost(503, owner, sslCiphers.Name)
		}
	}
	if owner := b.first(sslPreferCiphers.Name, func(ing *ingress) bool { return of(ing).PreferServer != nil },
		func(x, y *ingress) bool { return *of(x).PreferServer == *of(y).PreferServer }); owner != nil {
		merged.PreferServer = of(owner).PreferServer
	}
	if merged != (model.Ciphers{}) {
		b.host.Ciphers = new(merged)
	}
}
