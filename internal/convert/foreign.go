package convert

import (
	"maps"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// What other programs have written on an Ingress, or read from it.

// externalDNS lists annotations of ExternalDNS under both of its prefixes.
func externalDNS(name string) family {
	return family{"external-dns.alpha.kubernetes.io/" + name, "external-dns.kubernetes.io/" + name}
}

var (
	// ownership would have a tool adopt the new objects, or prune them.
	ownership = family{
		"meta.helm.sh/*", "helm.sh/*", "argocd.argoproj.io/*", "kustomize.toolkit.fluxcd.io/*", "helm.toolkit.fluxcd.io/*", "kapp.k14s.io/*",
		"config.k8s.io/*", "applyset.kubernetes.io/*", "kubectl.kubernetes.io/*", "objectset.rio.cattle.io/*", "field.cattle.io/*",
	}
	// ownerLabels holds the label by which Argo CD may track its objects too.
	ownerLabels = slices.Concat(ownership, family{"app.kubernetes.io/managed-by", "app.kubernetes.io/instance", "heritage", "chart"})
	// meaningless is what other programs read only from an Ingress, and ofControllers what this one has ignored there too.
	meaningless   = append(externalDNS("ingress-hostname-source"), "acme.cert-manager.io/*")
	ofControllers = family{"kubernetes.io/ingress.*", "ingress.kubernetes.io/*", "nginx.ingress.kubernetes.io/*"}
	// issuing and dnsTarget are read from a Gateway, and not from its routes.
	issuing      = family{"cert-manager.io/*", "kubernetes.io/tls-acme"}
	dnsTarget    = externalDNS("target")
	notForRoutes = slices.Concat(ownership, meaningless, ofControllers, issuing, dnsTarget)
)

func (f family) of(a map[string]string) annotations {
	found := annotations{}
	for key, text := range a {
		if f.has(key) {
			found[key] = text
		}
	}
	return found
}

// foreignAnnotations returns those of other programs that belong on a route.
func (c *converter) foreignAnnotations(ing *store.Ingress) annotations {
	a := annotations{}
	for key, text := range ing.Annotations {
		if _, ours := c.shortName(key); !ours && !notForRoutes.has(key) {
			a[key] = text
		}
	}
	return a
}

func (c *converter) labelsOf(ing *store.Ingress) map[string]string {
	labels := maps.Clone(c.input.Labels(ing.Key))
	maps.DeleteFunc(labels, func(key, _ string) bool { return ownerLabels.has(key) })
	return labels
}

// gatewayAnnotations returns what other programs must find on the host's Gateway, where it holds for every listener.
func (h *host) gatewayAnnotations(namespace string) annotations {
	a := dnsTarget.of(h.owner.Annotations)
	if owner := h.outline.Winners["spec.tls"]; owner != nil && owner.Namespace == namespace && len(h.secrets) == 1 && h.passthrough == nil {
		if slices.ContainsFunc(owner.Spec.TLS, h.isIssuedFor) {
			maps.Copy(a, issuing.of(owner.Annotations))
		}
	}
	return a
}

func (h *host) isIssuedFor(entry networkingv1.IngressTLS) bool {
	return entry.SecretName == h.secrets[0].Name && slices.Contains(entry.Hosts, h.name)
}

// nameOtherPrograms says what cert-manager and ExternalDNS need, which do not follow by themselves.
func (d *draft) nameOtherPrograms() {
	for _, ing := range d.ingresses {
		if names := sortedKeys(issuing.of(ing.Annotations)); len(names) > 0 {
			d.nameIssuing(ing, names[0])
		}
		if names := sortedKeys(externalDNS("*").of(ing.Annotations)); len(names) > 0 {
			d.warn(ing, names[0], "ExternalDNS reads routes only with --source=gateway-httproute; add that first, or it removes the records with the Ingress.")
		}
		for key := range meaningless.of(ing.Annotations) {
			d.warn(ing, key, "has a meaning only on an Ingress. It is left out.")
		}
		for key := range externalDNS("hostname").of(ing.Annotations) {
			d.warn(ing, key, "gives records only to the names of the route's listeners; make those of other names in another way.")
		}
		if strings.TrimSpace(ing.Annotations[d.prefix+streamSnippet]) != "" {
			d.fail(ing, streamSnippet, "has no place on a route; use a TCPRoute or a UDPRoute, or the ConfigMap's stream-snippet. It is left out.")
		}
	}
}

func (d *draft) nameIssuing(ing *store.Ingress, field string) {
	for _, entry := range ing.Spec.TLS {
		secret := value.Ref{Namespace: ing.Namespace, Name: entry.SecretName}
		// cert-manager issues one certificate for the listeners of one Gateway that name a Secret.
		gateways := map[*gatewayDraft]bool{}
		for _, name := range entry.Hosts {
			h := d.byName[name]
			if h == nil || !slices.Contains(h.secrets, secret) || h.gateway.annotations[field] != ing.Annotations[field] {
				gateways = nil
				break
			}
			gateways[h.gateway] = true
		}
		if len(gateways) == 1 {
			d.warn(ing, field, "is now on the Gateway; switch on cert-manager's support for Gateway API, and give an HTTP-01 issuer a gatewayHTTPRoute solver, or Secret %s is not renewed.", secret)
		} else {
			d.warn(ing, field, "no Gateway has all the names of Secret %s in its namespace, and its Certificate goes with the Ingress; write a Certificate, or it is not renewed for them.", secret)
		}
	}
}
