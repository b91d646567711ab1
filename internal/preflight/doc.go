// Package preflight validates raw NGINX configuration for `genkan check`, away from the pod that will run it.
//
// A Conf is a rendered nginx.conf, with the names that it declares. Inspect finds, without running NGINX,
// the names that a snippet uses and the Conf lacks. A Tester then runs `nginx -t` on a harmless copy of the Conf.
package preflight
