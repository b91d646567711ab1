package nginx

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// Install is the NGINX on this machine.
type Install struct {
	Binary  string
	Version [3]int
	hasQUIC bool
	modules string
	confDir string
}

// modules maps the template's names to each module's file and Debian package.
var modules = map[string]struct{ file, pkg string }{
	"ndk":          {"ndk_http_module.so", "libnginx-mod-http-ndk"},
	"lua":          {"ngx_http_lua_module.so", "libnginx-mod-http-lua"},
	"headers-more": {"ngx_http_headers_more_filter_module.so", "libnginx-mod-http-headers-more-filter"},
	"set-misc":     {"ngx_http_set_misc_module.so", "libnginx-mod-http-set-misc"},
	"brotli":       {"ngx_http_brotli_filter_module.so", "libnginx-mod-http-brotli-filter"},
	"geoip2":       {"ngx_http_geoip2_module.so", "libnginx-mod-http-geoip2"},
	"modsecurity":  {"ngx_http_modsecurity_module.so", "libnginx-mod-http-modsecurity"},
	"stream":       {"ngx_stream_module.so", "libnginx-mod-stream"},
	"stream-js":    {"ngx_stream_js_module.so", "libnginx-mod-stream-js"},
}

var oldestVersion = [3]int{1, 22, 0}

// Find locates NGINX and the modules that Genkan cannot do without. binary may be empty.
func Find(ctx context.Context, binary string) (*Install, error) {
	path, err := exec.LookPath(cmp.Or(binary, "nginx"))
	if err != nil && binary == "" {
		path, err = exec.LookPath("/usr/sbin/nginx") // not on an ordinary user's PATH
	}
	if err != nil {
		return nil, fmt.Errorf("cannot find NGINX (%w); install the packages nginx, %s, %s and lua-cjson, or name it with --nginx",
			err, modules["lua"].pkg, modules["headers-more"].pkg)
	}
	about, err := exec.CommandContext(ctx, path, "-V").CombinedOutput()
	version := regexp.MustCompile(`nginx/(\d+)\.(\d+)\.(\d+)`).FindSubmatch(about)
	if err != nil || version == nil {
		return nil, fmt.Errorf("%s -V does not answer as NGINX does: %q", path, about)
	}
	install := &Install{Binary: path, hasQUIC: bytes.Contains(about, []byte("--with-http_v3_module"))}
	for i := range install.Version {
		install.Version[i], _ = strconv.Atoi(string(version[i+1]))
	}
	if !install.atLeast(oldestVersion) {
		return nil, fmt.Errorf("%s is %s; Genkan needs NGINX 1.22 or later, as in Debian 12 and 13", path, version[0])
	}
	option := func(name string) string {
		if m := regexp.MustCompile(`--` + name + `=(\S+)`).FindSubmatch(about); m != nil {
			return string(m[1])
		}
		return ""
	}
	prefix := cmp.Or(option("prefix"), "/usr/local/nginx")
	install.modules = cmp.Or(option("modules-path"), filepath.Join(prefix, "modules"))
	install.confDir = filepath.Dir(cmp.Or(option("conf-path"), filepath.Join(prefix, "conf/nginx.conf")))
	for _, name := range []string{"lua", "ndk", "headers-more"} {
		if _, err := install.Module(name); err != nil {
			return nil, err
		}
	}
	return install, install.checkLua()
}

// checkLua refuses version 0.10.26 of the Lua module, which cannot read an HTTP/2 body of
// unknown length. It goes by that error's text, so a build that has been mended passes.
func (i *Install) checkLua() error {
	path, _ := i.Module("lua")
	module, err := os.ReadFile(path)
	if err == nil && bytes.Contains(module, []byte("http2 requests are not supported")) {
		return fmt.Errorf("%s is version 0.10.26 of the Lua module, as in Ubuntu 24.04, which fails HTTP/2 requests with a body of unknown length; use Debian 12 or 13, or Genkan's image", path)
	}
	return err
}

func (i *Install) atLeast(version [3]int) bool { return slices.Compare(i.Version[:], version[:]) >= 0 }

// Module returns the path of a module, or an error that names the package to install.
func (i *Install) Module(name string) (string, error) {
	module, known := modules[name]
	if !known {
		module.file, module.pkg = name, "that has it"
	}
	path := filepath.Join(i.modules, module.file)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("NGINX lacks the module %s; install the package %s", module.file, module.pkg)
	}
	return path, nil
}
