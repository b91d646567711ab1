package policy

import (
	"errors"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/settings"
)

type snippetAnnotation = annotation.Annotation[[]nginxconf.Directive]

// Snippets. What compiles becomes part of the policy; the rest, where allowed, part of nginx.conf.
var (
	ConfigurationSnippet = declareSnippet("configuration-snippet", "NGINX directives for each of the Ingress's paths.")
	ServerSnippet        = declareSnippet("server-snippet", "NGINX directives for the whole host.")
	authSnippet          = declareSnippet("auth-snippet", "NGINX directives for the call to auth-url.")
	streamSnippet        = declareSnippet("stream-snippet", "NGINX directives for the stream block. They always count as a raw snippet.").NotOnRoutes("use a TCPRoute or a UDPRoute")
)

func init() { register(first, readSnippets) }

func declareSnippet(name, help string) *snippetAnnotation {
	return annotation.New(name, "snippet", annotation.Critical, nginxconf.Parse, help).Protects().Reloads(annotation.IfRaw)
}

// Snippets is what an object's snippets come to, besides their part of its policy and profile.
type Snippets struct {
	// Server is the server-snippet if it compiles. RawServer is that snippet wherever raw ones are allowed, even if it compiles.
	Server    *snippet.Block
	RawServer *RawServer
	Stream    *model.Raw

	location *snippet.Block
	// ownChecks says that the raw directives authenticate by themselves.
	ownChecks, rawSatisfiesAny bool
}

// Location returns the compiled configuration-snippet, which is empty if there is none. s may be nil.
func (s *Snippets) Location() *snippet.Block {
	if s == nil || s.location == nil {
		return &snippet.Block{}
	}
	return s.location
}

// AllowsRaw reports whether the administrator lets snippets run as raw NGINX configuration.
func AllowsRaw(config *settings.Config) bool {
	return config.AllowSnippetAnnotations && config.AnnotationsRiskLevel == annotation.Critical.String()
}

// isSnippet exempts snippets from the check of risk. Reader.snippet judges them, as it knows all three switches.
func isSnippet(d *annotation.Declaration) bool { return d.Type == "snippet" }

// snippet returns a snippet's directives, if it has any and the administrator allows snippets.
func (in *Reader) snippet(a *snippetAnnotation) []nginxconf.Directive {
	switch {
	case !a.Has(in.Reader) || AllowsRaw(in.Config) || in.Config.AllowSafeSnippets:
		return a.Get(in.Reader)
	case in.Config.AllowSnippetAnnotations:
		in.Close(a.Name, diagnostic.Forbidden, "is of Critical risk, above the ConfigMap's annotations-risk-level of %s; have the administrator raise it, or set allow-safe-snippets.",
			in.Config.AnnotationsRiskLevel)
	default:
		in.Close(a.Name, diagnostic.Forbidden, "snippets are off; have the administrator set allow-safe-snippets, or allow-snippet-annotations with annotations-risk-level: Critical.")
	}
	return nil
}

func (in *Reader) refuseSnippet(name string, err error) {
	d := in.Close(name, diagnostic.Forbidden, "%v, and the administrator allows only snippets that compile (allow-safe-snippets); remove it.", err)
	if fault, ok := errors.AsType[*snippet.Error](err); ok && d.Line > 0 {
		d.Line += fault.Line // a snippet is written as a block, from the line after its key
	}
}

// refuseOnRoute is for snippets that do not compile. Raw directives may need a server block, which only an Ingress gets.
func (in *Reader) refuseOnRoute(locationErr, serverErr error, own []nginxconf.Directive) {
	const format = "%v, and a route can have only snippets that compile; remove it."
	if serverErr != nil {
		in.Close(ServerSnippet.Name, diagnostic.Unsupported, format, serverErr)
	}
	switch {
	case locationErr == nil:
	case in.compiles(own):
		in.Close("metadata.annotations", diagnostic.Unsupported,
			"the ConfigMap's location-snippet has a location that does not compile, and so cannot run on a route; have the administrator move it to server-snippet.")
	default:
		in.Close(ConfigurationSnippet.Name, diagnostic.Unsupported, format, locationErr)
	}
}

func (in *Reader) noteRaw(name string, why error) {
	in.Report(name, diagnostic.Note, diagnostic.Raw, "runs as raw NGINX configuration, so each change to it costs a reload: %v.", why)
}

func (in *Reader) compiles(location []nginxconf.Directive) bool {
	scope := in.Scope
	scope.Own = snippet.Variables(location)
	_, err := snippet.Compiler{Scope: scope, CheckRegex: in.engine.CheckRegex}.Compile(location, snippet.Location)
	return err == nil
}

