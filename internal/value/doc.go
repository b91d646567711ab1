// Package value parses the small values that annotations, ConfigMap keys and
// snippets share. Each parser's error is worded to follow the quoted value, as in
// `"ten" is not a size`, and says how to write the value.
package value
