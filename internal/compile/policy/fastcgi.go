package policy

import (
	"maps"
	"regexp"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// FastCGI. The parameters' names are part of the profile; lua/genkan/filters/fastcgi.lua sets their values.
var (
	fastCGIIndex  = annotation.Text("fastcgi-index", annotation.Medium, "The file name that is appended to FastCGI's SCRIPT_NAME when the path ends in a slash.")
	fastCGIParams = annotation.Ref("fastcgi-params-configmap", "ConfigMap", annotation.Medium, "A ConfigMap of further FastCGI parameters, such as SCRIPT_FILENAME.").Protects().Reloads(annotation.NewProfile)
)

// MaxFastCGIParams bounds the variables that nginx.conf declares for them.
const MaxFastCGIParams = 64

var (
	paramName = regexp.MustCompile(`^[A-Z0-9_]{1,64}$`)
	// originalParam matches the values that ingress-nginx accepts.
	originalParam = regexp.MustCompile(`^[\w./${}-]*$`)
)

func init() { register(normal, readFastCGI) }

func readFastCGI(in *Reader) {
	if in.profile.Protocol != model.FCGI {
		return
	}
	in.policy.FastCGI = &model.FastCGI{Index: fastCGIIndex.Get(in.Reader)}
	ref, set := fastCGIParams.Lookup(in.Reader)
	if !set {
		return
	}
	params := in.smallData(fastCGIParams.Name, store.KindConfigMap, ref)
	if params == nil {
		return
	}
	if len(params.Values) > MaxFastCGIParams {
		in.Close(fastCGIParams.Name, diagnostic.BadValue, "%s has more than %d parameters.", params.Key, MaxFastCGIParams)
		return
	}
	scope := in.Scope
	scope.Native = slices.Concat(scope.Native, []string{"fastcgi_script_name", "fastcgi_path_info", "document_root"})
	for _, name := range slices.Sorted(maps.Keys(params.Values)) {
		template, err := scope.Text(params.Values[name])
		switch {
		case !paramName.MatchString(name):
			in.Close(fastCGIParams.Name, diagnostic.BadValue, "%s has the key %s; name parameters with A to Z, digits and underscores.", params.Key, value.Quote(name))
		case err != nil:
			in.Close(fastCGIParams.Name, diagnostic.BadValue, "%s of %s %v.", name, params.Key, err)
		default:
			if !originalParam.MatchString(params.Values[name]) {
				in.Differs(fastCGIParams.Name, "ingress-nginx drops the whole Ingress because of the value of %s in %s. Genkan serves it, with that value.", name, params.Key)
			}
			in.profile.Params = append(in.profile.Params, name)
			in.policy.FastCGI.Params = append(in.policy.FastCGI.Params, template)
		}
	}
}
