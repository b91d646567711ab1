package status

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// The CRDs' limits.
const maxParents, maxAncestors, maxAddresses, maxConditionMessage = 32, 16, 16, 32768

// anyStatus has the fields of the statuses of all kinds of Gateway API.
type anyStatus struct {
	Conditions           []metav1.Condition               `json:"conditions,omitempty"`
	SupportedFeatures    json.RawMessage                  `json:"supportedFeatures,omitempty"`
	Addresses            []gatewayv1.GatewayStatusAddress `json:"addresses,omitempty"`
	Listeners            []gatewayv1.ListenerStatus       `json:"listeners,omitempty"`
	AttachedListenerSets *int32                           `json:"attachedListenerSets,omitempty"`
	// Entries stay text, so that other controllers' keep the fields that Genkan does not know.
	Parents   []json.RawMessage `json:"parents,omitzero"`
	Ancestors []json.RawMessage `json:"ancestors,omitzero"`
}

// entry is one of Parents or Ancestors.
type entry struct {
	ParentRef      *gatewayv1.ParentReference `json:"parentRef,omitempty"`
	AncestorRef    *gatewayv1.ParentReference `json:"ancestorRef,omitempty"`
	ControllerName string                     `json:"controllerName"`
	Conditions     []metav1.Condition         `json:"conditions"`
}

// recode converts by way of JSON. The API's types always encode.
func recode[To, From any](from From) (to To) {
	text, _ := json.Marshal(from)
	_ = json.Unmarshal(text, &to)
	return to
}

func asAnyStatus[T any](status T) anyStatus { return recode[anyStatus](status) }

// with returns a status with Genkan's part replaced. It changes neither.
func (s anyStatus) with(own anyStatus, controller string) anyStatus {
	merged := s.withEntries(own, controller)
	merged.Conditions = mergeConditions(s.Conditions, own.Conditions)
	merged.SupportedFeatures, merged.Addresses, merged.AttachedListenerSets = own.SupportedFeatures, own.Addresses, own.AttachedListenerSets
	merged.Listeners = slices.Clone(own.Listeners)
	for i, listener := range merged.Listeners {
		var old []metav1.Condition
		if at := slices.IndexFunc(s.Listeners, func(l gatewayv1.ListenerStatus) bool { return l.Name == listener.Name }); at >= 0 {
			old = s.Listeners[at].Conditions
		}
		merged.Listeners[i].Conditions = mergeConditions(old, listener.Conditions)
	}
	return merged
}

func (s anyStatus) withEntries(own anyStatus, controller string) anyStatus {
	s.Parents = mergeEntries(s.Parents, own.Parents, controller, maxParents)
	s.Ancestors = mergeEntries(s.Ancestors, own.Ancestors, controller, maxAncestors)
	return s
}

// changesFrom returns a merge patch. It is empty if nothing differs.
func (s anyStatus) changesFrom(old anyStatus) map[string]json.RawMessage {
	changes := recode[map[string]json.RawMessage](s)
	for field, was := range recode[map[string]json.RawMessage](old) {
		if now, kept := changes[field]; !kept {
			changes[field] = json.RawMessage("null")
		} else if bytes.Equal(now, was) {
			delete(changes, field)
		}
	}
	if changes["listeners"] != nil {
		changes["listeners"] = withSupportedKinds(changes["listeners"])
	}
	return changes
}

// withSupportedKinds spells out an empty list, which the Go type leaves out and older CRDs require.
func withSupportedKinds(text json.RawMessage) json.RawMessage {
	listeners := recode[[]map[string]json.RawMessage](text)
	for _, listener := range listeners {
		if listener["supportedKinds"] == nil {
			listener["supportedKinds"] = json.RawMessage("[]")
		}
	}
	return recode[json.RawMessage](listeners)
}

// mergeEntries replaces a controller's entries where they stand, and adds new ones while there is room.
func mergeEntries(old, own []json.RawMessage, controller string, limit int) []json.RawMessage {
	wanted, merged := recode[[]entry](own), old[:0:0]
	for _, text := range old {
		was := recode[entry](text)
		at := slices.IndexFunc(wanted, was.hasRefOf)
		switch {
		case was.ControllerName != controller:
			merged = append(merged, text)
		case at >= 0:
			if conditions := mergeConditions(was.Conditions, wanted[at].Conditions); !reflect.DeepEqual(conditions, was.Conditions) {
				was.Conditions = conditions
				text = recode[json.RawMessage](was)
			}
			merged, wanted = append(merged, text), slices.Delete(wanted, at, at+1)
		}
	}
	for _, added := range wanted[:max(0, min(len(wanted), limit-len(merged)))] {
		added.Conditions = mergeConditions(nil, added.Conditions)
		merged = append(merged, recode[json.RawMessage](added))
	}
	return merged
}

func (e entry) hasRefOf(other entry) bool {
	return reflect.DeepEqual(withDefaults(e.ParentRef), withDefaults(other.ParentRef)) && reflect.DeepEqual(withDefaults(e.AncestorRef), withDefaults(other.AncestorRef))
}

// withDefaults fills in what the API server would.
func withDefaults(ref *gatewayv1.ParentReference) (full gatewayv1.ParentReference) {
	if ref != nil {
		full = *ref
	}
	if full.Group == nil {
		full.Group = new(gatewayv1.Group(gatewayv1.GroupName))
	}
	if full.Kind == nil {
		full.Kind = new(gatewayv1.Kind("Gateway"))
	}
	return full
}

// ownConditions are the types that Genkan may raise, beside those under genkan.io. All others are someone else's.
var ownConditions = []string{
	"Accepted", "Programmed", "ResolvedRefs", "Conflicted", "PartiallyInvalid", "OverlappingTLSConfig", "InsecureFrontendValidationMode", "SupportedVersion",
}

// mergeConditions keeps the order, and the time of each condition whose status stays.
func mergeConditions(old, own []metav1.Condition) []metav1.Condition {
	merged := slices.DeleteFunc(slices.Clone(old), func(c metav1.Condition) bool {
		return meta.FindStatusCondition(own, c.Type) == nil && (slices.Contains(ownConditions, c.Type) || strings.HasPrefix(c.Type, "genkan.io/"))
	})
	for _, c := range own {
		c.Message = strings.ToValidUTF8(c.Message[:min(len(c.Message), maxConditionMessage)], "")
		meta.SetStatusCondition(&merged, c)
	}
	return merged
}
