// Package nginx runs NGINX: it renders and tests nginx.conf, starts and reloads the
// process, and talks to the Lua in it. The template and the Lua are embedded here.
package nginx

import "embed"

var (
	//go:embed templates/nginx.tmpl
	mainTemplate string
	//go:embed templates/http.tmpl
	httpTemplate string
	//go:embed templates/server.tmpl
	serverTemplate string
	//go:embed templates/stream.tmpl
	streamTemplate string
	//go:embed templates/probe.tmpl
	probeTemplate string
)

// BuiltinTemplate is nginx.tmpl followed by the parts that it calls, as one file that a user can edit.
var BuiltinTemplate = mainTemplate + "\n" + httpTemplate + "\n" + serverTemplate + "\n" + streamTemplate

//go:embed lua stream.js
var scripts embed.FS
