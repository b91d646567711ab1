package nginx

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
)

// Log is the target of an access_log.
type Log struct{ Path, Parameters string }

// LogEscape returns the escape parameter of log_format.
func (d *Data) LogEscape() string {
	return "escape=" + cmp.Or(when(d.Config.LogFormatEscapeNone, "none"), when(d.Config.LogFormatEscapeJSON, "json"), "default")
}

func (d *Data) syslog() string {
	if !d.Config.EnableSyslog {
		return ""
	}
	host := d.Config.SyslogHost
	if addr, err := netip.ParseAddr(host); err == nil && addr.Is6() {
		host = "[" + host + "]"
	}
	return fmt.Sprintf("syslog:server=%s:%d", host, d.Config.SyslogPort)
}

// ErrorLog returns the target of error_log.
func (d *Data) ErrorLog() string {
	path := d.Config.ErrorLogPath
	return cmp.Or(d.syslog(), when(path == "/var/log/nginx/error.log" || path == "/dev/stderr", "stderr"), path)
}

// AccessLog returns the HTTP access log, or nil.
func (d *Data) AccessLog() *Log {
	if d.Config.DisableAccessLog || d.Config.DisableHTTPAccessLog {
		return nil
	}
	return d.log(cmp.Or(d.syslog(), d.Config.HTTPAccessLogPath))
}

// StreamLog returns the TCP and UDP access log, or nil.
func (d *Data) StreamLog() *Log {
	if d.Config.DisableAccessLog || d.Config.DisableStreamAccessLog {
		return nil
	}
	return d.log(d.Config.StreamAccessLogPath)
}

func (d *Data) log(path string) *Log {
	log := &Log{Path: cmp.Or(path, d.Config.AccessLogPath), Parameters: d.Config.AccessLogParams}
	if log.Path == "/var/log/nginx/access.log" { // a link to standard output in ingress-nginx's image
		log.Path = "/dev/stdout"
	}
	switch {
	case strings.HasPrefix(log.Path, "syslog:"):
		log.Parameters = ""
	case log.Parameters == "" && log.Path == "/dev/stdout":
		log.Parameters = fmt.Sprintf("buffer=%s flush=200ms", d.stdoutBuffer)
	}
	return log
}
