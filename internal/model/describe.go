package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Describe implements Describer.
func (t *Tracing) Describe() string {
	return join("passes the trace on", when(t.Export, fmt.Sprintf("records %.4g%% of traces", 100*t.Ratio)), when(t.Export && t.FollowParent, "or those that the client does"))
}

// Describe implements Describer.
func (c *ClientAuth) Describe() string {
	return join("verification is "+c.Mode, when(c.Revokes, "with a revocation list"), when(c.Subject != "", "the subject must match "+c.Subject))
}

// Describe implements Describer.
func (c *CORS) Describe() string {
	return "allows " + cmp.Or(when(c.AnyOrigin, "any origin"), firstFew(c.Origins), "no origin")
}

// Describe implements Describer.
func (l *Limits) Describe() string {
	parts := []string{when(l.Connections > 0, fmt.Sprintf("%d requests at once", l.Connections))}
	for _, rate := range l.Rates {
		count, unit := 1/rate.Interval, "second"
		if math.Abs(count-math.Round(count)) > 1e-6 {
			count, unit = 60*count, "minute"
		}
		parts = append(parts, fmt.Sprintf("%.0f a %s with a burst of %d", count, unit, rate.Burst))
	}
	return join(append(parts, when(len(l.Exempt.Content) > 0, "but not for "+firstFew(l.Exempt.Content)))...)
}

// Describe implements Describer.
func (l *SharedLimit) Describe() string {
	return fmt.Sprintf("%d requests in %s for each %s, across replicas", l.Limit, time.Duration(l.Window)*time.Millisecond, l.Key.asWritten()) +
		when(l.FailClosed, ", closed while the store is down")
}

// Describe implements Describer.
func (a *Access) Describe() string {
	var parts []string
	for _, rule := range a.Rules {
		verb, who := "deny ", firstFew(rule.Ranges.Content)
		if rule.Allow {
			verb = "allow "
		}
		if slices.Equal(rule.Ranges.Content, Everyone) {
			who = "all"
		}
		parts = append(parts, verb+who)
	}
	return join(append(parts, when(a.Basic != nil, "basic auth"), a.Identity.Content.Describe(), when(a.External != nil, "external auth"),
		when(a.External != nil && a.External.RefusalBytes > 0, "passes on the service's own refusal"), when(a.Any, "any one is enough"))...)
}

// Describe implements Describer.
func (r *Request) Describe() string {
	return join(when(r.Host != nil, "sets Host to "+r.Host.asWritten()), when(r.Connection != "", "sets Connection"), describeHeaders(r.Headers))
}

// Describe implements Describer.
func (t *BackendTLS) Describe() string {
	verify := t.Verify.Content
	return join(when(t.Verifies(), "verifies the backend"+when(verify.Policy != "", " by BackendTLSPolicy "+verify.Policy)),
		when(t.Name != nil, "asks for the name "+t.Name.asWritten()), when(t.KeyPair.Value != nil, "shows a client certificate"))
}

// Describe implements Describer.
func (f *FastCGI) Describe() string { return when(f.Index != "", "the index is "+f.Index) }

// Describe implements Describer.
func (m *Mirror) Describe() string { return "copies the request to " + m.URL.asWritten() }

// Describe implements Describer.
func (b *Bandwidth) Describe() string {
	return FormatSize(b.Rate) + " a second" + when(b.After > 0, ", after the first "+FormatSize(b.After))
}

// Describe implements Describer.
func (r *Rewrites) Describe() string {
	return "changes " + join(when(r.Location != nil, "Location"), when(r.CookieDomain != nil, "cookie domains"), when(r.CookiePath != nil, "cookie paths"))
}

// Describe implements Describer.
func (r *Response) Describe() string {
	var headers []Header
	for _, edit := range r.Set {
		headers = append(headers, edit.Header)
	}
	for _, added := range r.Add {
		headers = append(headers, added.Header)
	}
	return join(when(len(r.Hide) > 0, "hides "+strings.Join(r.Hide, " ")), describeHeaders(headers), when(r.Expires != "", "expires "+r.Expires))
}

// Describe implements Describer.
func (e *Errors) Describe() string {
	return fmt.Sprintf("%s writes those for %s", cmp.Or(strings.TrimSuffix(e.Backend, ":"), "the default backend"), strings.Trim(fmt.Sprint(e.Codes), "[]"))
}

func describeHeaders(headers []Header) string {
	var names []string
	for _, header := range headers {
		names = append(names, header.Name)
	}
	return when(len(names) > 0, "sets "+strings.Join(names, " "))
}

func describeScript(steps []Step) string {
	var parts []string
	for _, step := range steps {
		switch {
		case step.Set != nil:
			parts = append(parts, "set $"+strings.TrimPrefix(step.Set.Name, "."))
		case step.If != nil:
			parts = append(parts, fmt.Sprintf("if %s {%s}", step.If.Subject.asWritten(), describeScript(step.If.Steps)))
		case step.Rewrite != nil:
			parts = append(parts, cmp.Or(step.Rewrite.Regex, "the path")+" to "+step.Rewrite.Path.asWritten())
		case step.Return != nil:
			parts = append(parts, strings.TrimSpace(fmt.Sprintf("return %d %s", step.Return.Code, step.Return.Location.asWritten())))
		default:
			parts = append(parts, "break")
		}
	}
	return strings.Join(parts, "; ")
}

// FormatSize writes a number of bytes in NGINX's syntax.
func FormatSize(bytes int64) string {
	const kib, mib = 1 << 10, 1 << 20
	switch {
	case bytes > 0 && bytes%mib == 0:
		return fmt.Sprint(bytes/mib, "m")
	case bytes > 0 && bytes%kib == 0:
		return fmt.Sprint(bytes/kib, "k")
	}
	return fmt.Sprint(bytes)
}

// asWritten gives a template back as its author wrote it.
func (t Template) asWritten() string {
	parts := slices.Clone(t)
	for i := 1; i < len(parts); i += 2 {
		parts[i] = "$" + strings.TrimPrefix(parts[i], ".")
	}
	return strings.Join(parts, "")
}

// when returns the text if the condition holds, and else an empty string, which join leaves out.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// firstFew keeps a long list to a line.
func firstFew(items []string) string {
	const most = 4
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], " "), len(items)-most)
	}
	return strings.Join(items, " ")
}
