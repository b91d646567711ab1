// Package manifest reads Kubernetes objects from YAML and JSON as people keep them,
// and remembers the line of each field. It refuses what an API server would.
package manifest

import (
	"cmp"
	"crypto/sha256"
	"io"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/kube"
	"github.com/genkan-ingress/genkan/internal/manifest/schema"
	"github.com/genkan-ingress/genkan/internal/store"
)

// The limits of one file.
const (
	MaxSize  = 64 << 20
	MaxDepth = 64
	// MaxAliasGrowth is how many values YAML aliases may add to a document.
	MaxAliasGrowth = 100000
)

// File is the content of one file.
type File struct {
	Objects []store.Object
	// Labels holds those of the Ingresses among Objects, which the store does not keep.
	Labels map[store.Object]map[string]string
	// Faults are all errors. An object with a fault is not among Objects.
	Faults []diagnostic.Diagnostic
	// Workloads holds the Deployments and DaemonSets that can be read, among which a controller may be.
	Workloads []Workload

	// Checked is for the next Reread of the file.
	Checked Checked

	name, namespace string
	last            Checked
}

// Checked holds the sound objects of Gateway API in a file, by the digest of their text. Their schemas
// are most of the cost of reading them, which an edit to one of thousands should not pay again.
type Checked map[[sha256.Size]byte]Object

// Workload is a Deployment or a DaemonSet.
type Workload struct {
	*appsv1.Deployment
	Origin *store.Origin
}

// Read reads a file. Objects that name no namespace get this one. Other kinds are skipped.
func Read(name string, content io.Reader, namespace string) *File {
	return Reread(name, content, namespace, nil)
}

// Reread is Read for a file that has been read before, with the same namespace.
func Reread(name string, content io.Reader, namespace string, last Checked) *File {
	f := &File{name: name, namespace: namespace, last: last, Checked: Checked{}, Labels: map[store.Object]map[string]string{}}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	switch {
	case err != nil:
		f.fault(store.Key{}, 0, "", "cannot be read: %v.", err)
	case len(text) > MaxSize:
		f.fault(store.Key{}, 0, "", "is larger than %d MiB; split it.", MaxSize>>20)
	default:
		f.readDocuments(text)
	}
	return f
}

func (f *File) fault(object store.Key, line int, field, format string, args ...any) {
	text := diagnostic.Textf(format, args...)
	f.Faults = append(f.Faults, diagnostic.Diagnostic{
		Object: object, Field: field, Severity: diagnostic.Error, Reason: diagnostic.BadValue,
		Message: text.Message, Cause: text.Cause, File: f.name, Line: line,
	})
}

// readNode reads a document or an item of a list. The items of a list such as IngressList may lack their own type.
func (f *File) readNode(node *yaml.Node, list *metav1.TypeMeta) {
	switch {
	case node.Tag == nullTag:
		return
	case node.Kind == yaml.SequenceNode && list == nil:
		for _, item := range node.Content {
			f.readNode(item, &metav1.TypeMeta{})
		}
		return
	case node.Kind == yaml.AliasNode:
		node = node.Alias
	}
	if node.Kind != yaml.MappingNode {
		if list == nil {
			f.fault(store.Key{}, node.Line, "", "is not a Kubernetes object; it should start with apiVersion and kind.")
		}
		return
	}
	meta := *cmp.Or(list, &metav1.TypeMeta{})
	meta.Kind, meta.APIVersion = cmp.Or(scalar(node, "kind"), meta.Kind), cmp.Or(scalar(node, "apiVersion"), meta.APIVersion)
	if itemKind, isList := strings.CutSuffix(meta.Kind, "List"); isList && child(node, "items") != nil && list == nil {
		for _, item := range child(node, "items").Content {
			f.readNode(item, &metav1.TypeMeta{Kind: itemKind, APIVersion: meta.APIVersion})
		}
		return
	}
	f.readObject(node, meta)
}

func (f *File) readObject(node *yaml.Node, meta metav1.TypeMeta) {
	key := store.Key{Kind: store.Kind(meta.Kind), Name: scalar(child(node, "metadata"), "name")}
	kind, known := kinds[key.Kind]
	if meta.APIVersion == "apps/v1" && (meta.Kind == "Deployment" || meta.Kind == "DaemonSet") {
		f.readWorkload(node, key)
		return
	} else if !known {
		f.skipUnlessMistaken(node, meta)
		return
	}
	if !kind.global {
		key.Namespace = cmp.Or(scalar(child(node, "metadata"), "namespace"), f.namespace)
	}
	group, _, _ := strings.Cut(meta.APIVersion, "/")
	crd := schemaOf(meta)
	if meta.APIVersion != kind.apiVersion && crd == nil {
		if group == "" || group == "extensions" || !strings.Contains(group, ".") || strings.HasPrefix(kind.apiVersion, group) {
			f.fault(key, node.Line, "apiVersion", "%q is not served by Kubernetes; write %s, and the fields of that version.", meta.APIVersion, kind.apiVersion)
		}
		return // else it is another project's kind of the same name
	}
	faults, tree := len(f.Faults), &walker{file: f, key: key}
	if tree.copy(node); len(f.Faults) > faults {
		return
	}
	digest := sha256.Sum256(append([]byte(meta.APIVersion+" "+meta.Kind), tree.yaml...))
	object := f.last[digest]
	if object == nil {
		if object = tree.build(node, crd); object == nil {
			return
		}
	}
	if crd != nil {
		f.Checked[digest] = object
	}
	converted := store.Convert(object)
	converted.Meta().Origin = tree.origin
	f.Objects = append(f.Objects, converted)
	if key.Kind == store.KindIngress {
		f.Labels[converted] = object.GetLabels()
	}
}

