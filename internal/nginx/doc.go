// Package nginx runs NGINX: it renders and tests nginx.conf, starts and reloads the
// process, and talks to the Lua in it. The template and the Lua are embedded here.
package nginx

import "embed"

// BuiltinTemplate is the text of nginx.tmpl.
//
//go:embed nginx.tmpl
var BuiltinTemplate string

//go:embed lua stream.js
var scripts embed.FS
