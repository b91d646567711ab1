package compile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// ingress is an Ingress with its annotations read, before it meets its neighbours.
type ingress struct {
	*store.Ingress
	rules          []rule
	defaultBackend *path
	// claimed holds every host name that it bears on.
	claimed []string

	policy  model.Policy
	profile *model.Profile
	// relay carries its auth requests, if they need a raw snippet.
	relay *model.Profile
	// helpers are the backends that the policy names.
	helpers []store.Key

	alwaysHTTPS bool
	satisfy     string
	useRegex    bool
	rewrite     *rewriteRule
	canary      *canaryRule
	snippets    *snippets
	hostWide    *hostWide

	findings []diagnostic.Diagnostic
	waiting  bool
}

// hostWide holds the annotations that reach beyond their Ingress, to its hosts.
type hostWide struct {
	aliases     []string
	www         bool
	appRoot     model.Template
	ciphers     *model.Ciphers
	badCiphers  bool
	clientAuth  *clientAuthRule
	passthrough bool
	backendTLS  *backendTLSRule
	sharedWith  []string
}

var nothingHostWide = &hostWide{}

// reader is what a feature reads an Ingress through, and writes its part into.
type reader struct {
	*annotation.Reader
	view    *view
	out     *ingress
	policy  *model.Policy
	profile *model.Profile
}

// features run in this order: the snippets declare variables that the others may
// read, and the protocol decides which of the later ones apply.
var features = []func(*reader){
	readSnippets, readProtocol, readTimeouts, readRetries, readBuffers, readBackendTLS, readFastCGI,
	readRedirects, readRewrite, readRequestHeaders, readResponseHeaders, readCORS,
	readAccess, warnOfSplitChecks, readClientAuth, readLimits, readSharedLimit, readBalancing, readErrorPages, readMirror, readLogging,
	readAliases, readCiphers, readPassthrough, readSharing, readWAF, readTracing,
}

func parseIngress(v *view, object *store.Ingress) *ingress {
	out := &ingress{Ingress: object, hostWide: nothingHostWide}
	out.policy = model.Policy{Namespace: object.Namespace, Ingress: object.Name}
	in := &reader{
		Reader: annotation.NewReader(object, v.options.AnnotationsPrefix, v.config, v.permitsAtAnyRisk),
		view:   v, out: out, policy: &out.policy, profile: &model.Profile{Protocol: model.HTTP},
	}
	in.Scope.Native = v.shared.variables
	readRules(in)
	if readCanary(in); out.canary == nil {
		for _, feature := range features {
			feature(in)
		}
		sealProfiles(in)
		in.Finish("the feature that it belongs to is off on this Ingress")
	} else {
		in.Finish("a canary runs under the annotations of the Ingress whose requests it takes")
	}
	if in.Closed || v.config.BrokenGuard != "" {
		out.close(v)
	}
	out.claimed = out.names()
	out.findings, out.waiting = slices.Clip(in.Diagnostics), v.waiting
	return out
}

// close leaves nothing of the policy but its refusal. What the Ingress sets for its
// whole host stays, as the other Ingresses there may depend on it.
func (ing *ingress) close(v *view) {
	ing.profile, ing.relay, ing.helpers = v.shared.bare, nil, nil
	if s := ing.snippets; s != nil {
		s.location, s.stream = nil, nil
	}
	ing.policy = model.Policy{Namespace: ing.Namespace, Ingress: ing.Name, Profile: ing.profile.ID, Closed: 503, GlobalErrors: true}
}

func (ing *ingress) closed() bool { return ing.policy.Closed != 0 }

// hostWide returns the Ingress's host-wide settings, for writing.
func (in *reader) hostWide() *hostWide {
	if in.out.hostWide == nothingHostWide {
		in.out.hostWide = &hostWide{}
	}
	return in.out.hostWide
}

// object returns the Secret or ConfigMap that an annotation names. Without one, the
// Ingress is closed. A namespace other than the Ingress's own needs the administrator's leave.
func (in *reader) object(field string, kind store.Kind, ref value.Ref) *store.Data {
	ref.Namespace = cmp.Or(ref.Namespace, in.out.Namespace)
	if ref.Namespace != in.out.Namespace && !in.Config.AllowCrossNamespace {
		in.Close(field, diagnostic.Forbidden, "%s %s is in another namespace; copy it to %s, or have the administrator set allow-cross-namespace-resources.",
			kind, ref, in.out.Namespace)
		return nil
	}
	loading := len(in.view.wanted)
	data := in.view.data(kind, ref)
	if data == nil && len(in.view.wanted) == loading {
		in.Close(field, diagnostic.Missing, "%s %s %s.", kind, ref, diagnostic.DoesNotExist).Absent = store.KeyOf(kind, ref)
	}
	return data
}

