package annotation

import (
	"maps"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/value"
)

// foreignNames come from NGINX, from other controllers or from old releases, and are
// not spelt like the annotation that does their job.
var foreignNames = map[string]string{
	"client-max-body-size":  "proxy-body-size",
	"enable-websocket":      "proxy-read-timeout",
	"grpc-backend":          "backend-protocol",
	"proxy-set-header-host": "upstream-vhost",
	"proxy-write-timeout":   "proxy-send-timeout",
	"rate-limit":            "limit-rps",
	"rate-limit-window":     "limit-rpm",
	"secure-backends":       "backend-protocol",
	"websocket-services":    "proxy-read-timeout",
}

// suggest says what to write in place of an unknown name.
func suggest(name string) string {
	meant, isForeign := foreignNames[name]
	switch {
	case isForeign && strings.Contains(name, "websocket"):
		return "did you mean " + meant + "? WebSockets need no annotation, but end when they are idle for that long."
	case isForeign:
	case slices.ContainsFunc(settings.Keys(), func(key settings.Declaration) bool { return key.Name == name }):
		meant = "the key " + name + " of the controller's ConfigMap"
	default:
		meant = value.Nearest(name, slices.Sorted(maps.Keys(declared)))
	}
	return "did you mean " + meant + "?"
}
