package accesslog

import (
	"regexp"
	"strings"
)

// shape is what a variable's value can look like. It settles where a value ends that may hold the text that follows it.
type shape struct {
	// bytes holds those that may occur. It is nil if any may.
	bytes *[256]bool
	// list says that there is an item for each attempt, as in "502, 200 : 404".
	list bool
	// escaped says that every quote in the value has a backslash before it.
	escaped bool
	// length is 0 unless it is fixed.
	length int
}

type fit int

const (
	whole   fit = iota
	partial     // it is no value, but a longer text may be one
	never
)

func bytesOf(class string) *[256]bool {
	var table [256]bool
	pattern := regexp.MustCompile(class)
	for b := range table {
		table[b] = pattern.Match([]byte{byte(b)})
	}
	return &table
}

var (
	number      = regexp.MustCompile(`^(?:\w+_(?:length|port)|request_time|(?:body_)?bytes_sent|msec|pid|connection(?:_requests|_time)?)$`)
	listOfTimes = regexp.MustCompile(`^upstream_(?:status|\w+_time|response_length|bytes_\w+)$`)
	word        = regexp.MustCompile(`^(?:\w+_addr|proxy_\w*upstream_name|server_protocol|time_iso8601|namespace|ingress_name|service_\w+)$`)
)

// shapeOf takes runsOn for a variable that is followed by another with nothing between them, as in $host$request_uri.
func shapeOf(name string, escaped, runsOn bool) shape {
	switch {
	case name == "status":
		return shape{bytes: bytesOf(`\d`), length: 3}
	case name == "upstream_addr":
		return shape{bytes: bytesOf(`[^"]`), list: true}
	case listOfTimes.MatchString(name) && !strings.HasPrefix(name, "upstream_http_"):
		return shape{bytes: bytesOf(`[\d., :-]`), list: true}
	case word.MatchString(name):
		return shape{bytes: bytesOf(`[^\s"]`)}
	case number.MatchString(name) && !strings.Contains(name, "http_"):
		return shape{bytes: bytesOf(`[\d.-]`)}
	case name == "is_args":
		return shape{bytes: bytesOf(`[?]`)}
	case runsOn && strings.HasSuffix(name, "uri"):
		return shape{bytes: bytesOf(`[^\s"?]`)}
	case runsOn:
		return shape{bytes: bytesOf(`[\w.:*\[\]-]`)}
	}
	return shape{escaped: escaped}
}

// span returns how many bytes at the start of a text may be in a value.
func (s *shape) span(text string) int {
	for i := 0; s.bytes != nil && i < len(text); i++ {
		if !s.bytes[text[i]] {
			return i
		}
	}
	return len(text)
}

func (s *shape) fit(value string) fit {
	switch {
	case s.span(value) < len(value):
		return never
	case s.length != 0 && len(value) != s.length:
		return partial
	case s.list:
		return fitList(value)
	case s.escaped:
		return fitEscaped(value)
	}
	return whole
}

func fitList(value string) fit {
	if strings.HasPrefix(value, ":") || strings.HasPrefix(value, " ") {
		return never
	}
	for rest := value; ; {
		at := strings.IndexByte(rest, ' ')
		switch {
		case at < 0 && strings.HasSuffix(rest, ","), at >= 0 && rest[at:] == " :":
			return partial
		case at < 0:
			return whole
		case strings.HasPrefix(rest[at:], " : "):
			rest = rest[at+len(" : "):]
		case at > 0 && rest[at-1] == ',':
			rest = rest[at+1:]
		default:
			return never
		}
	}
}

func fitEscaped(value string) fit {
	if strings.IndexByte(value, '"') < 0 && !strings.HasSuffix(value, `\`) {
		return whole
	}
	for i := 0; i < len(value); i++ {
		switch value[i] {
		case '"':
			return never
		case '\\':
			if i++; i == len(value) {
				return partial
			}
		}
	}
	return whole
}