// configMap is object for a ConfigMap whose content becomes part of the policy, and so is bound like an annotation.
func (in *reader) configMap(field string, ref value.Ref) *store.Data {
	data := in.object(field, store.KindConfigMap, ref)
	if data == nil {
		return nil
	}
	size := 0
	for name, text := range data.Values {
		size += len(name) + len(text)
	}
	if size > annotation.MaxLength {
		in.Close(field, diagnostic.BadValue, "%s holds %d bytes; the limit is %d.", data.Key, size, annotation.MaxLength)
		return nil
	}
	return data
}

// byAge orders Ingresses from the oldest. Ties go as in ingress-nginx, to the last
// name; files with no creation times go by their place.
func byAge(a, b *ingress) int {
	if a.Created.IsZero() != b.Created.IsZero() {
		return b.Created.Compare(a.Created)
	}
	if a.Created.IsZero() && a.Origin != nil && b.Origin != nil {
		if order := cmp.Or(cmp.Compare(a.Origin.File, b.Origin.File), cmp.Compare(a.Origin.Line, b.Origin.Line)); order != 0 {
			return order
		}
	}
	if order := a.Created.Compare(b.Created); order != 0 {
		return order
	}
	return cmp.Compare(b.Path(), a.Path())
}

func (c *Compiler) updateIngress(key store.Key) {
	v := &view{Compiler: c}
	old := c.ingresses[key]
	var current *ingress
	if object := store.Get[*store.Ingress](c.store, key); object != nil && v.isOurs(object) {
		current = parseIngress(v, object)
	}
	c.finish(key, v)
	c.ownQuota.record(key, v.asks)
	if old == nil && current == nil {
		return
	}
	c.delta.Diagnosed[key] = struct{}{}
	c.delta.Touched[key] = slices.Concat(c.delta.Touched[key], cmp.Or(old, &ingress{}).claimed, cmp.Or(current, &ingress{}).claimed)
	if delete(c.ingresses, key); old != nil {
		c.reclaim(old, func(claims []*ingress) []*ingress {
			return slices.DeleteFunc(claims, func(other *ingress) bool { return other == old })
		})
	}
	if current != nil {
		c.ingresses[key] = current
		c.reclaim(current, func(claims []*ingress) []*ingress { return insertByAge(claims, current) })
	}
	c.noteStreamSnippet(key, current)
}

func insertByAge(claims []*ingress, ing *ingress) []*ingress {
	at, _ := slices.BinarySearchFunc(claims, ing, byAge)
	return slices.Insert(claims, at, ing)
}

func (c *Compiler) reclaim(ing *ingress, change func([]*ingress) []*ingress) {
	c.changeAffinity(ing, change)
	for _, name := range ing.claimed {
		if c.claims[name] = change(c.claims[name]); len(c.claims[name]) == 0 {
			delete(c.claims, name)
		}
		c.dirty.add(hostKey(name))
		if strings.HasPrefix(name, "*.") {
			c.dirty.add(wildcardKey(name))
		}
		c.dirty.addReaders(c.index, store.Key{Kind: kindClaims, Name: name})
	}
}

// claimants returns the Ingresses that bear on a host, oldest first.
func (v *view) claimants(name string) []*ingress {
	return v.withCandidate(v.claims[name], func(ing *ingress) bool { return slices.Contains(ing.claimed, name) })
}

// withCandidate returns a list of Ingresses, oldest first, as it would be if the one under preview were stored.
func (v *view) withCandidate(list []*ingress, belongs func(*ingress) bool) []*ingress {
	if v.candidate == nil {
		return list
	}
	list = slices.DeleteFunc(slices.Clone(list), func(ing *ingress) bool { return ing.Key == v.candidate.Key })
	if belongs(v.candidate) {
		list = insertByAge(list, v.candidate)
	}
	return list
}

// claimantsOfOther is claimants for a host other than the one being compiled.
func (v *view) claimantsOfOther(name string) []*ingress {
	v.reads = append(v.reads, store.Key{Kind: kindClaims, Name: name})
	return v.claimants(name)
}
