// Package value parses the small values that annotations, ConfigMap keys and
// snippets share. Each parser's error completes a sentence that begins with the
// quoted value, and says how to write it.
package value
