package preflight

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
)

func newTester(t *testing.T) *Tester {
	t.Helper()
	tester, err := NewTester(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	return tester
}

// confOf returns an nginx.conf with the Lua module, and these directives in a server.
func confOf(t *testing.T, http, server string, pod Pod) *Conf {
	t.Helper()
	pod.Resolves = func(string) bool { return false }
	text := fmt.Sprintf("load_module %s/ndk_http_module.so; load_module %[1]s/ngx_http_lua_module.so; events { } http { access_log off;", nginx.OfflineModules)
	for _, module := range []string{"client_body", "proxy", "fastcgi", "scgi", "uwsgi"} {
		text += fmt.Sprintf("%s_temp_path /tmp/%[1]s;", module)
	}
	conf, err := NewConf(text+http+" server { listen 80; "+server+" } }", nil, pod)
	if err != nil {
		t.Fatal(err)
	}
	return conf
}

func TestTheInstalledNGINXHasEachDirective(t *testing.T) {
	install, binaries := newTester(t).install, map[string][]byte{}
	for name, all := range definitions() {
		for _, def := range all {
			if binaries[def.module] == nil {
				file, err := install.Module(def.module)
				if def.module == builtIn {
					file, err = install.Binary, nil
				}
				if err == nil {
					binaries[def.module], err = os.ReadFile(file)
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			if !def.newer && !bytes.Contains(binaries[def.module], []byte(name+"\x00")) {
				t.Errorf("%s has no directive %s", def.module, name)
			}
		}
	}
}

func TestTheInstalledNGINXHasEachVariable(t *testing.T) {
	var text strings.Builder
	for _, name := range httpVariables {
		if strings.HasSuffix(name, "_") {
			name += "x"
		}
		fmt.Fprintf(&text, "add_header X $%s;", name)
	}
	if err := newTester(t).Test(t.Context(), confOf(t, "", text.String(), Pod{})); err != nil {
		t.Error(err)
	}
}

// A real `nginx -t` would make the files, run the Lua, and fail on the port and on the name.
func TestATrialTouchesNothing(t *testing.T) {
	dir := t.TempDir()
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if err := os.WriteFile(filepath.Join(dir, "private"), []byte("no_such_directive on;"), 0o600); err != nil {
		t.Fatal(err)
	}
	fill := strings.NewReplacer("DIR", dir, "ADDRESS", listener.Addr().String()).Replace
	conf := confOf(t,
		fill(`proxy_cache_path DIR/cache keys_zone=own:1m; init_by_lua_block { io.open("DIR/lua", "w") }`),
		fill(`listen ADDRESS; access_log DIR/access; error_log DIR/error; include DIR/private; client_body_temp_path DIR/body;
			ssl_certificate DIR/private; ssl_certificate_key DIR/private; location / { proxy_pass http://nowhere.invalid; }`),
		Pod{Mounts: map[string]bool{dir: true}})
	if err := newTester(t).Test(t.Context(), conf); err != nil {
		t.Error(err)
	}
	if files, _ := filepath.Glob(dir + "/*"); !slices.Equal(files, []string{dir + "/private"}) {
		t.Errorf("the folder holds %v", files)
	}
}

func TestRulesThatReachOutsideAreNotTried(t *testing.T) {
	for rules, want := range map[string]bool{
		"SecRuleEngine On\nSecAuditLog /logs/audit.log": true,
		"# Include /etc/rules\nSecRuleRemoveById 1":     true,
		"Include /etc/rules":                            false,
		"Inc\\\nlude /etc/rules":                        false,
		"SecRemoteRules key https://rules.test":         false,
		`SecRule ARGS "@pmFromFile words" "id:1"`:       false,
		`SecAction "id:1,exec:/bin/script.lua"`:         false,
	} {
		if left, harmless := HarmlessRules(rules); harmless != want || strings.Contains(left, "/") {
			t.Errorf("%q: harmless is %v, and this is left: %q", rules, harmless, left)
		}
	}
}
