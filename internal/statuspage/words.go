package statuspage

import (
	"fmt"
	"html/template"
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
	"expiry":  expiryOf,
	"tone":    toneOf,
	"percent": func(share float64) string { return fmt.Sprintf("%.4g%%", 100*share) },
	"hostName": func(name string) string {
		if name == model.DefaultHost {
			return "Any other host"
		}
		return name
	},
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
