package convert

import (
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// compiled is a set of objects with their model.
type compiled struct {
	*compile.Delta
	compiler *compile.Compiler
	options  compile.Options
	list     []store.Object
	objects  *store.Store
}

func compileAll(list []store.Object, options compile.Options, ingresses compile.FrontEnd) *compiled {
	objects := store.New()
	objects.Apply(list, nil)
	compiler := compile.New(objects, options, ingresses, gateway.New())
	return &compiled{compiler.Update(objects.TakeChanges()), compiler, options, list, objects}
}

// read compiles the Ingresses, and notes what is wrong with them already.
func (c *converter) read() {
	served := c.chooseController()
	c.prefix = served.Options.AnnotationsPrefix + "/"
	// A route waits for a Secret as its Ingress does, so an Ingress is converted as it will be once it has them all.
	var absent []diagnostic.Diagnostic
	for {
		c.outlines = map[string]*ingress.Outline{}
		c.before = compileAll(served.Objects, served.Options, ingress.NewWithOutlines(c.outlines))
		more := c.absentData(served.Ingresses)
		if len(more) == 0 {
			break
		}
		for _, d := range more {
			served.Objects = append(served.Objects, check.StandIn(d.Absent))
		}
		absent = append(absent, more...)
	}
	c.chooseIngresses(served.Ingresses)
	for _, d := range absent {
		if ing := c.ingresses[d.Object]; ing != nil && c.input.Shows(d.Absent.Kind) {
			c.warn(ing, d.Field, "%s is not among what was read. Like the Ingress, its route is closed until that exists.", d.Absent)
			c.awaited[d.Object] = append(c.awaited[d.Object], d.Field)
		}
	}
	for key := range c.ingresses {
		c.passOn(key)
	}
	for key := range c.before.Diagnosed {
		if key.Kind == store.KindConfigMap {
			c.passOn(key)
		}
	}
	for _, repeat := range c.input.Repeats() {
		if meta := repeat.Meta(); c.ingresses[meta.Key] != nil {
			first := c.ingresses[meta.Key].Origin
			c.findings = append(c.findings, diagnostic.New(meta, "", diagnostic.Error, diagnostic.Conflict,
				"is also defined at %s:%d; remove one of the two. This one is left out.", first.File, first.Line))
		}
	}
}

// chooseController takes only one, as the class genkan has one address and an internal controller's hosts must not appear there.
func (c *converter) chooseController() check.Served {
	all := c.input.Served()
	chosen := max(0, slices.IndexFunc(all, func(s check.Served) bool { return len(s.Ingresses) > 0 }))
	left := c.input.Skipped()
	for _, other := range all[chosen+1:] {
		for _, object := range other.Objects {
			if meta := object.Meta(); slices.Contains(other.Ingresses, meta.Key) && !slices.Contains(all[chosen].Ingresses, meta.Key) {
				left = append(left, diagnostic.New(meta, "", diagnostic.Warning, diagnostic.NoEffect,
					"is of another controller, which may have another address; convert it by itself, with --ingress-class=%s.", other.Options.IngressClass))
			}
		}
	}
	for _, d := range left {
		if only := c.input.Namespace(); only == "" || only == d.Object.Namespace {
			d.Message = strings.Replace(d.Message, "check it", "convert it", 1) + " It is left out."
			c.findings = append(c.findings, d)
		}
	}
	return all[chosen]
}

func (c *converter) absentData(ingresses []store.Key) (found []diagnostic.Diagnostic) {
	for _, key := range ingresses {
		for _, d := range c.before.compiler.Diagnostics(key) {
			isData := d.Absent.Kind == store.KindSecret || d.Absent.Kind == store.KindConfigMap
			if isData && d.Closes && store.Get[store.Object](c.before.objects, d.Absent) == nil {
				found = append(found, d)
			}
		}
	}
	return found
}

// chooseIngresses adds to the namespace that was asked for those that share hosts with it, as a host moves as a whole.
func (c *converter) chooseIngresses(all []store.Key) {
	c.ingresses = map[store.Key]*store.Ingress{}
	only := c.input.Namespace()
	namespaces, hosts := map[string]bool{only: true}, map[string]bool{}
	for grown := true; grown; {
		grown = false
		for _, key := range all {
			if c.ingresses[key] != nil {
				continue
			}
			own := slices.DeleteFunc(slices.Clone(c.before.compiler.Result(key).Hosts), func(name string) bool { return name == model.PatternHost })
			if only != "" && !namespaces[key.Namespace] && !slices.ContainsFunc(own, func(name string) bool { return hosts[name] }) {
				continue
			}
			c.ingresses[key], namespaces[key.Namespace], grown = store.Get[*store.Ingress](c.before.objects, key), true, true
			for _, name := range own {
				hosts[name] = true
			}
			if only != "" && only != key.Namespace {
				c.warn(c.ingresses[key], "", "is converted too, as its namespace shares a host with %s, and a host moves as a whole.", only)
			}
		}
	}
	c.names = sortedKeys(hosts)
}

// passOn repeats what the compiler says of an object, where that shapes the output.
func (c *converter) passOn(key store.Key) {
	for _, d := range c.before.compiler.Diagnostics(key) {
		switch {
		case d.Absent.Name != "" && !c.input.Shows(d.Absent.Kind):
			continue
		case d.Closes:
			d.Severity = diagnostic.Error
			d.Message += " Fix that, and convert again."
		case key.Kind != store.KindIngress:
			continue
		case isIdle(d):
			d.Severity, c.idle[key] = diagnostic.Warning, append(c.idle[key], d.Field)
			d.Message += " It is left out."
		case d.Reason == diagnostic.Conflict, d.Reason == diagnostic.NoEffect, d.Reason == diagnostic.Missing, d.Reason == diagnostic.BadValue, d.Reason == diagnostic.Unsupported:
			d.Severity = diagnostic.Warning
		default:
			continue
		}
		if d.Absent.Name != "" && d.File != "" {
			d.Message = strings.Replace(d.Message, diagnostic.DoesNotExist, "is not in the input; unless the cluster has it, create it", 1)
		}
		c.findings = append(c.findings, d)
	}
}

// isIdle reports whether a diagnostic is about an annotation that Genkan never acts on.
func isIdle(d diagnostic.Diagnostic) bool {
	return !d.Closes && !strings.HasPrefix(d.Field, "spec.") && (d.Reason == diagnostic.Unknown || d.Reason == diagnostic.Unsupported)
}
