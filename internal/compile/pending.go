package compile

import (
	"github.com/genkan-ingress/genkan/internal/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/settings"
)

var (
	enableModSecurity = annotation.Bool("enable-modsecurity", annotation.Low, "Not supported yet; it closes the Ingress.").Protects()

	_ = annotation.Inert("enable-owasp-core-rules", annotation.Low, settings.Unsupported, "There is no WAF yet.")
	_ = annotation.Inert("modsecurity-snippet", annotation.Critical, settings.Unsupported, "There is no WAF yet.")
	_ = annotation.Inert("modsecurity-transaction-id", annotation.High, settings.Unsupported, "There is no WAF yet.")
)

func readWAF(in *reader) {
	if enableModSecurity.Get(in.Reader) {
		in.Close(enableModSecurity.Name, diagnostic.Unsupported, "is not supported yet.")
	}
}
