package convert

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/store"
)

type document struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name        string            `json:"name"`
		Namespace   string            `json:"namespace"`
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations annotations       `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec any `json:"spec"`
}

// marshal goes by way of JSON and YAML's nodes, which keeps the fields in the order of their types.
func marshal(objects []*object) ([]byte, error) {
	var out bytes.Buffer
	for _, o := range objects {
		out.WriteString("---\n")
		if o.comment != "" {
			out.WriteString("# " + o.comment + "\n")
		}
		if err := o.write(&out); err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", o.Key, err)
		}
	}
	return out.Bytes(), nil
}

func (o *object) write(out *bytes.Buffer) error {
	doc := document{APIVersion: gatewayv1.GroupVersion.String(), Kind: string(o.Kind), Spec: o.spec}
	if o.Kind == store.KindReferenceGrant { // which has v1 only in the newest CRDs
		doc.APIVersion = gatewayv1.GroupName + "/v1beta1"
	}
	doc.Metadata.Name, doc.Metadata.Namespace, doc.Metadata.Labels, doc.Metadata.Annotations = o.Name, o.Namespace, o.labels, o.annotations
	text, err := json.Marshal(doc)
	if err != nil {
		return err
	}
	var node yaml.Node
	if err := yaml.Unmarshal(controls.ReplaceAllFunc(text, escapeRune), &node); err != nil {
		return err
	}
	restyle(&node)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	if err := encoder.Encode(&node); err != nil {
		return err
	}
	return encoder.Close()
}

// controls are what JSON leaves as it is, and YAML refuses or takes for a line break.
var controls = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

func escapeRune(found []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(found)[0]) }

// ambiguous is what kubectl, which reads YAML 1.1, would not take for text.
var ambiguous = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|=|<<|[-+]?[\d_]+(:[\d._]+)+)$`)

func restyle(node *yaml.Node) {
	switch text := node.Value; {
	case node.Kind == yaml.ScalarNode && node.Tag == "!!str" && (ambiguous.MatchString(text) || strings.TrimLeft(text, " \t\r\n") != text):
		node.Style = yaml.DoubleQuotedStyle
	default:
		node.Style = 0
	}
	for _, child := range node.Content {
		restyle(child)
	}
}
