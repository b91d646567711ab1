package accesslog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLine is the length in bytes of the longest line that is read. NGINX's limits on a request keep its lines far shorter.
const MaxLine = 1 << 20

// Kind is what a line is.
type Kind int

// The kinds of line.
const (
	Request Kind = iota
	Other        // a message of the controller or of NGINX, or a TCP or UDP connection
	Bad
)

// Scanner reads a log line by line, in constant memory.
type Scanner struct {
	// The current line. Its Number counts from 1, and Values is set for a Request.
	Number int
	Kind   Kind
	Text   string
	Values []string

	format, stream *Format
	streamValues   []string
	input          *bufio.Reader
	err            error
}

// NewScanner reads plain text, UTF-16 with a BOM, or gzip of either. stream is the format of the TCP and UDP log.
func NewScanner(input io.Reader, format, stream *Format) *Scanner {
	s := &Scanner{format: format, stream: stream, Values: make([]string, len(format.Names)), streamValues: make([]string, len(stream.Names))}
	buffered := bufio.NewReaderSize(input, 64<<10)
	input = buffered
	if start, _ := buffered.Peek(2); string(start) == "\x1f\x8b" { // reading on will give the error again
		input, s.err = gzip.NewReader(buffered)
	}
	s.input = bufio.NewReaderSize(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), MaxLine)
	return s
}

// Err returns what ended the log before its end.
func (s *Scanner) Err() error {
	if errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}

// Scan goes on to the next line that is not empty, and reports whether there is one.
func (s *Scanner) Scan() bool {
	text, tooLong, found := s.read()
	for found && strings.TrimSpace(text) == "" {
		text, tooLong, found = s.read()
	}
	if !found {
		return false
	}
	s.Text, s.Kind = text, Bad
	if tooLong {
		return true
	}
	inner, continues := unwrap(text)
	for continues && len(inner) < MaxLine {
		text, _, _ = s.read()
		text, continues = unwrap(text)
		inner += text
	}
	// The format itself may start with a time, which unwrap has then taken off.
	if whole := withoutPod(s.Text); s.matches(inner) || whole != inner && s.matches(whole) {
		s.Kind = Request
	} else if inner = strings.TrimSpace(inner); inner == "" || message.MatchString(inner) || len(s.stream.Names) > 0 && s.stream.Match(inner, s.streamValues) {
		s.Kind = Other
	}
	return true
}

// matches allows for spaces at the ends of a line, which an editor may have added, or a variable with no value may have left.
func (s *Scanner) matches(line string) bool {
	trimmed := strings.TrimSpace(line)
	return s.format.Match(trimmed, s.Values) || trimmed != line && s.format.Match(line, s.Values)
}

func (s *Scanner) read() (text string, tooLong, found bool) {
	if s.err != nil {
		return "", false, false
	}
	var line []byte
	line, s.err = s.input.ReadSlice('\n')
	if len(line) == 0 || s.Err() != nil && !errors.Is(s.err, bufio.ErrBufferFull) { // half a line could pass for a whole one
		return "", false, false
	}
	s.Number++
	text = strings.TrimPrefix(string(bytes.TrimRight(line, "\r\n")), "\ufeff") // files that were joined have one each
	for errors.Is(s.err, bufio.ErrBufferFull) {
		tooLong = true
		_, s.err = s.input.ReadSlice('\n')
	}
	return text, tooLong, true
}

// message matches what else a controller's pod prints: klog, NGINX's errors with Lua's tracebacks, the banner of
// ingress-nginx, and kubectl's own remarks.
var message = regexp.MustCompile(`^(?:[IWEF]\d{4} \d\d:|\d{4}/\d\d/\d\d \d\d:|nginx(?: version)?: |stack traceback:|coroutine \d+:|\[C\]: |\S+:\d+: in ` +
	`|-{10,}$|NGINX Ingress controller|(?:Release|Build|Repository): |Defaulted container |Found \d+ pods, )`)

// withoutPod takes off what `kubectl logs --prefix` adds.
func withoutPod(line string) string {
	if strings.HasPrefix(line, "[pod/") {
		_, line, _ = strings.Cut(line, "]")
		return strings.TrimPrefix(line, " ")
	}
	return line
}

// unwrap takes off what kubectl logs and the files of container runtimes put before a line. A runtime cuts a long line into several.
func unwrap(line string) (inner string, continues bool) {
	line = withoutPod(line)
	if len(line) < len("2006-01-02T15:04:05Z") || line[4] != '-' || line[7] != '-' || line[10] != 'T' || line[13] != ':' {
		return line, false
	}
	_, line, _ = strings.Cut(line, " ")
	if stream, rest, _ := strings.Cut(line, " "); stream == "stdout" || stream == "stderr" {
		tag, rest, _ := strings.Cut(rest, " ")
		return rest, tag == "P"
	}
	return line, false
}
