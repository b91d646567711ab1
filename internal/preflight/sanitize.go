package preflight

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// `nginx -t` is not a dry run. It loads modules, reads files, creates logs and folders, binds ports, looks names
// up and fetches rules. The text is not trusted, so NGINX gets a copy that can do none of that outside one folder:
// only known directives, with a placeholder for every file, address and name, and no code.

// sanitizer makes the harmless copy, whose paths are relative to that folder.
type sanitizer struct {
	*Conf
	install *nginx.Install
	// absent holds the directives that this machine's NGINX lacks.
	absent map[string]bool
	// written holds the files that the copy needs, by name.
	written map[string]string
	// addresses holds each stand-in of an address, followed by that address.
	addresses []string
}

const standInCertificate = "stand-in.pem"

var (
	leftOut = regexp.MustCompile(`^(?:user|env|pid|lock_file|working_directory|debug_connection|quic_bpf|ssl_engine|ssl_stapling\w*|ssl_ocsp\w*|` +
		`\w+_conf_command|lua_package_c?path|js_\w+|modsecurity_rules_remote)$`)
	// lazyCertificate matches the directives that load nothing when they are given a variable.
	lazyCertificate = regexp.MustCompile(`^(?:proxy_|grpc_|uwsgi_)?ssl_certificate(?:_key)? \$\w+$`)
	allocates       = regexp.MustCompile(`zone$|_cache_path$|^lua_shared_dict$|^lua_capture_error_log$|^ssl_session_cache$`)
	hugeSize        = regexp.MustCompile(`(^|:)(?:\d+[gG]|\d{4,}[mM]|\d{7,}[kK]?)$`)
	anyAddress      = regexp.MustCompile(`^(?:\*|0\.0\.0\.0):`)
)

func (s *sanitizer) block(list []nginxconf.Directive, place Place) (safe []nginxconf.Directive) {
	for _, d := range list {
		d.Args, d.Lua = slices.Clone(d.Args), ""
		if d.Name != "include" && (place == data || s.directive(&d, place)) {
			d.Block = s.block(d.Block, place.inside(d.Name))
			safe = append(safe, d)
		}
	}
	return safe
}

// directive makes a directive harmless, or reports that it must be left out.
func (s *sanitizer) directive(d *nginxconf.Directive, place Place) (keep bool) {
	switch {
	case definitions()[d.Name] == nil || s.absent[d.Name] || leftOut.MatchString(d.Name):
		return false
	case strings.Contains(d.Name, "_by_lua") && !strings.HasSuffix(d.Name, "_no_postpone"):
		phase, _, _ := strings.Cut(d.Name, "_by_lua")
		d.Name, d.HasBlock, d.Block, d.Lua = phase+"_by_lua_block", true, nil, " return "
		if phase != "set" {
			d.Args = nil
		}
		d.Args = d.Args[:min(len(d.Args), 1)]
		return !s.absent[d.Name]
	case len(d.Args) == 0:
		return true
	}
	for i, arg := range d.Args {
		if before, host, after := s.hostIn(*d, arg, place); host != "" {
			d.Args[i] = before + "127.0.0.1" + after
		} else if allocates.MatchString(d.Name) {
			d.Args[i] = hugeSize.ReplaceAllString(arg, "${1}64m")
		}
	}
	d.Args[0], keep = s.firstArgument(d.Name, d.Args[0])
	return keep
}

func (s *sanitizer) firstArgument(directive, arg string) (standIn string, keep bool) {
	switch {
	case directive == "load_module":
		local, err := s.install.Module(path.Base(arg))
		return local, err == nil && isOwnModule(path.Base(arg))
	case directive == "listen": // equal addresses must still clash
		standIn = "unix:socket-" + model.Digest(anyAddress.ReplaceAllString(arg, ""))
		s.addresses = append(s.addresses, standIn, arg)
		return standIn, true
	case directive == "error_log":
		return "stderr", true
	case writes.MatchString(directive) && (arg != "off" || directive != "access_log"):
		return "file-" + model.Digest(arg), true
	case namesCertificate.MatchString(directive) && !lazyCertificate.MatchString(directive+" "+arg):
		return standInCertificate, true
	case directive == "modsecurity_rules":
		return HarmlessRules(arg)
	case directive == "modsecurity_rules_file":
		rules, harmless := HarmlessRules(s.files[arg])
		standIn = "rules-" + model.Digest(rules)
		s.written[standIn] = rules
		return standIn, harmless && rules != ""
	}
	return arg, !readsAtLoad.MatchString(directive)
}

var (
	// ruleOutput matches ModSecurity's settings that say where to write.
	ruleOutput = regexp.MustCompile(`(?im)^[ \t]*Sec(?:AuditLog2?|AuditLogStorageDir|DebugLog|TmpDir|DataDir|UploadDir)[ \t]+"?[\w./-]+"?[ \t\r]*$`)
	// ruleOutside matches every word with which a rule set can reach a file, a program or the network.
	ruleOutside = regexp.MustCompile(`(?i)include\W|exec\s*:|Sec(?:Remote|AuditLog2?\s|DebugLog\s|GuardianLog|RuleScript|GeoLookup|GsbLookup|UnicodeMap|\w*Dir\b)|` +
		`@\w*(?:file|pmf|ipMatchF|fuzzyHash|validateSchema|validateDTD)`)
	ruleComment = regexp.MustCompile(`(?m)^[ \t]*#.*`)
)

// HarmlessRules returns a ModSecurity rule set without its logs, and whether the rest reaches nothing outside itself.
func HarmlessRules(text string) (string, bool) {
	text = ruleOutput.ReplaceAllString(ruleComment.ReplaceAllString(text, ""), "")
	if ruleOutside.MatchString(text) || ruleOutside.MatchString(strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(text)) {
		return "", false
	}
	return text, true
}
