package nginx

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"
)

// luaFiles returns the text of each of Genkan's Lua files, by its path under lua/genkan.
func luaFiles(t *testing.T) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(scripts, "lua/genkan", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := scripts.ReadFile(path)
		files[strings.TrimPrefix(path, "lua/genkan/")] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

var (
	luaComment = regexp.MustCompile(`(?m)(^| )--.*`)
	stateClass = regexp.MustCompile(`(?m)^---@class \(partial\) State\b.*\n(?:---.*\n)*`)
	classField = regexp.MustCompile(`(?m)^---@field (\w+)`)
	// A State is always in a variable or a field of one of these names.
	stateField = regexp.MustCompile(`\b(?:state|parent|child)\.(?:(parent)\.)?(\w+)`)
)

func TestEveryFieldOfTheLuaStateIsDeclared(t *testing.T) {
	const shared = "request/init.lua"
	files, declaredIn := luaFiles(t), map[string]string{}
	for path, text := range files {
		for _, m := range classField.FindAllStringSubmatch(strings.Join(stateClass.FindAllString(text, -1), ""), -1) {
			if other := declaredIn[m[1]]; other != "" {
				t.Errorf("both %s and %s declare state.%s", other, path, m[1])
			}
			declaredIn[m[1]] = path
		}
	}
	used := map[string]bool{}
	for path, text := range files {
		for _, m := range stateField.FindAllStringSubmatch(luaComment.ReplaceAllString(text, ""), -1) {
			used[m[1]], used[m[2]] = true, true
			switch owner := declaredIn[m[2]]; owner {
			case path, shared:
			case "":
				t.Errorf("%s uses state.%s; declare it there, under ---@class (partial) State", path, m[2])
			default:
				t.Errorf("%s uses state.%s, which is private to %s; move its declaration to %s", path, m[2], owner, shared)
			}
		}
	}
	for name, path := range declaredIn {
		if !used[name] {
			t.Errorf("%s declares state.%s, which nothing uses", path, name)
		}
	}
}

func TestOnlyFiltersNameAFilter(t *testing.T) {
	for path, text := range luaFiles(t) {
		if !strings.HasPrefix(path, "filters/") && strings.Contains(text, `"genkan.filters.`) {
			t.Errorf("%s requires a filter; give the filter a hook instead, as filters/init.lua lists them", path)
		}
	}
}

// insides matches the ways from Lua into C, into the private modules of lua-resty-core, and into LuaJIT's own tables.
var insides = regexp.MustCompile(`["']ffi["']|resty\.core|debug\.(?:getregistry|[gs]etupvalue|getinfo)|jit\.util`)

func TestOnlyFFIReachesIntoNGINXAndLuaJIT(t *testing.T) {
	for path, text := range luaFiles(t) {
		if found := insides.FindString(luaComment.ReplaceAllString(text, "")); found != "" && !strings.HasPrefix(path, "ffi/") {
			t.Errorf("%s uses %s; move that to ffi/, and give it a probe", path, found)
		}
	}
}
