package compile

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/genkan-ingress/genkan/internal/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// The CORS annotations. Origins are matched per request in lua/filters/cors.lua.
var (
	enableCORS  = annotation.Bool("enable-cors", annotation.Low, "Answer preflights and add CORS headers.")
	corsOrigins = annotation.New("cors-allow-origin", "origins", annotation.Medium, func(text string) ([]string, error) { return value.Fields(text), nil },
		"The origins to allow; * is all, and https://*.example.com one label.").Default("*")
	corsMethods = annotation.New("cors-allow-methods", "names", annotation.Medium, parseNameList, "The methods to allow.").
			Default("GET, PUT, POST, DELETE, PATCH, OPTIONS")
	corsHeaders = annotation.New("cors-allow-headers", "names", annotation.Medium, parseNameList, "The request headers to allow.").
			Default("DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization")
	corsExpose      = annotation.New("cors-expose-headers", "names", annotation.Medium, parseNameList, "The response headers that scripts may read.")
	corsCredentials = annotation.Bool("cors-allow-credentials", annotation.Low, "Allow cookies and other credentials.").Default("true")
	corsMaxAge      = annotation.Seconds("cors-max-age", annotation.Low, "How long a browser may cache a preflight.").Default("1728000")
)

var (
	originSyntax = regexp.MustCompile(`^(?:null|[a-z][a-z0-9+.-]*://(?:\*\.)?(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d+)?)$`)
	nameList     = value.Matching(`[\w*., -]+`, "a list of names, separated by commas")
)

// parseNameList keeps the list as written, but for line breaks.
func parseNameList(text string) (string, error) {
	return nameList(strings.NewReplacer("\r", "", "\n", " ").Replace(text))
}

func readCORS(in *reader) {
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
			in.Warn(corsOrigins.Name, diagnostic.BadValue, "%s is not an origin; write for example https://example.com, with no path. It is left out.", value.Quote(origin))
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