// build returns the object that has been copied as an API server would store it, or nil after a fault. crd may be nil.
func (w *walker) build(node *yaml.Node, crd *schema.Schema) Object {
	f, object := w.file, kinds[w.key.Kind].make()
	faults := len(f.Faults)
	text := w.toJSON(node)
	if len(f.Faults) == faults {
		w.decode(text, object)
	}
	if len(f.Faults) == faults && crd != nil {
		w.applySchema(crd, text, object)
	}
	object.SetNamespace(w.key.Namespace)
	if namespace, is := object.(*corev1.Namespace); is { // an API server adds this label, and selectors rely on it
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, corev1.LabelMetadataName, namespace.Name)
	}
	if len(f.Faults) == faults {
		validate(w.key.Kind, object, func(field, message string) { f.fault(w.key, lineOf(w.origin, field), field, "%s", message) })
	}
	if len(f.Faults) > faults {
		return nil
	}
	return object
}

// readWorkload reads a DaemonSet as a Deployment too, as their pods are written alike. Their faults are not ours to report.
func (f *File) readWorkload(node *yaml.Node, key store.Key) {
	workload, tree := &appsv1.Deployment{}, &walker{file: &File{name: f.name}, key: key}
	tree.copy(node)
	if _, err := unmarshal(tree.toJSON(node), workload); err == nil {
		workload.Namespace = cmp.Or(workload.Namespace, f.namespace)
		f.Workloads = append(f.Workloads, Workload{workload, tree.origin})
	}
}

// skipUnlessNearGatewayKind lets the kinds pass that other releases of Gateway API have had on trial, but not one of ours with a wrong letter.
func (f *File) skipUnlessNearGatewayKind(node *yaml.Node, meta metav1.TypeMeta) {
	distance := func(kind store.Kind) int {
		return levenshtein.ComputeDistance(strings.ToLower(meta.Kind), strings.ToLower(string(kind)))
	}
	nearest := slices.MinFunc(store.GatewayKinds, func(a, b store.Kind) int { return distance(a) - distance(b) })
	if distance(nearest) <= 1 {
		f.fault(store.Key{Kind: nearest}, node.Line, "kind", "%q is not a kind; write %s.", meta.Kind, nearest)
	} else if meta.APIVersion == gatewayVersion && meta.Kind != "" && !strings.HasSuffix(meta.Kind, "List") {
		f.fault(store.Key{Kind: nearest}, node.Line, "kind", "%q is not a kind of %s; write one such as HTTPRoute.", meta.Kind, gatewayVersion)
	}
}

// skipUnlessMistaken lets other kinds and other YAML pass, but not one of ours that is misspelt or cut short.
func (f *File) skipUnlessMistaken(node *yaml.Node, meta metav1.TypeMeta) {
	hasMetadata := child(node, "metadata") != nil
	if meta.Kind == "" && meta.APIVersion != "" && (hasMetadata || len(node.Content) <= 4 || child(node, "items") != nil) || meta.Kind == "" && hasMetadata && child(node, "spec") != nil {
		f.fault(store.Key{}, node.Line, "kind", "is missing.")
		return
	}
	if strings.HasPrefix(meta.APIVersion, gatewayv1.GroupName+"/") {
		f.skipUnlessNearGatewayKind(node, meta)
	}
	// Kubernetes adds kinds to the group of Ingress, so there it takes an Ingress's fields to tell.
	unheardOf := (meta.APIVersion == "v1" || meta.APIVersion == kinds[store.KindIngress].apiVersion && child(child(node, "spec"), "rules") != nil) &&
		hasMetadata && !kube.Knows(meta.GroupVersionKind())
	for kind := range kinds {
		if meta.Kind != "" && !kind.IsGatewayAPI() && (unheardOf || strings.EqualFold(string(kind), meta.Kind) || !hasMetadata && strings.HasPrefix(string(kind), meta.Kind)) {
			f.fault(store.Key{}, node.Line, "kind", "%q is not a kind; write it in full, with its capitals, as in Ingress.", meta.Kind)
			return
		}
	}
}
