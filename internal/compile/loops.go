package compile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/loops"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// A loop can pass through several hosts, so the search for those of one host is a unit of its own, which reads finished hosts.

var balancerUnit = store.Key{Kind: kindBalancer}

func loopsUnit(host string) store.Key { return store.Key{Kind: kindLoops, Name: host} }

// loopState is what the compiler keeps for that search.
type loopState struct {
	// hosts holds the few that a loop can pass through.
	hosts map[string]*model.Host
	// found is by host.
	found map[string][]diagnostic.Diagnostic
	// balancerEndsTLS says that the controller's Service leads its port 443 to NGINX's HTTP port.
	balancerEndsTLS bool
}

// updateBalancer comes before the hosts, as it decides which of them are kept.
func (c *Compiler) updateBalancer() {
	v, endsTLS := c.view(balancerUnit), false
	if ref := c.options.PublishService; ref.Name != "" {
		service := cmp.Or(Read[*store.Service](v, store.KeyOf(store.KindService, ref)), &store.Service{})
		endsTLS = slices.ContainsFunc(service.Ports, func(p store.ServicePort) bool {
			return p.Port == 443 && (p.Target.StrVal == "http" || p.Target.IntValue() == c.options.HTTPPort)
		})
	}
	c.finish(v)
	if endsTLS != c.loops.balancerEndsTLS {
		c.loops.balancerEndsTLS = endsTLS
		for name := range c.hosts {
			c.dirty.add(HostUnit(name))
		}
	}
}

// site lets a unit read the hosts. drafts holds those that a preview has compiled anew.
func (v *View) site(drafts map[string]*model.Host) loops.Site {
	c := v.c
	site := loops.Site{
		BalancerEndsTLS: c.loops.balancerEndsTLS, DefaultCertificate: c.options.DefaultSSLCertificate.Name != "",
		KnowsScheme: c.config.UseForwardedHeaders || c.config.UseProxyProtocol,
	}
	site.Host = func(name string) (*model.Host, bool) {
		if draft, drafted := drafts[name]; drafted && site.Matters(draft) {
			return draft, true
		} else if drafted {
			return nil, draft != nil
		}
		if key := loopsUnit(name); !slices.Contains(v.reads, key) {
			v.Depend(key)
		}
		return c.loops.hosts[name], c.hosts[name] != nil
	}
	return site
}

// keepForLoops hears of a host before it replaces the last of its name.
func (c *Compiler) keepForLoops(name string, host *model.Host, record *HostRecord) {
	if !c.view(balancerUnit).site(nil).Matters(host) {
		host = nil
	}
	if host != nil || c.loops.hosts[name] != nil {
		c.dirty.add(loopsUnit(name))
	} else if (record == nil) == (c.hosts[name] == nil) {
		return
	}
	Replace(c.loops.hosts, name, host)
	c.dirty.addReaders(c.index, loopsUnit(name))
}

func (c *Compiler) updateLoops(unit store.Key) {
	v := c.view(unit)
	var found []diagnostic.Diagnostic
	if host := c.loops.hosts[unit.Name]; host != nil {
		for _, loop := range v.site(nil).Find(host) {
			if object := store.Get[store.Object](c.store, store.KeyOfSource(loop.Source)); object != nil {
				found = append(found, c.describeLoop(loop, object))
			}
		}
	}
	c.finish(v)
	kept := c.loops.found[unit.Name]
	c.replaceFindings(&kept, found)
	if c.loops.found[unit.Name] = found; found == nil {
		delete(c.loops.found, unit.Name)
	}
}

// previewLoops returns an object's part in the loops of the hosts that it would have.
func (c *Compiler) previewLoops(object store.Object, result *Result) (found []diagnostic.Diagnostic) {
	site := c.view(balancerUnit).site(result.Drafts)
	for _, name := range result.Hosts {
		if host := result.Drafts[name]; site.Matters(host) {
			for _, loop := range site.Find(host) {
				if store.KeyOfSource(loop.Source) == object.Meta().Key {
					found = append(found, c.describeLoop(loop, object))
				}
			}
		}
	}
	return found
}

