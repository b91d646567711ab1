package preflight

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// Pod is what is known of the controller's pod and its cluster.
type Pod struct {
	// Mounts holds the paths of its volumes, each with whether it can be written to.
	Mounts map[string]bool
	// Resolves reports whether a host's name is known to resolve there.
	Resolves func(host string) bool
}

// MountOf returns the volume that holds a file, or "".
func (p Pod) MountOf(file string) (mount string) {
	for dir := range p.Mounts {
		if strings.HasPrefix(path.Clean(file)+"/", path.Clean(dir)+"/") && len(dir) > len(mount) {
			mount = dir
		}
	}
	return mount
}

// name is something that nginx.conf declares. The http and stream blocks share none.
type name struct {
	kind     kind
	text     string
	inStream bool
}

// World is an nginx.conf, with all that it declares.
type World struct {
	pod  Pod
	conf []nginxconf.Directive
	// files holds those that Genkan writes for it, by their paths.
	files    map[string]string
	declared map[name]bool
	// includes says that it reads a file that cannot be seen from here, which may declare more. loads says the same of a module.
	includes, loads bool
}

// NewWorld reads a rendered nginx.conf.
func NewWorld(text string, files map[string]string, pod Pod) (*World, error) {
	conf, err := nginxconf.Parse(text)
	if err != nil {
		return nil, &nginx.Refusal{Reason: "nginx.conf " + err.Error()}
	}
	w := &World{pod: pod, conf: conf, files: files, declared: map[name]bool{{kind: aModule, text: builtIn}: true}}
	w.Declare(conf, Main)
	return w, nil
}

func (w *World) has(k kind, text string, place Place) bool {
	return w.declared[name{k, text, place.inStream()}]
}

var zoneArgument = regexp.MustCompile(`^(?:keys_)?zone=([^:]+)`)

// Declare adds what these directives declare, for a snippet that nginx.conf does not hold as text.
func (w *World) Declare(list []nginxconf.Directive, place Place) {
	walk(list, place, func(d nginxconf.Directive, place Place) {
		add := func(k kind, text string) { w.declared[name{k, text, place.inStream()}] = true }
		if words := d.Name + " " + strings.Join(d.Args, " "); strings.Contains(words, "(?") {
			for _, variable := range nginxconf.NamedCaptures(words) {
				add(aVariable, variable)
			}
		}
		if len(d.Args) == 0 || place == data && d.Name != "include" {
			return
		}
		if variable := d.Declares(); variable != "" {
			add(aVariable, variable)
		}
		switch first := d.Args[0]; d.Name {
		case "include":
			w.includes = w.includes || !slices.Contains(packagedFiles, first)
		case "load_module":
			add(aModule, path.Base(first))
			w.loads = w.loads || !isOwnModule(path.Base(first))
		case "js_set", "js_var":
			if variable, found := strings.CutPrefix(first, "$"); found {
				add(aVariable, strings.ToLower(variable))
			}
		case "geoip2":
			for _, line := range d.Block {
				add(aVariable, strings.ToLower(strings.TrimPrefix(line.Name, "$")))
			}
		case "upstream":
			add(anUpstream, strings.ToLower(first))
		case "location":
			add(aNamedLocation, d.Args[len(d.Args)-1])
		case "lua_shared_dict":
			add(aDict, first)
		case "log_format":
			add(aLogFormat, first)
		case "limit_req_zone", "limit_conn_zone":
			add(aLimitZone, zoneOf(d))
		case "proxy_cache_path", "fastcgi_cache_path", "uwsgi_cache_path", "scgi_cache_path":
			add(aCacheZone, zoneOf(d))
		}
	})
}

func zoneOf(d nginxconf.Directive) string {
	for _, arg := range d.Args {
		if m := zoneArgument.FindStringSubmatch(arg); m != nil {
			return m[1]
		}
	}
	return ""
}
