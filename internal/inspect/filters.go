package inspect

import (
	"regexp"

	"github.com/genkan-ingress/genkan/internal/model"
)

// fixedSteps holds, by their names in Lua, the steps that no field of a policy configures.
// Every other step describes itself; see model.Filter.
var fixedSteps = map[string]struct{ name, detail string }{
	"blockList":            {"block-list", "the ConfigMap blocks this address, user agent or referer"},
	"rawServerSnippet":     {"raw-snippet", "NGINX runs the host's server-snippet itself, and it may change all that follows"},
	"rawSnippet":           {"raw-snippet", "NGINX runs the configuration-snippet itself, and it may change all that follows"},
	"waf":                  {"waf", "ModSecurity inspects the request"},
	"commonRequestHeaders": {"request", "sets the ConfigMap's proxy-set-headers"},
	"token":                {"token", "would verify the token or the session, which is taken to pass"},
	"hsts":                 {"hsts", "sets Strict-Transport-Security"},
	"commonHeaders":        {"response-headers", "sets the ConfigMap's add-headers"},
}

func filterNames(policy *model.Policy) (names []string) {
	for _, filter := range model.Filters() {
		if !filter.Unlisted && filter.UsedBy(policy) {
			names = append(names, filter.Name)
		}
	}
	return names
}

// signInStep is external auth when redirects are followed, if it has a sign-in page.
const signInStep = "signIn"

var urlPassword = regexp.MustCompile(`(://[^/:@\s]*):[^/\s]*@`)

// describeStep puts a step that Lua reports into words. A step that it does not know keeps its name from Lua.
func describeStep(step Step, policy *model.Policy) Step {
	if fixed, found := fixedSteps[step.Filter]; found {
		step.Filter, step.Detail = fixed.name, fixed.detail
	} else if filter, found := model.FindFilter(step.Filter); found {
		step.Filter, step.Detail = filter.Name, filter.Describe(policy)
	} else if step.Filter == "externalAuth" { // Lua gives the URL, with its variables filled in
		step.Filter, step.Detail = "external-auth", "would ask "+step.Detail+", and is taken to admit"
	} else if step.Filter == signInStep {
		step.Filter, step.Detail = "external-auth", "would ask "+step.Detail+", and is taken to refuse a client that has not signed in"
	}
	step.Detail = urlPassword.ReplaceAllString(step.Detail, "$1:xxxxx@")
	return step
}