// fieldOf returns the first of a cause's annotations that the object has, or else the rule.
func (c *Compiler) fieldOf(cause loops.Cause, object store.Object) (field string, isAnnotation bool) {
	var annotations map[string]string
	switch object := object.(type) {
	case *store.Ingress:
		annotations, field = object.Annotations, "spec.rules"
	case *store.Route:
		annotations, field = object.Annotations, fmt.Sprintf("spec.rules[%d]", cause.Rule)
	}
	for _, name := range cause.Fields {
		if annotations[c.options.AnnotationsPrefix+"/"+name] != "" {
			return name, true
		}
	}
	return field, false
}

func (c *Compiler) describeLoop(loop loops.Loop, object store.Object) diagnostic.Diagnostic {
	field, isAnnotation := c.fieldOf(loop.Cause, object)
	d := diagnostic.New(object.Meta(), field, diagnostic.Warning, diagnostic.Loop, "")
	if origin := object.Meta().Origin; origin != nil {
		d.Line = cmp.Or(origin.LineOf(c.options.AnnotationsPrefix+"/"+field), d.Line)
	}
	if loop.Other != loop.Source {
		d.Other = store.KeyOfSource(loop.Other)
	}
	from, to, other := value.Quote(loop.From), value.Quote(loop.To), store.KeyOfSource(loop.Other)
	switch {
	case loop.Kind == loops.SignIn && isAnnotation:
		d.SetMessage("the sign-in page %s is behind the same auth, in %s, so nobody can sign in unless the auth service lets it pass; serve that path with no auth-url.", to, other)
	case loop.Kind == loops.SignIn:
		d.SetMessage(`the sign-in page of the ConfigMap's global-auth-signin, %s, is behind the same auth, in %s, so nobody can sign in unless the auth service lets it pass; `+
			`serve that path with enable-global-auth: "false".`, to, other)
	case loop.Kind == loops.AuthCall && isAnnotation:
		d.SetMessage("%s leads to %s, which calls an auth service in turn, without end, so every request fails; name the auth service's Service, or serve that path with no auth-url.", to, other)
	case loop.Kind == loops.AuthCall:
		d.SetMessage(`the ConfigMap's global-auth-url, %s, leads to %s, which calls it in turn, without end, so every request fails; `+
			`name the auth service's Service, or serve that path with enable-global-auth: "false".`, to, other)
	case loop.Kind == loops.BehindBalancer:
		d.SetMessage("redirects %s to HTTPS without end %s %s", from, c.whereTLSEnds(), c.schemeAdvice(loop))
	case d.Other.Name != "":
		d.SetMessage("redirects %s to %s, from where %s leads back, so browsers give up; change one of the two.", from, to, other)
	case from == to:
		d.SetMessage("redirects %s to itself, so browsers give up; redirect to a URL that this rule does not match, or give that URL a rule of its own.", from)
	default:
		d.SetMessage("redirects %s to %s and on without end, so browsers give up; redirect to a URL that this rule does not match, or give that URL a rule of its own.", from, to)
	}
	return d
}

func (c *Compiler) whereTLSEnds() diagnostic.Text {
	if c.loops.balancerEndsTLS {
		return diagnostic.Textf("because TLS ends at the load balancer: Service %s leads its port 443 to the HTTP port.", c.options.PublishService)
	}
	return diagnostic.Textf("if a load balancer ends TLS and sends plain HTTP, as is likely for a host with no certificate here.")
}

func (c *Compiler) schemeAdvice(loop loops.Loop) diagnostic.Text {
	switch {
	case loop.Fields == nil:
		return diagnostic.Textf(`A listener goes by the port, and ignores X-Forwarded-Proto; use force-ssl-redirect, with use-forwarded-headers: "true" in the ConfigMap.`)
	case slices.Contains(loop.Fields, "force-ssl-redirect"):
		return diagnostic.Textf(`The balancer's X-Forwarded-Proto is ignored; set use-forwarded-headers: "true" in the ConfigMap, with its addresses in proxy-real-ip-cidr.`)
	}
	return diagnostic.Textf(`$scheme ignores X-Forwarded-Proto; use force-ssl-redirect, with use-forwarded-headers: "true" in the ConfigMap.`)
}
