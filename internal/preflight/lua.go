package preflight

import (
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/value"
)

var (
	// luaTextOrComment takes strings too, so that two dashes within one start no comment.
	luaTextOrComment = regexp.MustCompile(`(?s)--\[=*\[.*?\]=*\]|--[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`)

	luaRequire  = regexp.MustCompile(`\brequire\s*[(,]?\s*(?:["']|\[\[)([\w./-]+)(?:["']|\]\])(\s*\.\.)?`)
	luaDict     = regexp.MustCompile(`\bngx\.shared(?:\.|\[\s*["'])(\w+)`)
	luaVariable = regexp.MustCompile(`\bngx\.var(?:\.([A-Za-z_]\w*)|\[\s*["']([A-Za-z_]\w*)["']\s*\])(\s*=[^=])?`)
	luaRedirect = regexp.MustCompile(`\bngx\.(?:exec|location\.capture)\s*\(\s*["']([^"']+)["']\s*[,)]`)
	luaGlobal   = regexp.MustCompile(`(?:^|[\s(=,])(\w+)[.:]\w+\s*\(`)
)

// luaPath is a folder in which Lua looks for modules, and that a volume can fill.
const luaPath = "/usr/local/share/lua/5.1"

// lua finds the names that Lua code uses. The code itself stays unknown, as `nginx -t` does not even compile it.
func (in *inspection) lua() {
	d := in.d
	in.report(aDirective, Unknown, "%s is Lua, which only a request can try; send one", d.Name)
	code := d.Lua
	if strings.HasSuffix(d.Name, "_by_lua") {
		code = strings.Join(d.Args, "\n")
	}
	code = luaTextOrComment.ReplaceAllStringFunc(code, func(found string) string {
		if found[0] == '-' {
			return strings.Repeat("\n", strings.Count(found, "\n"))
		}
		return found
	})
	each := func(pattern *regexp.Regexp, judge func(m []string)) {
		for number, line := range strings.Split(code, "\n") {
			for _, m := range pattern.FindAllStringSubmatch(line, -1) {
				in.d.Line = d.Line + number
				judge(m)
			}
		}
	}
	each(luaRequire, func(m []string) {
		if m[2] == "" {
			in.luaModule(strings.ReplaceAll(m[1], "/", "."), strings.Contains(code, "package.path") || strings.Contains(code, "package.cpath"))
		}
	})
	each(luaDict, func(m []string) {
		if !in.has(aDict, m[1], in.place) {
			in.lacks(aDict, m[1], Fails, "declare it in lua-shared-dicts")
		}
	})
	each(luaVariable, func(m []string) {
		text := strings.ToLower(m[1] + m[2])
		if _, wasThere := adviceFor(aVariable, text); (wasThere || m[3] != "") && !in.knowsVariable(text, in.place) { // reading any other gives nil
			in.lacks(aVariable, text, Fails, "declare it with set")
		}
	})
	each(luaRedirect, func(m []string) { in.location(m[1]) })
	each(luaGlobal, func(m []string) {
		_, wasThere := adviceFor(aLuaGlobal, m[1])
		if wasThere && !regexp.MustCompile(`\b(?:local|for|function)\b[^=\n]*\b`+m[1]+`\b|\b`+m[1]+`\s*=[^=]`).MatchString(code) {
			in.lacks(aLuaGlobal, m[1], Fails, "")
		}
	})
}

func (in *inspection) luaModule(module string, ownPath bool) {
	file := luaPath + "/" + strings.ReplaceAll(module, ".", "/")
	switch {
	case slices.Contains(packagedLua, module) || nginx.HasLuaModule(module):
	case ownPath || in.pod.MountOf(file) != "" || in.pod.MountOf(file+".lua") != "":
		in.report(aLuaModule, Unknown, "the Lua module %s must be in one of the pod's volumes", value.Quote(module))
	default:
		in.lacks(aLuaModule, module, Fails, "mount it under "+luaPath)
	}
}
