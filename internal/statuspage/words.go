package statuspage

import (
	"fmt"
	"html/template"
	"slices"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
)

// tone is a class of style.css.
type tone string

const (
	plain tone = ""
	good  tone = "good"
	warn  tone = "warn"
	bad   tone = "bad"
)

// rank is lower for what is more urgent.
func (t tone) rank() int { return slices.Index([]tone{bad, warn, plain, good}, t) }

var functions = template.FuncMap{
	"tone":         toneOf,
	"percent":      func(share float64) string { return fmt.Sprintf("%.4g%%", 100*share) },
	"hostName":     hostName,
	"listenerName": listenerName,
	"portName":     portName,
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
