package policy

import (
	"cmp"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Engine is all that a feature may ask of the compiler. A *compile.View is one.
type Engine interface {
	Options() *compile.Options
	Data(kind store.Kind, ref value.Ref) (data *store.Data, loading bool)
	Cache(secret *store.Data) compile.SecretCache
	CheckBackend(ref compile.BackendRef) *compile.BackendProblem
	NeedsLookup(ref compile.BackendRef) bool
	CheckRegex(pattern string) error
	Refusal(kind model.SubjectKind, text string) error
	Profile(profile model.Profile, owner *store.Annotated) (*model.Profile, error)
}

// Result is what an object's annotations come to, before the object meets the others on its hosts.
type Result struct {
	Policy  model.Policy
	Profile *model.Profile
	// Relay is the profile that carries its auth requests, if they need a raw snippet.
	Relay *model.Profile
	// Backends are those that the policy names.
	Backends []store.Key
	// Satisfy is "all" or "any" if the object says which.
	Satisfy string
	// AlwaysHTTPS keeps the policy's HTTPSRedirect on a host with no TLS. NamesHTTPSRedirect says that the object itself asks for it, or against it.
	AlwaysHTTPS, NamesHTTPSRedirect bool

	// The rest reaches beyond the object's own routes, so the front end applies it. Each may be nil.
	Snippets   *Snippets
	ClientAuth *ClientAuth
	BackendTLS *BackendTLS
	hostWide   *hostWide
	// faults has closed the object, and is for those that it closes in turn.
	faults []diagnostic.Diagnostic
}

// Closed reports whether the object's routes answer an error, because a protection cannot be applied.
func (r *Result) Closed() bool { return r.Policy.Closed != 0 }

// Reader reads one object's annotations into a Result. Features get it, and so do the front end's own annotations.
type Reader struct {
	*annotation.Reader
	engine   Engine
	defaults *Defaults
	object   *store.Annotated
	out      *Result
	// policy is that of out. profile has no ID until Finish.
	policy  *model.Policy
	profile *model.Profile
	// loading says that a Secret or ConfigMap that the object names has not been fetched yet.
	loading bool
	// HTTP2 says that the backend speaks HTTP/2, whatever the annotations say. Set it before ReadFeatures.
	HTTP2 bool
}

// NewReader returns a reader that writes into out. Call ReadFeatures, and then Finish.
func NewReader(engine Engine, defaults *Defaults, object *store.Annotated, out *Result) *Reader {
	out.Policy, out.hostWide = model.Policy{Source: object.Source()}, nothingHostWide
	in := &Reader{
		Reader: annotation.NewReader(object, engine.Options().AnnotationsPrefix, defaults.config, isSnippet),
		engine: engine, defaults: defaults, object: object, out: out, policy: &out.Policy, profile: &model.Profile{Protocol: model.HTTP},
	}
	in.Scope.Native = defaults.variables
	return in
}

// stage says when a feature is read. Within a stage, features must not depend on each other.
type stage int

const (
	// first is for the snippets, which declare variables that the others may read.
	first stage = iota
	// early is for the protocol, which decides which of the later features apply.
	early
	normal
	// late is for the features that look at what normal ones have set.
	late
)

var features [late + 1][]func(*Reader)

// register adds the functions of one feature, which run in the order given. Each feature's file calls it.
func register(at stage, read ...func(*Reader)) { features[at] = append(features[at], read...) }

// ReadFeatures reads the annotations of every feature in this package.
func (in *Reader) ReadFeatures() {
	for _, stage := range features {
		for _, read := range stage {
			read(in)
		}
	}
}

// Finish gives the policy its profile, and warns of the annotations that nothing has read.
func (in *Reader) Finish() {
	if !in.Closed {
		finishProfile(in)
	}
	in.FinishWithoutPolicy("the feature that it belongs to is off on this " + string(in.object.Kind))
}

// FinishWithoutPolicy is Finish for an object whose routes run under another's policy. why says so, in the warnings.
func (in *Reader) FinishWithoutPolicy(why string) {
	in.WarnOfUnread(why)
	if in.Closed || in.Config.BrokenGuard != "" {
		in.closePolicy()
	}
}

// closePolicy leaves nothing of the policy but its refusal. What the object sets for its
// whole host stays, as the other objects there may depend on it.
func (in *Reader) closePolicy() {
	out := in.out
	out.faults = slices.DeleteFunc(slices.Clone(in.Diagnostics), func(d diagnostic.Diagnostic) bool { return !d.Closes })
	out.Profile, out.Relay, out.Backends = BareProfile, nil, nil
	if s := out.Snippets; s != nil {
		s.location, s.Stream = nil, nil
	}
	out.Policy = model.Policy{Source: in.object.Source(), Profile: BareProfile.ID, Closed: 503, GlobalErrors: true}
}

// data returns the Secret or ConfigMap that an annotation names. Without one, the
// object is closed. A namespace other than its own needs the administrator's permission.
func (in *Reader) data(field string, kind store.Kind, ref value.Ref) *store.Data {
	ref.Namespace = cmp.Or(ref.Namespace, in.object.Namespace)
	if ref.Namespace != in.object.Namespace && !in.Config.AllowCrossNamespace {
		in.Close(field, diagnostic.Forbidden, "%s %s is in another namespace; copy it to %s, or have the administrator set allow-cross-namespace-resources.",
			kind, ref, in.object.Namespace)
		return nil
	}
	data, loading := in.engine.Data(kind, ref)
	in.loading = in.loading || loading
	if data == nil && !loading {
		in.Close(field, diagnostic.Missing, "%s %s %s.", kind, ref, diagnostic.DoesNotExist).Absent = store.KeyOf(kind, ref)
	}
	return data
}

// smallData is data for content that becomes part of the policy, and so is bound like an annotation.
func (in *Reader) smallData(field string, kind store.Kind, ref value.Ref) *store.Data {
	data := in.data(field, kind, ref)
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
