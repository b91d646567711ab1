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

	strictjson "sigs.k8s.io/json"

	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// unmarshal reads the values of JSON as an API server does.
func unmarshal(plain any, object apiObject) (unknownFields []error, err error) {
	text, err := json.Marshal(plain)
	if err != nil {
		return nil, err
	}
	return strictjson.UnmarshalStrict(text, object, strictjson.DisallowUnknownFields)
}

var unknownField = regexp.MustCompile(`^unknown field "(.*)"$`)

func (f *File) decode(plain any, object apiObject, key store.Key, origin *store.Origin) {
	unknown, err := unmarshal(plain, object)
	if err != nil {
		path, content, err := narrow("", plain, func(whole any) error {
			_, err := unmarshal(whole, kinds[key.Kind].make())
			return err
		})
		f.fault(key, lineOf(origin, path), path, "%s.", describeMismatch(content, cmp.Or(err, errors.ErrUnsupported), key.Kind == store.KindSecret))
	}
	// A misspelt field of an Ingress could drop a protection. Other kinds gain fields with each Kubernetes.
	for _, err := range unknown {
		if m := unknownField.FindStringSubmatch(err.Error()); m != nil && key.Kind == store.KindIngress && !strings.HasPrefix(m[1], "status") {
			f.fault(key, lineOf(origin, m[1]), m[1], "is not a field of an Ingress; check its spelling and its indentation.")
		}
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
		reflect.Int32: "a whole number with no quotes", reflect.Int64: "a whole number with no quotes", reflect.Bool: "true or false",
		reflect.Slice: "a list", reflect.String: "text in quotes",
	}[mismatch.Type.Kind()], "a map"))
}

// lineOf returns the line of a field, or of the nearest thing around it.
func lineOf(origin *store.Origin, field string) int {
	if name, isData := strings.CutPrefix(field, "data."); isData && origin.Fields[name] > 0 {
		return origin.Fields[name]
	}
	for ; field != ""; field = field[:max(0, strings.LastIndexAny(field, ".["))] {
		if line := origin.Fields[field]; line > 0 {
			return line
		}
	}
	return origin.Line
}
