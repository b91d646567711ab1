package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/internal/model"
)

func certsCommand() *cobra.Command {
	command := listing[inspect.Certificate]{
		"certs", "List the running NGINX's certificates", inspect.Inspector.Certificates, fixedColumns("SECRET EXPIRES ISSUER HOSTS", certificateRow),
	}.commandWith(certificatesFor)
	command.Long += "\nIf TEXT is a hostname or a URL, the certificate that serves it is shown too, as is any wildcard that covers it."
	return command
}

func certificateRow(c inspect.Certificate) []string {
	v, left := c.Validity, "in "+duration.ShortHumanDuration(time.Until(c.NotAfter))
	switch state := model.ValidityState(v.State); {
	case v.Intermediate != "" && state == model.EndsSoon:
		left = "an intermediate ends in " + duration.ShortHumanDuration(time.Until(v.At))
	case v.Intermediate != "":
		left = "intermediate " + v.State
	case state == model.Expired, state == model.NotValidYet:
		left = v.State
	}
	return []string{c.Name, fmt.Sprintf("%s (%s)", c.NotAfter.Format(time.DateOnly), left), cell(c.Issuer), cell(c.Hosts...)}
}

// certificatesFor asks the router, because a certificate that covers a name need not be the one that is served for it.
func certificatesFor(ctx context.Context, inspector inspect.Inspector, text string, remarks io.Writer) (func(inspect.Certificate) bool, error) {
	name, err := inspect.Request{URL: text}.Host()
	if name = strings.TrimSuffix(name, "."); err != nil || !strings.Contains(name, ".") || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return func(inspect.Certificate) bool { return false }, nil //nolint:nilerr // it is no hostname, but may be any other text
	}
	e, err := inspector.Explain(ctx, inspect.Request{URL: "https://" + name + "/"})
	if err != nil {
		return nil, err
	}
	served, secret := "the default certificate", e.Certificate
	switch {
	case e.Upstream != nil && e.Upstream.Scheme == "passthrough":
		served = "its backend's own certificate, as TLS is passed through"
	case secret != "":
		served = "the Secret " + secret
	case e.TLS != nil && e.TLS.Served == inspect.NoHandshake:
		served = "no certificate, as its handshake is refused"
	case e.TLS != nil && e.TLS.Certificate != nil:
		secret = e.TLS.Certificate.Name
		served += ", the Secret " + secret
	}
	fmt.Fprintf(remarks, "%s gets %s.\n", name, printable(served))
	return func(c inspect.Certificate) bool { return c.Name == secret || c.Covers(name) }, nil
}
