package gateway

import (
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// unreadGuard returns a problem if an object has a field that Genkan cannot read, in a place where it may keep someone out.
func unreadGuard[R ~string](object *store.Versioned, reason R, effect string) *problem {
	if object.Unread == nil || !object.Unread.Guards {
		return nil
	}
	return newProblem(reason, object.Unread.Field,
		"is of another release of Gateway API, and may restrict who gets through; remove it, or upgrade Genkan and the CRDs to one release.%s", effect)
}

// unreadRule is unreadGuard for a route.
func unreadRule(route *store.Route, effect string) *problem {
	return unreadGuard(&route.Versioned, gatewayv1.RouteReasonUnsupportedValue, effect)
}

// aboutUnread warns of any other field that Genkan cannot read.
func aboutUnread(object *store.Versioned) []diagnostic.Diagnostic {
	if object.Unread == nil || object.Unread.Guards {
		return nil
	}
	return []diagnostic.Diagnostic{diagnostic.New(&object.Metadata, object.Unread.Field, diagnostic.Warning, diagnostic.Unsupported,
		"is of another release of Gateway API, and has no effect; remove it, or upgrade Genkan and the CRDs to one release.")}
}
