package manifest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/genkan-ingress/genkan/internal/manifest/schema"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// copy walks a whole object.
func (w *walker) copy(node *yaml.Node) {
	w.lines = map[string]int{}
	w.walk(node, "", 0)
	w.origin = store.NewOrigin(w.file.name, node.Line, w.lines)
}

// toJSON converts the copy with kubectl's decoder. It returns nil after a fault that leaves nothing to decode.
func (w *walker) toJSON(node *yaml.Node) []byte {
	if w.stopped {
		return nil
	}
	text, err := kubeyaml.YAMLToJSON(w.yaml)
	if err != nil {
		w.stop(node, "cannot be read: %v.", err)
	}
	return text
}

// unmarshal reads JSON as an API server does.
func unmarshal(text []byte, object Object) (unknownFields []error, err error) {
	return strictjson.UnmarshalStrict(text, object, strictjson.DisallowUnknownFields)
}

var unknownField = regexp.MustCompile(`^unknown field "(.*)"$`)

func (w *walker) decode(text []byte, object Object) {
	unknown, err := unmarshal(text, object)
	if err != nil {
		w.explainMismatch(text)
	}
	// A misspelt field of an Ingress or a route could drop a protection. Other kinds gain fields with each Kubernetes.
	if w.key.Kind != store.KindIngress && !w.key.Kind.IsGatewayAPI() {
		return
	}
	for _, err := range unknown {
		if m := unknownField.FindStringSubmatch(err.Error()); m != nil && !strings.HasPrefix(m[1], "status") {
			w.file.fault(w.key, lineOf(w.origin, m[1]), m[1], "is not a field of %s; check its spelling and its indentation.", withArticle(w.key.Kind))
		}
	}
}

func withArticle(kind store.Kind) string {
	if kind == store.KindIngress || kind == store.KindHTTPRoute {
		return "an " + string(kind)
	}
	return "a " + string(kind)
}

// applySchema holds an object that has been decoded to its CRD, and gives it the defaults.
func (w *walker) applySchema(crd *schema.Schema, text []byte, object Object) {
	var plain map[string]any
	_ = strictjson.UnmarshalCaseSensitivePreserveInts(text, &plain) // the decoder wrote this JSON, from a map
	faults := crd.Apply(plain)
	slices.SortStableFunc(faults, func(a, b schema.Fault) int { return lineOf(w.origin, a.Field) - lineOf(w.origin, b.Field) })
	for _, fault := range faults {
		w.file.fault(w.key, lineOf(w.origin, fault.Field), fault.Field, "%s", fault.Message)
	}
	if len(faults) > 0 {
		return
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(plain, object); err != nil {
		w.file.fault(w.key, w.origin.Line, "", "cannot be read: %v.", err)
	}
}

// explainMismatch names each entry of the textMaps that is not text, or else the first value of the wrong type.
func (w *walker) explainMismatch(text []byte) {
	var plain map[string]any
	_ = strictjson.UnmarshalCaseSensitivePreserveInts(text, &plain) // the decoder wrote this JSON, from a map
	faults := len(w.file.Faults)
	for _, entry := range w.texts {
		within := plain
		for name := range strings.SplitSeq(entry.path, ".") {
			within, _ = within[name].(map[string]any)
		}
		switch within[entry.name].(type) {
		case bool, int64, float64:
			w.notText(entry)
		}
	}
	if len(w.file.Faults) > faults {
		return
	}
	path, content, err := narrow("", plain, func(whole any) error {
		text, err := json.Marshal(whole)
		if err == nil {
			_, err = unmarshal(text, kinds[w.key.Kind].make())
		}
		return err
	})
	w.file.fault(w.key, lineOf(w.origin, path), path, "%s.", describeMismatch(content, cmp.Or(err, errors.ErrUnsupported), w.key.Kind == store.KindSecret))
}

func (w *walker) notText(entry textEntry) {
	field, shown := entry.name[strings.LastIndexByte(entry.name, '/')+1:], entry.value.Value
	if w.key.Kind == store.KindSecret {
		shown = "the value"
	}
	if entry.value.Kind == yaml.ScalarNode {
		w.file.fault(w.key, entry.value.Line, field, "%s is not text in YAML, so Kubernetes refuses it; quote it, as in %q.", shown, shown)
	} else {
		w.file.fault(w.key, entry.value.Line, field, "must be text; quote it, or write it as a block after |.")
	}
}

// narrow finds the value that cannot be decoded, by trying each branch alone. The decoder's
// own errors have no list indexes, and name Go's types. try puts a value in this one's place.
func narrow(path string, content any, try func(any) error) (string, any, error) {
	switch content := content.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(content)) {
			within := func(inner any) error { return try(map[string]any{name: inner}) }
			if within(content[name]) != nil && try(map[string]any{}) == nil {
				return narrow(strings.TrimPrefix(path+"."+name, "."), content[name], within)
			}
		}
	case []any:
		for i, item := range content {
			within := func(inner any) error { return try([]any{inner}) }
			if within(item) != nil && try([]any{}) == nil {
				return narrow(fmt.Sprintf("%s[%d]", path, i), item, within)
			}
		}
	}
	return path, content, try(content)
}

func describeMismatch(content any, err error, secret bool) string {
	if _, is := errors.AsType[base64.CorruptInputError](err); is {
		return "is not base64; encode it, or put it under stringData"
	}
	subject := "the value"
	switch content := content.(type) {
	case map[string]any:
		subject = "a map"
	case []any:
		subject = "a list"
	default:
		if !secret {
			subject = value.Quote(fmt.Sprint(content))
		}
	}
	mismatch, is := errors.AsType[*json.UnmarshalTypeError](err)
	if !is {
		return fmt.Sprintf("%s cannot be read: %v", subject, err)
	}
	return fmt.Sprintf("%s is written where %s is expected", subject, cmp.Or(map[reflect.Kind]string{
		reflect.Int: "a whole number with no quotes", reflect.Int32: "a whole number with no quotes", reflect.Int64: "a whole number with no quotes", reflect.Bool: "true or false",
		reflect.Slice: "a list", reflect.String: "text in quotes",
	}[mismatch.Type.Kind()], "a map"))
}

// lineOf returns the line of a field, or of the nearest thing around it.
func lineOf(origin *store.Origin, field string) int {
	if name, isData := strings.CutPrefix(field, "data."); isData && origin.LineOf(name) > 0 {
		return origin.LineOf(name)
	}
	for ; field != ""; field = field[:max(0, strings.LastIndexAny(field, ".["))] {
		if line := origin.LineOf(field); line > 0 {
			return line
		}
	}
	return origin.Line
}
