package main

import (
	"cmp"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	_ "github.com/genkan-ingress/genkan/internal/compile/gateway" // declares annotations
	_ "github.com/genkan-ingress/genkan/internal/compile/ingress" // declares annotations
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/settings"
)

// features names the compiler's files, in the order of the page. A file that is not listed goes last.
var features = []struct{ file, title string }{
	{"rewrite.go", "Regex paths and rewrites"},
	{"redirect.go", "Redirects"},
	{"alias.go", "Other names for a host"},
	{"ownership.go", "Other names for a host"},
	{"upstream.go", "Protocol, timeouts and retries"},
	{"fastcgi.go", "Protocol, timeouts and retries"},
	{"buffers.go", "Bodies and buffers"},
	{"headers.go", "Headers and logging"},
	{"cors.go", "CORS"},
	{"balancing.go", "Balancing and sessions"},
	{"canary.go", "Canaries"},
	{"access.go", "Allow and deny lists"},
	{"basic_auth.go", "Basic authentication"},
	{"external_auth.go", "External authentication"},
	{"tokens.go", "Bearer tokens"},
	{"sign_in.go", "Sign-in"},
	{"identity.go", "For both tokens and sign-in"},
	{"client_auth.go", "Client certificates"},
	{"ciphers.go", "TLS to clients"},
	{"passthrough.go", "TLS to clients"},
	{"backend_tls.go", "TLS to backends"},
	{"limits.go", "Limits on one replica"},
	{"shared_limit.go", "Limits across replicas"},
	{"error_pages.go", "Error pages"},
	{"mirror.go", "Mirroring"},
	{"tracing.go", "Tracing"},
	{"waf.go", "The web application firewall"},
	{"snippets.go", "Snippets"},
	{"as_ingress.go", "Routes that replace Ingresses"},
}

func featureOf(d *annotation.Declaration) (rank int, title string) {
	for i, feature := range features {
		if feature.file == d.File {
			return i, feature.title
		}
	}
	return len(features), "Other"
}

func annotations() (entries []entry) {
	all := annotation.All()
	slices.SortStableFunc(all, func(a, b *annotation.Declaration) int {
		first, _ := featureOf(a)
		second, _ := featureOf(b)
		return cmp.Or(first-second, cmp.Compare(a.File, b.File), a.Line-b.Line)
	})
	for _, d := range all {
		if d.AliasOf != "" {
			continue
		}
		e := entry{Name: code(d.Name), Type: d.Type, Default: code(d.Default), Risk: d.Risk.String(), Reloads: cmp.Or(string(d.Reload), "no"), Help: d.Help, State: d.State}
		_, e.Section = featureOf(d)
		if e.Routes = "yes"; d.IngressOnly {
			e.Routes = "no"
		}
		if d.Protects {
			e.Name += " †"
		}
		for _, alias := range all {
			if alias.AliasOf == d.Name {
				e.Name += "<br>or " + code(alias.Name)
			}
		}
		if at := slices.IndexFunc(settings.Keys(), func(key settings.Declaration) bool { return key.Name == d.Key }); at >= 0 {
			e.Default = strings.TrimSpace(code(settings.Keys()[at].Default) + " ‡")
		}
		entries = append(entries, e)
	}
	return entries
}

func keys() (entries []entry) {
	for _, d := range settings.Keys() {
		e := settingEntry("", d)
		e.Reloads = "no"
		if d.Reloads {
			e.Reloads = "yes"
		}
		if field, works := reflect.TypeFor[settings.Config]().FieldByName(d.Field); works {
			e.Type = keyType(field)
			if field.Tag.Get("guards") != "" {
				e.Name += " †"
			}
		}
		for _, a := range annotation.All() {
			if a.Key == d.Name && !d.Reloads {
				e.Type, e.Help, e.Reloads = a.Type, cmp.Or(d.Help, a.Help), cmp.Or(string(a.Reload), "no")
			}
		}
		entries = append(entries, e)
	}
	return entries
}

func settingEntry(prefix string, d settings.Declaration) entry {
	e := entry{Name: code(prefix + d.Name), Default: code(d.Unset()), Help: d.Help, State: d.State, Section: d.Group}
	if d.Own {
		e.Name += " (new)"
	}
	return e
}

// syntaxNames names the values of the tag "is" that do not explain themselves.
var syntaxNames = map[string]string{
	"affinity": "auto or CPU masks", "buffers": "number and size", "cache-times": "codes and times", "ciphers": "cipher list",
	"link": "URL with variables", "log-level": "NGINX log level", "redirect-code": "301, 302, 307 or 308", "redis-url": "URL",
	"risk": "Low, Medium, High or Critical", "template": "text with variables", "ticket-key": "base64", "timeout": "time",
	"tls-versions": "TLS versions", "token": "name", "types": "content types", "url": "URL with variables", "workers": "auto or a number",
}

// typeNames names Go's types, and pflag's.
var typeNames = map[string]string{
	"int": "number", "float64": "number", "string": "text", "[]string": "list", "[]int": "status codes", "[]model.Pattern": "list",
	"value.Size": "size", "value.Duration": "time", "value.Ranges": "address ranges", "value.Ref": "namespace/name",
	"map[string]value.Size": "list", "stringSlice": "list", "float64Slice": "numbers", "uint64": "number",
	"Level": "number", "severityValue": "severity", "moduleSpec": "list", "traceLocation": "file:line",
}

func keyType(field reflect.StructField) string {
	syntax := field.Tag.Get("is")
	if least, most, isRange := strings.Cut(syntax, ".."); isRange {
		return fmt.Sprintf("%s to %s", least, most)
	}
	return cmp.Or(syntaxNames[syntax], syntax, typeNames[field.Type.String()], field.Type.String())
}

func flags() (entries []entry) {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(settings.Options).Bind(set)
	typeOf := func(f *pflag.Flag) string { return cmp.Or(typeNames[f.Value.Type()], f.Value.Type()) }
	for _, d := range settings.Flags() {
		e := settingEntry("--", d)
		e.Type = typeOf(set.Lookup(d.Name))
		entries = append(entries, e)
	}
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	logging.VisitAll(func(f *flag.Flag) {
		entries = append(entries, entry{
			Name: code("--" + f.Name), Type: typeOf(pflag.PFlagFromGoFlag(f)), Default: code(f.DefValue), Help: f.Usage,
			State: settings.Works, Section: "The log of the controller",
		})
	})
	return append(entries, entry{Name: code("--version"), Type: "bool", Help: "Print the version, and exit.", State: settings.Works, Section: "Other"})
}
