package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// readDocuments reads a series of JSON values, as jq writes them, or else of YAML documents. So does kubectl.
func (f *File) readDocuments(text []byte) {
	if nodes, isJSON := jsonNodes(text); isJSON {
		for _, node := range nodes {
			f.readNode(node, nil)
		}
		return
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			f.syntaxFault(text, err.Error())
			return
		}
		for _, node := range document.Content {
			f.readNode(node, nil)
		}
	}
}

// parserDepth is where the YAML parser gives up, and reports the nesting.
const parserDepth = 10000

// jsonNodes gives each JSON value its line. The YAML parser cannot, as it lacks some of JSON's escapes.
func jsonNodes(text []byte) (nodes []*yaml.Node, isJSON bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	for line, offset := 1, int64(0); len(open) <= parserDepth; offset = decoder.InputOffset() {
		token, err := decoder.Token()
		if err != nil {
			return open[0].Content, errors.Is(err, io.EOF) && len(open) == 1
		}
		passed := text[offset:decoder.InputOffset()]
		line += max(bytes.Count(passed, []byte("\n")), bytes.Count(passed, []byte("\r")))
		node, parent := &yaml.Node{Kind: yaml.ScalarNode, Line: line, Value: fmt.Sprint(token)}, open[len(open)-1]
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind, node.Value, open = yaml.MappingNode, "", append(open, node)
		case json.Delim('['):
			node.Kind, node.Value, open = yaml.SequenceNode, "", append(open, node)
		case nil:
			node.Tag, node.Value = nullTag, "null"
		}
		if _, isString := token.(string); isString {
			node.Style = yaml.DoubleQuotedStyle
		}
		parent.Content = append(parent.Content, node)
	}
	return nil, false
}
