package compile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/genkan-ingress/genkan/internal/model"
)

// Outline is what listings need of a host, as the compiler does not keep the host itself.
type Outline struct {
	// Served is false if there is only something to say about the name.
	Served bool
	// ExpectsTLS says that its objects ask for TLS, and EndsTLS that NGINX shows it a certificate if a client asks for one.
	ExpectsTLS, EndsTLS bool
	// BySNI says that it takes TLS connections and not requests.
	BySNI bool

	certificate string
	byName      map[string]string
	// idle holds the backends that only routes name which answer by themselves.
	idle []string
}

func outlineOf(host *model.Host) Outline {
	o := Outline{
		Served: true, ExpectsTLS: host.TLS, EndsTLS: host.Passthrough == "",
		certificate: host.Certificate, byName: host.Certificates, idle: idleBackends(host),
	}
	if l := host.Listener; l != nil {
		o.EndsTLS, o.BySNI = host.TLS, l.Protocol == "TLS"
	}
	o.BySNI = o.BySNI || host.Passthrough != ""
	return o
}

// Certificates names those that the host shows. There are none if it shows the default one, or does not end TLS.
func (o *Outline) Certificates() []string {
	if !o.EndsTLS || o.certificate == "" {
		return nil
	}
	names := slices.AppendSeq([]string{o.certificate}, maps.Values(o.byName))
	slices.Sort(names)
	return slices.Compact(names)
}

// Reaches reports whether requests can get to one of the host's backends.
func (o *Outline) Reaches(backend string) bool { return !slices.Contains(o.idle, backend) }

func idleBackends(host *model.Host) (idle []string) {
	answers := func(p *model.Policy) bool { return cmp.Or(host.Policy.FixedAnswer(), p.FixedAnswer()) != nil }
	if !slices.ContainsFunc(host.Policies, answers) {
		return nil
	}
	reached := map[string]bool{host.Passthrough: true}
	for _, route := range host.Routes {
		for _, to := range route.Outcomes() {
			goesOn := to.Policy == 0 || !answers(host.Policies[to.Policy-1])
			reached[to.Name] = reached[to.Name] || goesOn
			for _, canary := range route.Canaries {
				reached[canary.Backend] = reached[canary.Backend] || goesOn
			}
		}
	}
	for name, is := range reached {
		if !is {
			idle = append(idle, name)
		}
	}
	return idle
}
