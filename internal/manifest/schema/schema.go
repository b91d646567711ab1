// Package schema holds an object of Gateway API to the schema of its CRD, as an API server does.
//
// It joins the two libraries that an API server uses, kube-openapi and cel-go. The server's own glue between
// them, in k8s.io/apiextensions-apiserver, would add 5 MiB to the resident memory of every controller.
// Nothing is parsed or compiled until an object needs it.
package schema

import (
	"cmp"
	_ "embed" // for the schemas
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

//go:generate go run ../../../hack/schemas .

//go:embed schemas.jsonl
var published string

// Fault is a reason for which an API server would refuse an object.
type Fault struct {
	// Field is a path such as spec.rules[0].matches.
	Field, Message string
}

// Schema is that of one version of one kind. It is safe for concurrent use.
type Schema struct {
	openAPI spec.Schema
	root    node
}

// node is what Kubernetes adds to OpenAPI, for one value.
type node struct {
	Default    json.RawMessage
	Properties map[string]*node
	// Items is for the values of a list, and Values for those of a map.
	Items    *node
	Values   *node    `json:"additionalProperties"`
	ListType string   `json:"x-kubernetes-list-type"`
	ListKeys []string `json:"x-kubernetes-list-map-keys"`
	Rules    []*rule  `json:"x-kubernetes-validations"`
}

var schemas = sync.OnceValue(func() map[[2]string]func() *Schema {
	all := map[[2]string]func() *Schema{}
	for line := range strings.Lines(published) {
		var kind, version string
		head, text, _ := strings.Cut(strings.TrimSuffix(line, "}\n"), `,"schema":`)
		_, err := fmt.Sscanf(head, `{"kind":%q,"version":%q`, &kind, &version)
		must(err)
		all[[2]string{kind, version}] = sync.OnceValue(func() *Schema {
			s := &Schema{}
			must(json.Unmarshal([]byte(text), &s.openAPI))
			must(json.Unmarshal([]byte(text), &s.root))
			return s
		})
	}
	return all
})

// must is for what only the embedded schemas decide. A test reads them all.
func must(err error) {
	if err != nil {
		panic(fmt.Errorf("the schemas of Gateway API: %w", err))
	}
}

// Of returns the schema of a kind in a version such as v1, or nil if the CRDs have none.
func Of(kind, version string) *Schema {
	if parse := schemas()[[2]string{kind, version}]; parse != nil {
		return parse()
	}
	return nil
}

// Apply gives an object the schema's defaults, and returns its faults. It does not look for unknown fields.
func (s *Schema) Apply(object map[string]any) (faults []Fault) {
	s.root.fill(object)
	for _, err := range validate.NewSchemaValidator(&s.openAPI, nil, "", strfmt.Default).Validate(object).Errors {
		faults = append(faults, faultOf(err))
	}
	// The rules rely on the required fields, and the bounds on lists and texts are what bounds their cost.
	if len(faults) == 0 {
		s.root.check("", object, func(field, message string) { faults = append(faults, Fault{field, message}) })
	}
	slices.SortFunc(faults, func(a, b Fault) int { return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message)) })
	return slices.Compact(faults)
}

// child returns the node of a field, or nil.
func (n *node) child(name string) *node { return cmp.Or(n.Properties[name], n.Values) }

// fill drops the fields that are null, and adds those that have a default.
func (n *node) fill(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			cmp.Or(n.Items, &node{}).fill(item)
		}
	case map[string]any:
		for name, property := range n.Properties {
			if value[name] == nil && property.Default != nil {
				var fallback any
				must(utiljson.Unmarshal(property.Default, &fallback))
				value[name] = fallback
			}
		}
		for name, inner := range value {
			if inner == nil {
				delete(value, name)
			} else if child := n.child(name); child != nil {
				child.fill(inner)
			}
		}
	}
}

// check applies the rules and the list types to a value and all within it.
func (n *node) check(path string, value any, fault func(field, message string)) {
	for _, rule := range n.Rules {
		if message := rule.check(value); message != "" {
			fault(path, message)
		}
	}
	switch value := value.(type) {
	case []any:
		n.checkRepeats(path, value, fault)
		for i, item := range value {
			n.Items.check(fmt.Sprintf("%s[%d]", path, i), item, fault)
		}
	case map[string]any:
		for name, inner := range value {
			if child := n.child(name); child != nil {
				child.check(strings.TrimPrefix(path+"."+name, "."), inner, fault)
			}
		}
	}
}

func (n *node) checkRepeats(path string, list []any, fault func(field, message string)) {
	if n.ListType != "set" && n.ListType != "map" {
		return
	}
	first := map[string]int{}
	for i, item := range list {
		identity := describe(item)
		if fields, isMap := item.(map[string]any); isMap && n.ListType == "map" {
			var keys []string
			for _, key := range n.ListKeys {
				keys = append(keys, "the "+key+" "+describe(fields[key]))
			}
			identity = strings.Join(keys, " and ")
		}
		if at, repeated := first[identity]; repeated {
			fault(fmt.Sprintf("%s[%d]", path, i), fmt.Sprintf("repeats %s of item %d; keep one.", identity, at))
		} else {
			first[identity] = i
		}
	}
}

func describe(value any) string {
	text, _ := json.Marshal(value) // it was read from JSON
	return string(text)
}
