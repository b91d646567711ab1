package status

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/pkg/consts"

	"github.com/genkan-ingress/genkan/internal/store"
)

// recheckVersions is how often a class's status notices an upgrade of the CRDs.
const recheckVersions = 5 * time.Minute

// supportedVersion returns a class's condition of that name, or none if the CRDs cannot be read.
func (g *Gateways) supportedVersion(ctx context.Context, generation int64) []metav1.Condition {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	release := strings.TrimSuffix(consts.BundleVersion, path.Ext(consts.BundleVersion)) // v1.6 of v1.6.3
	c := metav1.Condition{
		Type: string(gatewayv1.GatewayClassConditionStatusSupportedVersion), Status: metav1.ConditionTrue, ObservedGeneration: generation,
		Reason: string(gatewayv1.GatewayClassReasonSupportedVersion), Message: "The CRDs are of " + release + ".",
	}
	crds := g.Metadata.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	for _, kind := range store.GatewayKinds {
		crd, err := crds.Get(ctx, kind.Resource()+"."+gatewayv1.GroupName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil
		}
		if version := crd.Annotations[consts.BundleVersionAnnotation]; !strings.HasPrefix(version, release+".") {
			c.Status, c.Reason = metav1.ConditionFalse, string(gatewayv1.GatewayClassReasonUnsupportedVersion)
			c.Message = fmt.Sprintf("The CRD of %s is of %s, and Genkan is made for %s. It serves the fields that it knows.", kind, cmp.Or(version, "no release"), release)
			break
		}
	}
	return []metav1.Condition{c}
}
