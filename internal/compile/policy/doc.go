// Package policy turns the annotations of an object into a policy and a profile, for any front end.
//
// Each feature has a file, which declares its annotations, registers the function
// that reads them, and fills in its part of the policy.
package policy