func readSnippets(in *Reader) {
	location, server, stream := in.snippet(ConfigurationSnippet), in.snippet(ServerSnippet), in.snippet(streamSnippet)
	if text := in.Written(ServerSnippet.Name); text != "" {
		in.hostWide().serverSnippet = text
	}
	var auth []nginxconf.Directive
	if authURL.Has(in.Reader) {
		auth = in.snippet(authSnippet)
	}
	ownLocation := location
	if in.object.Name != "" || in.compiles(in.defaults.locationSnippet) { // what no Ingress serves can have no location of its own
		location = slices.Concat(location, in.defaults.locationSnippet)
	}
	if len(location) == 0 && server == nil && stream == nil && auth == nil {
		return
	}
	mayBeRaw := AllowsRaw(in.Config) || ownLocation == nil && server == nil
	in.out.Snippets = &Snippets{}
	readStreamSnippet(in, stream)

	notShared := func(names []string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(in.defaults.variables, name) })
	}
	declared := notShared(snippet.Variables(slices.Concat(server, location)))
	in.Scope.Own = slices.Concat(declared, notShared(snippet.Variables(auth)))
	compiler := snippet.Compiler{Scope: in.Scope, CheckRegex: in.engine.CheckRegex}
	locationBlock, locationErr := compiler.Compile(location, snippet.Location)
	serverBlock, serverErr := compiler.Compile(server, snippet.Server)
	if locationErr == nil && serverErr == nil {
		useCompiled(in, locationBlock, serverBlock, server != nil)
		if AllowsRaw(in.Config) && !in.OnRoute() {
			ofServer := snippet.Variables(server)
			in.out.Snippets.RawServer = newRawServer(in, server, slices.DeleteFunc(declared, func(name string) bool { return slices.Contains(ofServer, name) }))
		}
		return
	}
	if in.OnRoute() {
		in.refuseOnRoute(locationErr, serverErr, ownLocation)
		if server != nil && serverErr == nil { // the host's other routes may depend on it
			in.out.Snippets.Server = serverBlock
		}
		return
	}
	if locationErr != nil && !mayBeRaw && in.compiles(ownLocation) && !in.compiles(in.defaults.locationSnippet) {
		own := ConfigurationSnippet
		if ownLocation == nil {
			own = ServerSnippet
		}
		in.Close(own.Name, diagnostic.Forbidden, "would have to run raw, beside a location in the ConfigMap's location-snippet that does not compile, "+
			"and the administrator allows only snippets that compile; remove it, or have that location moved to the ConfigMap's server-snippet.")
		locationErr = nil
	}
	for _, fault := range []struct {
		name string
		err  error
	}{{ConfigurationSnippet.Name, locationErr}, {ServerSnippet.Name, serverErr}} {
		if fault.err != nil && mayBeRaw {
			in.noteRaw(fault.name, fault.err)
		} else if fault.err != nil {
			in.refuseSnippet(fault.name, fault.err)
		}
	}
	if mayBeRaw {
		// The two share variables and inherit from each other, so they go raw together.
		in.Scope.Own, in.Scope.Native = in.Scope.Own[len(declared):], slices.Concat(in.Scope.Native, declared)
		useRaw(in, location, server)
	} else if server != nil {
		in.out.Snippets.Server = serverBlock
	}
}

func useCompiled(in *Reader, location, server *snippet.Block, hasServer bool) {
	for _, block := range []*snippet.Block{location, server} {
		if block.ServerTokens == "off" && in.Config.ServerTokens {
			block.Response.Set = append(block.Response.Set, model.HeaderEdit{Header: model.Header{Name: "Server", Value: model.Literal("nginx")}})
		}
	}
	in.out.Snippets.location = location
	if hasServer {
		in.out.Snippets.Server = server
	}
	if server.RequestHeaders != nil {
		in.Warn(ServerSnippet.Name, diagnostic.NoEffect, "proxy_set_header has no effect there, as in ingress-nginx, since each path sets its own headers; move it to configuration-snippet.")
	}
	policy := in.policy
	policy.Script, policy.InputHeaders, policy.Quiet = slices.Clone(location.Script), location.InputHeaders, location.Quiet
	policy.Response = snippet.Inherit(nil, &location.Response)
	// NGINX's other protocols take no notice of proxy_set_header.
	if protocol, _ := backendProtocol.Lookup(in.Reader); location.RequestHeaders != nil && !strings.Contains(protocol, "GRPC") && protocol != "FCGI" {
		in.request().Headers = location.RequestHeaders
	}
}

func readStreamSnippet(in *Reader, list []nginxconf.Directive) {
	if list == nil {
		return
	}
	if !AllowsRaw(in.Config) {
		in.Close(streamSnippet.Name, diagnostic.Forbidden, "can only run raw, and the administrator allows only snippets that compile; use the TCP and UDP services' ConfigMaps.")
		return
	}
	raw := &model.Raw{Text: nginxconf.Format(list), Source: in.object.Source()}
	raw.ID = model.Digest("stream", in.object.Path(), raw.Text)
	if err := in.engine.Refusal(model.BlockSubject, raw.ID); err != nil {
		in.Close(streamSnippet.Name, diagnostic.BadValue, "%s", Refused(err, in.Written(streamSnippet.Name), streamSnippet.Name, in.Config.StreamSnippet))
	}
	in.out.Snippets.Stream = raw
}
