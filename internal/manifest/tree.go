package manifest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/genkan-ingress/genkan/internal/store"
)

func child(node *yaml.Node, name string) *yaml.Node {
	for i := 0; node != nil && node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == name {
			return resolved(node.Content[i+1])
		}
	}
	return nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func scalar(node *yaml.Node, name string) string {
	if found := child(node, name); found != nil && found.Tag != "!!null" {
		return found.Value
	}
	return ""
}

// converter turns an object's YAML into the values of JSON, and notes each field's line.
type converter struct {
	file  *File
	key   store.Key
	lines map[string]int
	// inAliases counts the aliases that the walk is within, and grown the values met there.
	inAliases, grown int
	stopped          bool
}

// textMaps are the fields whose keys are the user's, and whose values must be text.
var textMaps = []string{"metadata.annotations", "metadata.labels", "data", "stringData"}

// kubectl reads YAML 1.1, in which these are booleans too.
var oldBoolean = regexp.MustCompile(`^(?:[yYnN]|[yY]es|YES|[nN]o|NO|[oO]n|ON|[oO]ff|OFF)$`)

func (c *converter) stop(node *yaml.Node, format string, args ...any) {
	if !c.stopped {
		c.file.fault(c.key, node.Line, "", format, args...)
	}
	c.stopped = true
}

func (c *converter) convert(node *yaml.Node, path string, depth int) any {
	if c.inAliases > 0 {
		c.grown++
	}
	switch {
	case depth > MaxDepth:
		c.stop(node, "nests deeper than %d levels.", MaxDepth)
	case c.grown > MaxAliasGrowth:
		c.stop(node, "has YAML aliases that add more than %d values.", MaxAliasGrowth)
	case c.stopped:
	case node.Kind == yaml.AliasNode:
		c.inAliases++
		defer func() { c.inAliases-- }()
		return c.convert(node.Alias, path, depth+1)
	case node.Kind == yaml.MappingNode:
		return c.convertMap(node, path, depth)
	case node.Kind == yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			itemPath := fmt.Sprintf("%s[%d]", path, i)
			c.lines[itemPath] = item.Line
			items[i] = c.convert(item, itemPath, depth+1)
		}
		return items
	case node.Style == 0 && oldBoolean.MatchString(node.Value):
		return slices.Contains([]string{"y", "yes", "on"}, strings.ToLower(node.Value))
	case node.Tag == "!!bool" || node.Tag == "!!int" || node.Tag == "!!float" || node.Tag == "!!null":
		var value any
		if node.Decode(&value) == nil {
			return value
		}
		fallthrough
	default:
		return node.Value
	}
	return nil
}

func (c *converter) convertMap(node *yaml.Node, path string, depth int) map[string]any {
	fields, merged := map[string]any{}, map[string]any{}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		name, inner := key.Value, strings.TrimPrefix(path+"."+key.Value, ".")
		if _, repeated := fields[name]; repeated {
			c.file.fault(c.key, key.Line, name, "is written twice; keep one. Between two objects there must be a line with ---.")
		}
		switch {
		case key.Tag == "!!merge":
			c.merge(merged, value, path, depth)
		case inner == "metadata.managedFields":
		case slices.Contains(textMaps, path):
			c.lines[name] = key.Line
			fields[name] = c.convertText(name, resolved(value))
		default:
			c.lines[inner] = key.Line
			fields[name] = c.convert(value, inner, depth+1)
		}
	}
	maps.Copy(merged, fields)
	return merged
}

func (c *converter) merge(into map[string]any, value *yaml.Node, path string, depth int) {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range slices.Backward(sources) {
		if fields, isMap := c.convert(source, path, depth+1).(map[string]any); isMap {
			maps.Copy(into, fields)
		}
	}
}

func (c *converter) convertText(name string, node *yaml.Node) string {
	field := name[strings.LastIndexByte(name, '/')+1:]
	switch {
	case node.Tag == "!!null":
		return ""
	case node.Kind != yaml.ScalarNode:
		c.file.fault(c.key, node.Line, field, "must be text; quote it, or write it as a block after |.")
	case node.Tag == "!!bool" || node.Tag == "!!int" || node.Tag == "!!float" || node.Style == 0 && oldBoolean.MatchString(node.Value):
		shown := node.Value
		if c.key.Kind == store.KindSecret {
			shown = "the value"
		}
		c.file.fault(c.key, node.Line, field, "%s is not text in YAML, so Kubernetes refuses it; quote it, as in %q.", shown, shown)
	}
	return node.Value
}
