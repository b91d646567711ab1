package nginx

import (
	"io/fs"
	"path"
	"strings"
)

// Where an offline nginx.conf has Genkan's own files and NGINX's modules. Neither has to exist.
const (
	OfflineDir     = "/run/genkan"
	OfflineModules = "/usr/lib/nginx/modules"
)

// imageVersion is that of the NGINX in Genkan's image.
var imageVersion = [3]int{1, 26, 3}

// Offline returns an NGINX that can only RenderOffline. It needs no binary and touches no file.
func Offline(options Options) *NGINX {
	in := func(name string) string { return path.Join(OfflineDir, name) }
	paths := Paths{
		Dir: OfflineDir, Conf: ConfFile(OfflineDir), PID: in("nginx.pid"), Control: ControlSocket(OfflineDir), Lua: in("lua"),
		StreamScript: in("stream.js"), Certificate: in("default.pem"), Work: in("work"), Agent: in("agent.sock"), Relay: in("relay.sock"),
		Terminate: in("tls.sock"), TerminateStream: in("stream-tls.sock"), Passthrough: in("passthrough.sock"), Targets: in("targets"),
		DocumentRoot: in("html"), MIMETypes: "/etc/nginx/mime.types",
	}
	return &NGINX{Install: &Install{Version: imageVersion}, options: options, machine: inspectMachine(), folder: &folder{Paths: paths}}
}

// RenderOffline returns the nginx.conf that the image would have for a plan, and by their paths the files that Genkan would write for it.
func (n *NGINX) RenderOffline(plan *Plan) (text string, files map[string]string, err error) {
	data := n.data(plan, nil)
	module := func(name string) (string, error) { return path.Join(OfflineModules, modules[name].file), nil }
	rest, err := plan.Template.execute("", data, module)
	if err != nil {
		return "", nil, renderRefusal(err)
	}
	var plain strings.Builder
	for rest != "" { // a regex would take longer than the template
		text, rest, _ = strings.Cut(rest, lineMark)
		plain.WriteString(text)
		_, rest, _ = strings.Cut(rest, lineMark)
	}
	return plain.String(), data.files, nil
}

// HasLuaModule reports whether Genkan brings the module that `require` knows by this name.
func HasLuaModule(name string) bool {
	file := path.Join("lua", strings.ReplaceAll(name, ".", "/"))
	_, notFile := fs.Stat(scripts, file+".lua")
	_, notFolder := fs.Stat(scripts, file+"/init.lua")
	return notFile == nil || notFolder == nil
}

// RefusalIn returns the fault that the output of `nginx -t` names.
func RefusalIn(output string) *Refusal { return (&Conf{}).refusal(output) }
