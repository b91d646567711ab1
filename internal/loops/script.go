package loops

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
)

// unknown stands in a text for the value of a variable that only a real request has.
const unknown = "\x00"

// maxText is NGINX's usual limit for a request line.
const maxText = 8 << 10

// script is a request under way, as in lua/genkan/filters/script.lua.
type script struct {
	request
	search *search
	// uri and args are the path and the query, once rewrites have changed them.
	uri, args string
	// captures are those of the last regex. They are nil if they are not known.
	captures []string
	own      map[string]string
}

func (f *search) newScript(r request) *script {
	return &script{request: r, search: f, uri: r.path, args: r.query, own: map[string]string{}}
}

func (s *script) enterRoute() {
	if regex := s.route.Regex; regex != nil {
		s.captures, _ = s.search.matchRoute(regex, s.uri)
	}
}

// run returns the step that has settled the request, with its redirect. A step whose effect is not known settles it too.
func (s *script) run(steps []model.Step) (last model.Step, location string, settled bool) {
	for _, step := range steps {
		if s.search.work++; s.search.work > MaxWork {
			return step, "", true
		}
		switch {
		case step.Return != nil:
			if step.Return.Code/100 == 3 {
				location = s.expand(step.Return.Location)
			}
			return step, location, true
		case step.Break:
			return step, "", false
		case step.Set != nil && step.Set.Name == "args":
			s.args = s.expand(step.Set.Value)
		case step.Set != nil:
			s.own[step.Set.Name] = s.expand(step.Set.Value)
		case step.If != nil:
			holds, known := s.test(step.If)
			if !known && len(step.If.Steps) > 0 { // else it only adds headers
				return step, "", true
			}
			if !holds || !known {
				continue
			}
			if last, location, settled = s.run(step.If.Steps); settled || last != (model.Step{}) {
				return last, location, settled
			}
		default:
			if location, matched, known := s.rewrite(step.Rewrite); matched || !known {
				return step, location, !known || location != "" || step.Rewrite.Flag != "break"
			}
		}
	}
	return model.Step{}, "", false
}

func (s *script) test(condition *model.If) (holds, known bool) {
	subject, other := s.expand(condition.Subject), s.expand(condition.Equals)
	known = !strings.Contains(subject+other, unknown)
	switch {
	case condition.Regex != "":
		s.captures, known = s.search.find(condition.Regex, subject)
		holds = s.captures != nil
	case condition.Equals != nil:
		holds = subject == other
	default:
		holds = subject != "" && subject != "0"
	}
	return holds != condition.Not, known
}

func (s *script) rewrite(step *model.Rewrite) (location string, matched, known bool) {
	regex := step.Regex
	if regex == "" {
		regex = cmp.Or(s.route.RewriteFrom, "(?i)"+s.route.Path)
	}
	if s.captures, known = s.search.find(regex, s.uri); s.captures == nil {
		return "", false, known
	}
	path, query := s.expand(step.Path), s.expand(step.Query)
	if !step.DropQuery && s.args != "" {
		query = strings.TrimPrefix(query+"&"+s.args, "&")
	}
	if step.Redirect != 0 {
		return path + "?" + query, true, true
	}
	s.uri, s.args = path, query
	return "", true, !strings.Contains(path, unknown)
}

func (s *script) expand(template model.Template) (text string) {
	for i, part := range template {
		if i%2 == 1 {
			part = s.variable(part)
		}
		if s.search.work += 1 + len(text)/256; len(text)+len(part) > maxText {
			return unknown
		}
		text += part
	}
	return text
}

func (s *script) variable(name string) string {
	target := strings.TrimSuffix(s.path+"?"+s.query, "?")
	switch name {
	case "host":
		return s.hostname
	case "http_host", "best_http_host":
		return s.hostname + s.port
	case "server_name":
		_, hostname := model.SplitHostName(s.host.Name)
		return hostname
	case "genkan_port_suffix":
		return s.port
	case "scheme", "pass_access_scheme":
		if s.search.balancer && (name == "scheme" || !s.search.KnowsScheme) {
			return "http"
		}
		return s.scheme
	case "request_method":
		return "GET"
	case "request_uri":
		return target
	case "genkan_trimmed_uri":
		return strings.TrimSuffix(target, "/")
	case "uri", "document_uri":
		return s.uri
	case "args", "query_string":
		return s.args
	case "is_args":
		return "?"[:min(1, len(s.args))]
	}
	if number, err := strconv.Atoi(name); err == nil && number < len(s.captures) {
		return s.captures[number]
	} else if value, set := s.own[name]; set {
		return value
	}
	return unknown
}

// costly matches the repeats that Go's regexp would write out many times over.
var costly = regexp.MustCompile(`\)\{|\{[\d,]*\d{3}`)

// find matches in linear time, and so does not know the result of PCRE's lookarounds and backreferences.
func (f *search) find(pattern, subject string) (captures []string, known bool) {
	const compileWork = 20 // for each byte
	regex, tried := f.regexes[pattern]
	if !tried {
		if f.work += compileWork * len(pattern); f.work < MaxWork && !costly.MatchString(pattern) {
			regex, _ = regexp.Compile(pattern)
		}
		f.regexes[pattern] = regex
	}
	if f.work += 1 + len(pattern)*len(subject)/64; regex == nil || f.work > MaxWork || strings.Contains(subject, unknown) {
		return nil, false
	}
	return regex.FindStringSubmatch(subject), true
}
