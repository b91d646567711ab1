package nginx

import (
	"fmt"
	"strings"

	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// preset is a map that every proxied request reads. Lua fills it in just before, at less cost than NGINX would work it out.
type preset struct {
	Name string `json:"name"`
	// The value is the first of Variables that is not empty, or without any, Text.
	Text      string   `json:"text"`
	Variables []string `json:"variables,omitempty"`
}

// Preset returns a map that gives a variable this value, and declares it to Lua. The value is a text or one $variable.
func (d *Data) Preset(name, value string) string {
	if variable, isVariable := strings.CutPrefix(value, "$"); isVariable {
		d.declare(preset{Name: name, Variables: []string{variable}})
	} else {
		d.declare(preset{Name: name, Text: value})
	}
	return fmt.Sprintf(`map "" $%s { default %s; }`, name, nginxconf.Quote(value))
}

// PresetOr is Preset for one $variable, or another if the first is empty.
func (d *Data) PresetOr(name, first, second string) string {
	d.declare(preset{Name: name, Variables: []string{strings.TrimPrefix(first, "$"), strings.TrimPrefix(second, "$")}})
	return fmt.Sprintf(`map %s $%s { "" %s; default %[1]s; }`, first, name, second)
}

// declare leaves the map to NGINX where a template or a snippet could define its variable again.
func (d *Data) declare(p preset) {
	if d.templateIsBuiltin && len(d.snippets.http) == 0 {
		d.presets = append(d.presets, p)
	}
}

// HasOnlyOwnPorts reports whether TLS alone tells which port a request came to. A template or
// a snippet may add one; so would a further `listen` in the built-in template.
func (d *Data) HasOnlyOwnPorts() bool { return d.templateIsBuiltin && !d.HasSnippets() }
