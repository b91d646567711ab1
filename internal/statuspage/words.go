package statuspage

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
)

// tone is a class of style.css.
type tone string

const (
	plain tone = ""
	good  tone = "good"
	warn  tone = "warn"
	bad   tone = "bad"
)

const (
	day = 24 * time.Hour
	// expiresSoon is well past the time at which cert-manager should have renewed.
	expiresSoon = 14 * day
)

var functions = template.FuncMap{
	"expiry":       expiryOf,
	"tone":         toneOf,
	"percent":      func(share float64) string { return fmt.Sprintf("%.4g%%", 100*share) },
	"hostName":     hostName,
	"listenerName": listenerName,
}

func hostName(stored string) string {
	if _, name := model.SplitHostName(stored); name != model.DefaultHost {
		return name
	}
	return "Any other host"
}

// listenerName is empty for a host of Ingresses.
func listenerName(stored string) string {
	switch name, _ := model.SplitHostName(stored); name {
	case "":
		return ""
	case model.SharedHTTP:
		return "port 80 of the shared address"
	case model.SharedHTTPS:
		return "port 443 of the shared address"
	default:
		gateway, port, _ := strings.Cut(name, ":")
		return "port " + port + " of Gateway " + gateway
	}
}

type expiry struct {
	Date, Words string
	Tone        tone
}

func expiryOf(notAfter int64) expiry {
	at := time.Unix(notAfter, 0).UTC()
	left := time.Until(at)
	e := expiry{Date: at.Format("2006-01-02 15:04 UTC"), Words: fmt.Sprintf("%d days left", left/day), Tone: good}
	switch {
	case left <= 0:
		e.Words, e.Tone = "expired", bad
	case left < 2*day:
		e.Words, e.Tone = fmt.Sprintf("%d h left", left/time.Hour), warn
	case left < expiresSoon:
		e.Tone = warn
	}
	return e
}

func toneOf(d diagnostic.Diagnostic) tone {
	switch {
	case d.Severity == diagnostic.Error || d.Closes:
		return bad
	case d.Severity == diagnostic.Warning:
		return warn
	}
	return plain
}
