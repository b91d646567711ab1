package policy

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/value"
)

// The CORS annotations. Origins are matched per request in lua/genkan/filters/cors.lua.
var (
	enableCORS  = annotation.Bool("enable-cors", annotation.Low, "Answer CORS preflight requests, and add CORS headers to responses.")
	corsOrigins = annotation.New("cors-allow-origin", "origins", annotation.Medium, parseOrigins,
		"The origins that CORS allows. * means all, and the * in https://*.example.com matches one label.").Default("*")
	corsMethods = annotation.New("cors-allow-methods", "names", annotation.Medium, parseNameList, "The methods that CORS allows.").
			Default("GET, PUT, POST, DELETE, PATCH, OPTIONS")
	corsHeaders = annotation.New("cors-allow-headers", "names", annotation.Medium, parseNameList, "The request headers that CORS allows.").
			Default("DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization")
	corsExpose      = annotation.New("cors-expose-headers", "names", annotation.Medium, parseExposedNames, "The response headers that CORS lets scripts read.")
	corsCredentials = annotation.Bool("cors-allow-credentials", annotation.Low, "Allow cookies and other credentials in CORS requests.").Default("true")
	corsMaxAge      = annotation.Age("cors-max-age", annotation.Low, "How long a browser may cache the answer to a CORS preflight request.").Default("1728000")
)

var (
	originSyntax = regexp.MustCompile(`^(?:null|[a-z][a-z0-9+.-]*://(?:\*\.)?(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d+)?)$`)
	bareHost     = regexp.MustCompile(`^(?:\*\.)?[\w.-]+(?::\d+)?$`)

	// As in ingress-nginx, only exposed headers may be a star. Browsers take it literally
	// beside credentials, so it would allow less than the default lists do.
	parseNameList     = onOneLine(value.Matching(`[\w., -]+`, "a list of names, separated by commas"))
	parseExposedNames = onOneLine(value.Matching(`[\w*., -]+`, "a list of names, separated by commas, or *"))
)

func init() { register(normal, readCORS) }

// onOneLine keeps a list as written, but for line breaks.
func onOneLine(parse func(string) (string, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		return parse(strings.NewReplacer("\r", "", "\n", " ").Replace(text))
	}
}

// parseOrigins draws ingress-nginx's line: a host with no scheme is only left out, but
// anything else that is no origin, such as $http_origin, makes the default apply.
func parseOrigins(text string) ([]string, error) {
	return value.Each(value.Fields(text), func(origin string) (string, error) {
		if origin != "*" && !originSyntax.MatchString(strings.ToLower(origin)) && !bareHost.MatchString(origin) {
			return "", fmt.Errorf("has %s, which is not an origin; write for example https://example.com, with no final slash", value.Quote(origin))
		}
		return origin, nil
	})
}

func readCORS(in *Reader) {
	if !enableCORS.Get(in.Reader) {
		return
	}
	cors := &model.CORS{}
	for _, origin := range corsOrigins.Get(in.Reader) {
		switch lower := strings.ToLower(origin); {
		case origin == "*":
			cors.AnyOrigin = true
		case originSyntax.MatchString(lower):
			cors.Origins = append(cors.Origins, lower)
		default:
			in.Warn(corsOrigins.Name, diagnostic.BadValue, "%s has no scheme; write for example https://example.com. It is left out.", value.Quote(origin))
		}
	}
	add := func(name, text string) {
		if text != "" {
			cors.Headers = append(cors.Headers, model.Header{Name: "Access-Control-" + name, Value: model.Literal(text)})
		}
	}
	if corsCredentials.Get(in.Reader) {
		add("Allow-Credentials", "true")
	}
	add("Allow-Methods", corsMethods.Get(in.Reader))
	add("Allow-Headers", corsHeaders.Get(in.Reader))
	add("Expose-Headers", corsExpose.Get(in.Reader))
	add("Max-Age", fmt.Sprint(int64(corsMaxAge.Get(in.Reader).Seconds())))
	in.policy.CORS = cors
}

var readsOrigin = regexp.MustCompile(`(?i)\bhttp_origin\b`)

// corsBeforeSnippet overwrites $http_origin as ingress-nginx does, which raw snippets rely on, also for a preflight.
func corsBeforeSnippet(in *Reader) string {
	own, _ := nginxconf.Parse(in.profile.Snippet)
	if cors := in.policy.CORS; cors != nil && cors.AnyOrigin && nginxconf.Mentions(own, readsOrigin) {
		return "set $http_origin *;\n"
	}
	return ""
}
