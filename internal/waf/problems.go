package waf

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/value"
)

var (
	comment    = regexp.MustCompile(`(?m)^[ \t]*#.*`)
	logSetting = regexp.MustCompile(`(?im)^[ \t]*(SecAuditEngine|SecAuditLog|SecAuditLogType|SecAuditLogStorageDir)[ \t]+"?([^"\s]+)`)
	// These settings of the Core Rule Set 4 have no counterpart in 3.
	onlyInVersion4 = regexp.MustCompile(`(?i)setvar:'?tx\.(early_blocking|reporting_level|enable_default_collections|restricted_headers_(?:basic|extended)|` +
		`allow_method_override_parameter|crs_skip_response_analysis)=`)
)

// Problems returns what ModSecurity would pass over in silence in a rule set, as whole sentences.
func Problems(rules *model.WAF, disk *Disk) (problems []string) {
	if disk == nil {
		disk = &Disk{}
	}
	text := comment.ReplaceAllString(strings.Replace(rules.Text, "Include "+BaseFile+"\n", disk.Base+"\n", 1), "")
	if problem := auditLogProblem(text, disk); problem != "" {
		problems = append(problems, problem)
	}
	if !rules.Core {
		return problems
	}
	for _, m := range onlyInVersion4.FindAllStringSubmatch(text, -1) {
		problems = append(problems, fmt.Sprintf("tx.%s has no effect: it is a setting of the Core Rule Set 4, and Genkan has version 3.3; remove it.", m[1]))
	}
	if at := slices.IndexFunc(disk.CoreFiles, func(path string) bool { return !strings.Contains(text, path) }); at >= 0 {
		problems = append(problems, fmt.Sprintf("%s is mounted but not read, as Genkan loads the Core Rule Set from elsewhere; move its rules into modsecurity-snippet.", disk.CoreFiles[at]))
	}
	return problems
}

func auditLogProblem(text string, disk *Disk) string {
	last := map[string]string{}
	for _, m := range logSetting.FindAllStringSubmatch(text, -1) {
		last[strings.ToLower(m[1])] = m[2]
	}
	path, folder := last["secauditlog"], strings.EqualFold(last["secauditlogtype"], "Concurrent")
	if folder {
		path = last["secauditlogstoragedir"]
	}
	const advice = "mount a writable volume there, or set SecAuditLogType Serial and SecAuditLog /dev/stdout."
	switch {
	case strings.EqualFold(last["secauditengine"], "Off") || strings.Contains(path, "://"):
	case path == "" && folder:
		return "nothing is written to the audit log, as SecAuditLogType Concurrent needs SecAuditLogStorageDir; name a folder and " + advice
	case path == "" || path == "/dev/stdout" || path == "/dev/stderr":
	case disk.Writable != nil && !disk.Writable(path, folder):
		return fmt.Sprintf("the audit log %s cannot be written, so what the rules flag is recorded nowhere; %s", value.Quote(path), advice)
	case disk.Writable == nil && filepath.Dir(path) != "/tmp":
		return fmt.Sprintf("the audit log %s cannot be written unless the pod has a volume there, as the image is read-only; %s", value.Quote(path), advice)
	}
	return ""
}

// ConfigProblems returns the problems of the rule set that the ConfigMap switches on for every route.
func ConfigProblems(config *settings.Config, disk *Disk) []string {
	if !config.EnableModSecurity {
		return nil
	}
	return Problems(Rules(config, disk, "", false), disk)
}
