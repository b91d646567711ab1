package source

import (
	"encoding/json"
	"errors"
	"log/slog"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/genkan-ingress/genkan/internal/store"
)

// Observed is what a status update needs to know of an object of Gateway API.
type Observed struct {
	// Version is that of the API, such as v1.
	Version, ResourceVersion string
	UID                      types.UID
	Generation               int64
	Status                   json.RawMessage
}

// gatewayItem is an object of Gateway API in any version. Its spec is decoded later, so that no spec can fail a list or a watch.
type gatewayItem struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              json.RawMessage `json:"spec"`
	Status            json.RawMessage `json:"status"`
}

// DeepCopyObject implements runtime.Object. An item never changes, so copies may share its parts.
func (i *gatewayItem) DeepCopyObject() runtime.Object { return new(*i) }

type gatewayList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []gatewayItem `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (l *gatewayList) DeepCopyObject() runtime.Object { return new(*l) }

// openGatewayKind returns the list and the watch of one version of a kind.
func (c *Cluster) openGatewayKind(target watchTarget, version string) (*cache.ListWatch, error) {
	group, scheme := schema.GroupVersion{Group: gatewayv1.GroupName, Version: version}, runtime.NewScheme()
	scheme.AddKnownTypeWithName(group.WithKind(string(target.kind)), &gatewayItem{})
	scheme.AddKnownTypeWithName(group.WithKind(string(target.kind)+"List"), &gatewayList{})
	metav1.AddToGroupVersion(scheme, group)
	config := rest.CopyConfig(c.config)
	config.APIPath, config.GroupVersion, config.ContentType = "/apis", &group, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.WarningHandlerWithContext = rest.NoWarnings{} // every new watch of an old version would bring one
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return cache.NewListWatchFromClient(client, target.kind.Resource(), target.namespace, fields.Everything()), nil
}

var gatewayTypes = func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	_ = gatewayv1.Install(scheme) // it only adds types
	return scheme
}()

func (i *gatewayItem) trim(kind store.Kind, version string) *trimmed {
	return &trimmed{object: i.convert(kind), observed: &Observed{version, i.ResourceVersion, i.UID, i.Generation, i.Status}}
}

// convert reads every version as v1, which has kept the fields of the older ones but for those that count as unread.
func (i *gatewayItem) convert(kind store.Kind) store.Object {
	typed, _ := gatewayTypes.New(schema.GroupVersion(gatewayv1.GroupVersion).WithKind(string(kind))) // it has all GatewayKinds
	*typed.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta) = i.ObjectMeta
	var unread *store.Unread
	if i.Spec != nil {
		unread = decodeSpec(i.Spec, typed)
	}
	if policy, ok := typed.(*gatewayv1.BackendTLSPolicy); ok && policy.Spec.TargetRefs == nil {
		var first struct { // v1alpha2 had one target, which must not go without TLS
			TargetRef gatewayv1.LocalPolicyTargetReferenceWithSectionName
		}
		if json.Unmarshal(i.Spec, &first) == nil && first.TargetRef.Name != "" {
			policy.Spec.TargetRefs = append(policy.Spec.TargetRefs, first.TargetRef)
		}
	}
	object := store.Convert(typed)
	switch o := object.(type) {
	case *store.ReferenceGrant:
		if unread != nil { // any further field could only narrow it
			o.Spec = gatewayv1.ReferenceGrantSpec{}
			slog.Warn("a ReferenceGrant grants nothing, as Genkan cannot read one of its fields; remove the field, or upgrade Genkan", "grant", o.Path(), "field", unread.Field)
		}
	case interface{ SetUnread(*store.Unread) }:
		o.SetUnread(unread)
	}
	return object
}

// guardingField matches the places in a spec where a field decides who gets through, or what is verified.
var guardingField = regexp.MustCompile(`\.(matches|filters|tls|backendTLS|validation|allowedRoutes|allowedListeners)\b`)

// decodeSpec fills in all that it can, and returns the most serious of what it could not.
func decodeSpec(spec json.RawMessage, into runtime.Object) (unread *store.Unread) {
	text := append(append([]byte(`{"spec":`), spec...), '}')
	unknown, err := strictjson.UnmarshalStrict(text, into, strictjson.DisallowUnknownFields)
	if err != nil {
		unread = &store.Unread{Field: "spec", Guards: true}
		if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			unread.Field = wrongType.Field
		}
		return unread
	}
	for _, err := range unknown {
		if field, ok := errors.AsType[strictjson.FieldError](err); ok {
			if guards := guardingField.MatchString(field.FieldPath()); unread == nil || guards && !unread.Guards {
				unread = &store.Unread{Field: field.FieldPath(), Guards: guards}
			}
		}
	}
	return unread
}
