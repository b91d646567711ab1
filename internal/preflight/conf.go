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

// Conf is an nginx.conf, with all that it declares.
type Conf struct {
	pod        Pod
	directives []nginxconf.Directive
	// files holds the files that Genkan writes for this nginx.conf, by their paths.
	files    map[string]string
	declared map[name]bool
	// includes and loads say that nginx.conf includes a file, or loads a module, that cannot be seen from here and may declare more.
	includes, loads bool
}

// NewConf reads a rendered nginx.conf.
func NewConf(text string, files map[string]string, pod Pod) (*Conf, error) {
	conf, err := nginxconf.Parse(text)
	if err != nil {
		return nil, &nginx.Refusal{Reason: "nginx.conf " + err.Error()}
	}
	c := &Conf{pod: pod, directives: conf, files: files, declared: map[name]bool{{kind: aModule, text: builtIn}: true}}
	c.Declare(conf, Main)
	return c, nil
}

func (c *Conf) has(k kind, text string, place Place) bool {
	return c.declared[name{k, text, place.inStream()}]
}

var zoneArgument = regexp.MustCompile(`^(?:keys_)?zone=([^:]+)`)

// Declare adds what these directives declare, for a snippet that nginx.conf does not hold as text.
func (c *Conf) Declare(list []nginxconf.Directive, place Place) {
	walk(list, place, func(d nginxconf.Directive, place Place) {
		add := func(k kind, text string) { c.declared[name{k, text, place.inStream()}] = true }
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
			c.includes = c.includes || !slices.Contains(packagedFiles, first)
		case "load_module":
			add(aModule, path.Base(first))
			c.loads = c.loads || !isOwnModule(path.Base(first))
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
