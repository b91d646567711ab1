package preflight

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/value"
)

// The directives that name a file, by when NGINX uses it.
var (
	namesCertificate = regexp.MustCompile(`^(?:\w+_)?ssl_(?:certificate(?:_key)?|(?:trusted|client)_certificate)$`)
	readsAtLoad      = regexp.MustCompile(`^(?:include|load_module|geoip2|js_import|js_preload_object|modsecurity_rules_file|quic_host_key|init_by_lua_file|` +
		`(?:\w+_)?ssl_(?:crl|dhparam|password_file|session_ticket_key|stapling_file))$`)
	readsLater = regexp.MustCompile(`^(?:root|alias|auth_basic_user_file|\w+_by_lua_file)$`)
	writes     = regexp.MustCompile(`^(?:access_log|error_log|\w+_(?:cache|temp)_path)$`)
)

// file checks the file that a directive names, if it names one.
func (in *inspection) file() {
	d := in.d
	file := d.Args[0]
	if d.Name == "set_by_lua_file" || d.Name == "js_import" {
		file = d.Args[min(len(d.Args)-1, 1+strings.Count(d.Name, "import"))]
	}
	switch {
	case strings.HasPrefix(file, nginx.OfflineDir+"/") || slices.Contains(packagedFiles, file) || strings.HasPrefix(file, "$"):
	case d.Name == "load_module" && path.Dir(file) == nginx.OfflineModules && isOwnModule(path.Base(file)):
	case writes.MatchString(d.Name):
		in.writtenFile(file)
	case readsLater.MatchString(d.Name) && strings.TrimSuffix(file, "/") == "html": // NGINX's own folder, under its prefix
		in.readFile("/usr/local/nginx/html", Fails)
	case readsLater.MatchString(d.Name):
		in.readFile(file, Fails)
	case !readsAtLoad.MatchString(d.Name) && !namesCertificate.MatchString(d.Name):
	case !path.IsAbs(file) && d.Name != "load_module":
		in.report(aFile, Refused, "ingress-nginx looks for %s in /etc/nginx, and Genkan does not; write %s", value.Quote(file), value.Quote(path.Join("/etc/nginx", file)))
	default:
		in.readFile(file, Refused)
	}
}

func (in *inspection) readFile(file string, effect Effect) {
	_, wasThere := adviceFor(aFile, file)
	switch mount := in.pod.MountOf(file); {
	case mount != "":
		in.report(aFile, Unknown, "%s is in the volume at %s, which cannot be read from here; keep that volume", value.Quote(file), mount)
	case wasThere && in.d.Name == "include" && strings.ContainsAny(file, "*?["):
		in.lacks(aFile, file, Fails, "")
	case wasThere:
		in.lacks(aFile, file, effect, "")
	default:
		in.report(aFile, Unknown, "%s must exist in the pod; mount it there", value.Quote(file))
	}
}

// writtenFile knows that the image is read-only but for /tmp and /dev, and that NGINX makes only the last folder of a path.
func (in *inspection) writtenFile(file string) {
	if file == "off" || file == "stderr" || strings.HasPrefix(file, "syslog:") || strings.HasPrefix(file, "memory:") {
		return
	}
	dir, mount := path.Dir(path.Clean(file)), in.pod.MountOf(file)
	_, wasThere := adviceFor(aFile, file)
	switch {
	case slices.Contains([]string{"/tmp", "/dev", "/dev/shm", "/dev/fd", "/proc/self/fd"}, dir):
	case file == "/var/log/nginx/access.log" || file == "/var/log/nginx/error.log": // the image links them to its output
	case in.pod.Mounts[mount] && (path.Clean(mount) == dir || path.Clean(mount) == path.Clean(file)):
	case wasThere && (mount == "" || path.Clean(mount) == "/tmp") && !strings.Contains(file, "$"):
		in.lacks(aFile, file, Refused, "")
	default:
		in.report(aFile, Unknown, "NGINX must be able to write %s; mount a volume at %s", value.Quote(file), value.Quote(dir))
	}
}
