// Package compile is the engine that turns Kubernetes objects into the model, and into a result
// for each object. It does no I/O and reads no clock, so serving, admission and `genkan check` all agree.
//
// Work is done in small units, such as one Ingress, one host or one backend. A unit reads through
// a View, which notes what it read, and is compiled again only when one of those things changes.
//
// A FrontEnd, such as package ingress, turns the objects of one API into hosts. The engine has what
// front ends share: the ConfigMap, backends, key pairs, room for profiles, and TCP and UDP services.
package compile
