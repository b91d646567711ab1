package nginx

import (
	"fmt"
	"strings"

	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// preset is a map with nothing but a default, which is a text or one other variable. Lua
// fills it in just before a request is proxied, at less cost than NGINX would work it out.
type preset struct {
	Name     string `json:"name"`
	Text     string `json:"text"`
	Variable string `json:"variable,omitempty"`
}

// Preset returns a map that gives a variable a default, and declares it to Lua. The value is a text or one $variable
// that does not change once the request is proxied. Where a template or a snippet could define the variable
// again, the map is left to NGINX.
func (d *Data) Preset(name, value string) string {
	if d.templateIsBuiltin && len(d.snippets.http) == 0 {
		p := preset{Name: name, Text: value}
		if variable, isVariable := strings.CutPrefix(value, "$"); isVariable {
			p = preset{Name: name, Variable: variable}
		}
		d.presets = append(d.presets, p)
	}
	return fmt.Sprintf(`map "" $%s { default %s; }`, name, nginxconf.Quote(value))
}

// HasOnlyOwnPorts reports whether TLS alone tells which port a request came to. A template or
// a snippet may add one; so would a further `listen` in the built-in template.
func (d *Data) HasOnlyOwnPorts() bool { return d.templateIsBuiltin && !d.HasSnippets() }
