package source

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/store"
)

// knownVersions lists the versions of Gateway API that Genkan can read, the best first.
var knownVersions = []string{"v1", "v1beta1", "v1alpha3", "v1alpha2"}

// servedVersions holds the best version of each kind that has a CRD. It is an unknown one only if there is no other.
type servedVersions map[store.Kind]string

// discover asks only about Gateway API's group, so that no other group's trouble matters.
func (c *Cluster) discover(ctx context.Context) (servedVersions, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	get := func(version string, into runtime.Object) error {
		text, err := c.client.Core.Get().AbsPath("/apis", gatewayv1.GroupName, version).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
		if err != nil {
			return err
		}
		return json.Unmarshal(text, into)
	}
	served, group := servedVersions{}, metav1.APIGroup{}
	if err := get("", &group); apierrors.IsNotFound(err) {
		return served, nil
	} else if err != nil {
		return nil, err
	}
	rank := func(v metav1.GroupVersionForDiscovery) int {
		if at := slices.Index(knownVersions, v.Version); at >= 0 {
			return at
		}
		return len(knownVersions)
	}
	slices.SortStableFunc(group.Versions, func(a, b metav1.GroupVersionForDiscovery) int { return rank(a) - rank(b) })
	for _, version := range group.Versions {
		if len(served) == len(store.GatewayKinds) {
			break
		}
		var list metav1.APIResourceList
		if err := get(version.Version, &list); err != nil {
			return nil, err
		}
		for _, resource := range list.APIResources {
			if kind := store.Kind(resource.Kind); kind.IsGatewayAPI() && served[kind] == "" && !strings.Contains(resource.Name, "/") {
				served[kind] = version.Version
			}
		}
	}
	return served, nil
}

// missing names the kinds that have no CRD.
func (s servedVersions) missing() string {
	var names []string
	for _, kind := range store.GatewayKinds {
		if s[kind] == "" {
			names = append(names, string(kind))
		}
	}
	return strings.Join(names, ", ")
}
