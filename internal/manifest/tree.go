package manifest

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/genkan-ingress/genkan/internal/store"
)

const nullTag, mergeTag = "!!null", "!!merge"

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
	if found := child(node, name); found != nil && found.Tag != nullTag {
		return found.Value
	}
	return ""
}

// textMaps are the fields whose keys are the user's, and whose values must be text.
var textMaps = []string{"metadata.annotations", "metadata.labels", "data", "stringData"}

// walker notes the line of each field of one object, and holds it to the limits. The decoder
// takes only text, so the walker also copies the object out of its file, with its aliases
// written out: they may name an anchor in another item of a list, or in an earlier document.
type walker struct {
	file   *File
	key    store.Key
	lines  map[string]int
	origin *store.Origin
	// texts holds the scalar entries of the textMaps.
	texts []textEntry
	yaml  []byte
	// inAliases counts the aliases that the walk is within; grown and grownBytes, what it met there.
	inAliases, grown, grownBytes int
	stopped                      bool
}

type textEntry struct {
	path, name string
	value      *yaml.Node
}

func (w *walker) stop(node *yaml.Node, format string, args ...any) {
	if !w.stopped {
		w.file.fault(w.key, node.Line, "", format, args...)
	}
	w.stopped = true
}

// openMap and openList end their line, which spares the decoder a long look ahead for a key.
const openMap, openList = "{\n ", "[\n "

func (w *walker) write(text string) { w.yaml = append(w.yaml, text...) }

func (w *walker) walk(node *yaml.Node, path string, depth int) {
	if w.inAliases > 0 {
		w.grown++
		w.grownBytes += len(node.Value) + len(path)
	}
	switch {
	case depth > MaxDepth:
		w.stop(node, "nests deeper than %d levels.", MaxDepth)
	case w.grown > MaxAliasGrowth:
		w.stop(node, "has YAML aliases that add more than %d values.", MaxAliasGrowth)
	case w.grownBytes > MaxSize:
		w.stop(node, "has YAML aliases that add more than %d MiB.", MaxSize>>20)
	case w.stopped:
	case node.Kind == yaml.AliasNode:
		w.inAliases++
		w.walk(node.Alias, path, depth+1)
		w.inAliases--
	case node.Kind == yaml.MappingNode:
		w.walkMap(node, path, depth)
	case node.Kind == yaml.SequenceNode:
		w.write(openList)
		for i, item := range node.Content {
			itemPath := path + "[" + strconv.Itoa(i) + "]"
			w.lines[itemPath] = item.Line
			w.walk(item, itemPath, depth+1)
			w.write(",")
		}
		w.write("]")
	case !isFinite(node):
		w.file.fault(w.key, node.Line, path, "is not a finite number, so Kubernetes refuses it; if it is text, quote it.")
		w.write("null")
	default:
		w.yaml = appendScalar(w.yaml, node)
	}
}

func (w *walker) walkMap(node *yaml.Node, path string, depth int) {
	w.write(openMap)
	// In the decoder a later key wins. Merges go first, as a map's own keys win over them wherever they stand.
	for i := 0; i+1 < len(node.Content); i += 2 {
		if node.Content[i].Tag == mergeTag {
			w.walkMerge(node.Content[i+1], path, depth)
		}
	}
	seen := map[string]bool{}
	for i := 0; i+1 < len(node.Content) && !w.stopped; i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		name, inner := key.Value, strings.TrimPrefix(path+"."+key.Value, ".")
		if key.Tag == mergeTag || inner == "metadata.managedFields" {
			continue
		}
		if seen[name] {
			w.file.fault(w.key, key.Line, name, "is written twice; keep one. Between two objects there must be a line with ---.")
		}
		seen[name] = true
		if slices.Contains(textMaps, path) {
			w.lines[name] = key.Line
			entry := textEntry{path, name, resolved(value)}
			if entry.value.Kind != yaml.ScalarNode || !isFinite(entry.value) {
				w.notText(entry)
				continue
			}
			w.texts = append(w.texts, entry)
		} else {
			w.lines[inner] = key.Line
		}
		// A key is quoted, so that a user named "no" or "007" keeps that name. After "?" it may be of any length.
		w.write("? " + strconv.Quote(name) + ": ")
		w.walk(value, inner, depth+1)
		w.write(",")
	}
	w.write("}")
}

func (w *walker) walkMerge(value *yaml.Node, path string, depth int) {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range slices.Backward(sources) {
		if resolved(source).Kind == yaml.MappingNode {
			w.write("<<: ")
			w.walk(source, path, depth+1)
			w.write(",")
		}
	}
}

// word matches what can stand without quotes anywhere. Only a word can be anything but text.
var word = regexp.MustCompile(`^[\w.+~-]+$`)

// appendScalar leaves a word unquoted if its author did, or tagged it as other than text. The decoder says what it is.
func appendScalar(to []byte, node *yaml.Node) []byte {
	unquoted := node.Style == 0 || slices.Contains([]string{"!!bool", "!!int", "!!float", nullTag}, node.Tag)
	switch {
	case node.Tag == nullTag && node.Value == "":
		return append(to, "null"...)
	case unquoted && word.MatchString(node.Value):
		return append(to, node.Value...)
	default:
		return strconv.AppendQuote(to, node.Value)
	}
}

// isFinite is false for .inf and .nan, for which the decoder's error has no line.
func isFinite(node *yaml.Node) bool {
	var number float64
	return node.Tag != "!!float" || node.Decode(&number) != nil || !math.IsInf(number, 0) && !math.IsNaN(number)
}
