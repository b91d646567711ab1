// Package ingress is the compiler's front end for Ingresses: their classes, rules, paths and canaries,
// and how several of them merge into one host. The quirks of ingress-nginx's routing live here.
package ingress
