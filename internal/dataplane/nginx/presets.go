package nginx

import (
	"fmt"

	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// preset is a map that every proxied request reads. Lua fills it in just before, at less cost than NGINX would work it out.
type preset struct {
	Name string `json:"name"`
	// Value and Otherwise are each a text or one $variable. Otherwise applies if there is a Test, and that $variable is empty.
	Value     string `json:"value"`
	Test      string `json:"test,omitempty"`
	Otherwise string `json:"otherwise,omitempty"`
}

// Preset returns a map that gives a variable this value, and declares it to Lua. The value is a text or one $variable.
func (d *Data) Preset(name, value string) string {
	d.declare(preset{Name: name, Value: value})
	return fmt.Sprintf(`map "" $%s { default %s; }`, name, nginxconf.Quote(value))
}

// PresetIf is Preset for a variable that has another value if the $variable test is empty.
func (d *Data) PresetIf(name, test, value, otherwise string) string {
	d.declare(preset{Name: name, Value: value, Test: test, Otherwise: otherwise})
	return fmt.Sprintf(`map %s $%s { "" %s; default %s; }`, test, name, nginxconf.Quote(otherwise), nginxconf.Quote(value))
}

// declare leaves the map to NGINX where a template or a snippet could define its variable again.
func (d *Data) declare(p preset) {
	if d.templateIsBuiltin && len(d.snippets.http) == 0 {
		d.presets = append(d.presets, p)
	}
}

// HasOnlyOwnPorts reports whether TLS alone tells which port a request came to. A template or
// a snippet may add one. The ports of Gateways do not count, as Lua sets the variables for them.
func (d *Data) HasOnlyOwnPorts() bool { return d.templateIsBuiltin && !d.HasSnippets() }
