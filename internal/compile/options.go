package compile

import (
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// Options is what the compiler knows besides the objects.
type Options struct {
	settings.Scope
	HealthPath string
	// ReservedPorts cannot be TCP services.
	ReservedPorts []int
	// PublishService is the controller's own Service, which may lead to NGINX's HTTPPort.
	PublishService value.Ref
	HTTPPort       int
	// HTTPSPort is also the UDP port of HTTP/3.
	HTTPSPort int
	// Zone is the controller's own.
	Zone string
	// Folder says that the objects come from files, which are trusted and may lack an IngressClass.
	Folder bool
	// NoClasses says that IngressClasses cannot be read, so only their names count.
	NoClasses bool
	// Disk is what is known of the files that ModSecurity uses, or nil.
	Disk *waf.Disk
	// OwnTemplate says that nginx.conf comes from the administrator's template, which may have error pages of its own.
	OwnTemplate bool
	// GuessRegexes judges regexes in Go, for when there is no NGINX to ask.
	GuessRegexes bool
}

// DefaultBackend returns the backend of --default-backend-service, if there is one.
func (o *Options) DefaultBackend() (key store.Key, exists bool) {
	ref := o.DefaultBackendService
	if ref.Name == "" {
		return key, false
	}
	return BackendRef{Namespace: ref.Namespace, Service: ref.Name}.Key(), true
}

// AllowsLocal reports whether tenants' names may lead to loopback and link-local addresses.
func (o *Options) AllowsLocal(config *settings.Config) bool {
	return o.Folder || config.AllowLocalAddresses
}
