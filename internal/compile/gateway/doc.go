// Package gateway is the front end for Gateway API. It attaches routes to the listeners of
// Gateways, makes hosts of them, and works out every object's status.
package gateway
