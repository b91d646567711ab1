package value

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/genkan-ingress/genkan/internal/model"
)

// Size is a number of bytes.
type Size int64

// Units of Size.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

var sizeSyntax = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?$`)

// ParseSize reads 10m as NGINX does, and also 10MB, 10Mi and 1.5g. Every unit is a power of 1024.
func ParseSize(text string) (Size, error) {
	m := sizeSyntax.FindStringSubmatch(strings.ToLower(text))
	if m == nil {
		return 0, errors.New("is not a size; write for example 10m")
	}
	number, _ := strconv.ParseFloat(m[1], 64) // an overflow gives infinity, which is too large
	if m[2] != "" {
		number *= math.Pow(1024, float64(1+strings.Index("kmgt", m[2])))
	}
	if number > float64(64*TiB) {
		return 0, errors.New("is too large; write 0 for no limit")
	}
	return Size(math.Ceil(number)), nil
}

// String writes the size in NGINX's syntax.
func (s Size) String() string { return model.FormatSize(int64(s)) }

// Duration is a length of time.
type Duration time.Duration

var (
	durationPart  = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(ms|[smhdwMy]|) *`)
	durationUnits = map[string]time.Duration{
		"ms": time.Millisecond, "": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour,
		"d": 24 * time.Hour, "w": 7 * 24 * time.Hour, "M": 30 * 24 * time.Hour, "y": 365 * 24 * time.Hour,
	}
)

// ParseDuration reads seconds, or NGINX's units as in 90s and 1h30m. Anything longer than 100 years counts as 100 years.
func ParseDuration(text string) (Duration, error) {
	var total float64
	for first := true; first || text != ""; first = false {
		m := durationPart.FindStringSubmatch(text)
		if m == nil || m[2] == "" && len(m[0]) < len(text) {
			return 0, errors.New("is not a time; write seconds, or for example 5m")
		}
		number, _ := strconv.ParseFloat(m[1], 64)
		total, text = total+number*float64(durationUnits[m[2]]), text[len(m[0]):]
	}
	return Duration(min(total, 100*float64(durationUnits["y"]))), nil
}

// ParseSignedDuration reads a Duration that may start with a minus sign.
func ParseSignedDuration(text string) (Duration, error) {
	text, negative := strings.CutPrefix(text, "-")
	d, err := ParseDuration(text)
	if negative {
		d = -d
	}
	return d, err
}

// ParseTimeout reads a Duration above zero. NGINX's timers cannot exceed 24 days.
func ParseTimeout(text string) (Duration, error) {
	d, err := ParseDuration(text)
	if err == nil && d.Milliseconds() == 0 {
		return 0, errors.New("would time out at once; write a number of seconds above 0")
	}
	return min(d, Duration(24*durationUnits["d"])), err
}

// Milliseconds returns the duration in whole milliseconds.
func (d Duration) Milliseconds() int64 { return time.Duration(d).Milliseconds() }

// Seconds returns the duration in seconds.
func (d Duration) Seconds() float64 { return time.Duration(d).Seconds() }

// String writes the duration in NGINX's syntax.
func (d Duration) String() string {
	if ms := d.Milliseconds(); ms%1000 != 0 {
		return fmt.Sprint(ms, "ms")
	}
	return fmt.Sprint(d.Milliseconds()/1000, "s")
}

// ParseBool reads true and false in Go's spellings, and NGINX's on and off.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "1", "on", "yes":
		return true, nil
	case "false", "f", "0", "off", "no":
		return false, nil
	}
	return false, errors.New(`is not a switch; write "true" or "false"`)
}

// IntIn returns a parser of whole numbers from least to most.
func IntIn(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("is not a whole number from %d to %d", least, most)
		}
		return n, nil
	}
}

var exponentSyntax = regexp.MustCompile(`^\d(?:\.\d+)?e\+\d\d$`)

// WithoutExponent writes out a whole number such as 3.14496e+07, which is what Helm makes of
// a large one in a values file. It returns any other text as it is.
func WithoutExponent(text string) string {
	if number, err := strconv.ParseFloat(text, 64); err == nil && exponentSyntax.MatchString(text) {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return text
}

// ParseLimit reads a whole number. For a negative one it returns 0, which means no limit.
func ParseLimit(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, errors.New("is not a whole number; write for example 10, or 0 for no limit")
	}
	return int(max(n, 0)), nil
}

// ParseStatusCodes reads a list of the HTTP status codes that can have an error page.
func ParseStatusCodes(text string) ([]int, error) {
	return Each(Fields(text), func(item string) (int, error) {
		code, err := strconv.Atoi(item)
		if err != nil || code < 300 || code > 599 || code == 499 {
			return 0, fmt.Errorf("has %q, which is no status code from 300 to 599; write for example 404,503", item)
		}
		return code, nil
	})
}

// ParseFraction reads a number from 0 to 1.
func ParseFraction(text string) (float64, error) {
	if f, err := strconv.ParseFloat(text, 64); err == nil && f >= 0 && f <= 1 {
		return f, nil
	}
	return 0, errors.New("is not a number from 0 to 1")
}

// ParseCacheTimes reads a list of NGINX's proxy_cache_valid into seconds by status code or "any".
func ParseCacheTimes(text string) (map[string]float64, error) {
	syntaxError := errors.New("is not a list of status codes and times; write for example 200 202 10m, 401 5m")
	times := map[string]float64{}
	for _, rule := range List(text) {
		words := strings.Fields(rule)
		first := slices.IndexFunc(words, func(w string) bool { _, err := IntIn(100, 599)(w); return err != nil && w != "any" })
		if first < 0 {
			first = len(words) - 1
		}
		duration, err := ParseDuration(strings.Join(words[first:], " "))
		if err != nil {
			return nil, syntaxError
		}
		codes := words[:first]
		if first == 0 {
			codes = []string{"200", "301", "302"}
		}
		for _, code := range codes {
			if _, taken := times[code]; !taken {
				times[code] = duration.Seconds()
			}
		}
	}
	if len(times) == 0 {
		return nil, syntaxError
	}
	return times, nil
}
