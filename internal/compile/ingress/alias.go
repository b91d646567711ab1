package ingress

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

var (
	serverAlias = annotation.New("server-alias", "host names", annotation.High, parseAliases,
		"Further names for the host: plain names, names with a wildcard at either end, or ~regexes.").NotOnRoutes("list the names in spec.hostnames")
	fromToWWW = annotation.Bool("from-to-www-redirect", annotation.Low, "Redirect www.HOST to HOST or, if the Ingress's host starts with www, the other way round.")
)

func parseAliases(text string) ([]string, error) {
	return value.Each(value.Fields(text), func(alias string) (string, error) {
		if len(alias) > 1 && alias[0] == '~' {
			return alias, nil
		}
		alias = strings.ToLower(alias)
		// Unlike a rule's host, an alias may hold underscores.
		if !isHostName(strings.ReplaceAll(strings.TrimSuffix(alias, ".*"), "_", "x")) || alias == model.DefaultHost {
			return "", fmt.Errorf("has %s, which is not a host's name; write for example www.example.com, example.org", value.Quote(alias))
		}
		return alias, nil
	})
}

// aliasPattern returns the regex that an alias stands for, or "" for a plain name.
// Unlike a rule's, its wildcard spans labels, as in NGINX's server_name.
func aliasPattern(alias string) string {
	if regex, found := strings.CutPrefix(alias, "~"); found {
		return regex
	}
	if !strings.Contains(alias, "*") {
		return ""
	}
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(alias), `\*`, ".+") + "$"
}

func readAliases(in *reader) {
	if fromToWWW.Get(in.Reader) {
		in.hostWide().www = true
	}
	for _, alias := range serverAlias.Get(in.Reader) {
		if alias[0] == '~' {
			if err := in.view.CheckRegex(alias[1:]); err != nil {
				in.Warn(serverAlias.Name, diagnostic.BadValue, "%s is not a regex: %v. It is ignored.", value.Quote(alias), err)
				continue
			}
		}
		in.hostWide().aliases = append(in.hostWide().aliases, alias)
	}
}

// gatherForAlias makes the host a copy of a host of the oldest Ingress that has it as an alias:
// of the first by name, whose server block comes first in ingress-nginx.
func (b *hostBuilder) gatherForAlias(claimants []*ingress) bool {
	for _, ing := range claimants {
		if !slices.Contains(ing.hostWide.aliases, b.host.Name) || len(ing.rules) == 0 {
			continue
		}
		first := slices.MinFunc(ing.rules, func(x, y rule) int { return strings.Compare(x.host, y.host) })
		if primary := b.peek(first.host); slices.Contains(primary.members, ing) {
			b.addCanaries(nil)
			b.ruleHost, b.members, b.canaries, b.aliasOwner = primary.ruleHost, primary.members, primary.canaries, ing
			return true
		}
	}
	return false
}

func (b *hostBuilder) warnOfTakenAlias(claimants []*ingress) {
	for _, ing := range claimants {
		if slices.Contains(ing.hostWide.aliases, b.host.Name) && !ing.rulesFor(b.host.Name) && len(b.members) > 0 {
			b.report(ing, serverAlias.Name, diagnostic.Warning, diagnostic.NoEffect, "%s is a host of Ingress %s, which serves it.", b.host.Name, b.members[0].Path())
		}
	}
}

// addPatterns lists the aliases that are patterns: wildcards from the longest, then regexes.
func (b *hostBuilder) addPatterns(claimants []*ingress) {
	for _, ing := range claimants {
		for _, alias := range ing.hostWide.aliases {
			if regex := aliasPattern(alias); regex != "" {
				b.host.Patterns = append(b.host.Patterns, model.HostPattern{Regex: regex, Host: alias, Namespace: ing.Namespace})
			}
		}
	}
	rank := func(p model.HostPattern) int {
		if p.Host[0] == '~' {
			return 0
		}
		return len(p.Host)
	}
	slices.SortStableFunc(b.host.Patterns, func(x, y model.HostPattern) int { return rank(y) - rank(x) })
}

func wwwCounterpart(host string) string {
	if host == model.DefaultHost || host[0] == '*' {
		return ""
	}
	if bare, found := strings.CutPrefix(host, "www."); found {
		return bare
	}
	return "www." + host
}

func (b *hostBuilder) buildWWWRedirect(claimants []*ingress) bool {
	for _, ing := range claimants {
		at := slices.IndexFunc(ing.rules, func(r rule) bool { return wwwCounterpart(r.host) == b.host.Name })
		if !ing.hostWide.www || at < 0 {
			continue
		}
		b.addCanaries(nil)
		target := ing.rules[at].host
		if _, certificate := b.peek(target).findCertificate(); covers(certificate, b.host.Name) {
			b.host.Certificate, b.record.Certificate = certificate.Name, certificate
		}
		code, _ := strconv.Atoi(b.Config().HTTPRedirectCode)
		location := model.Template{"", "pass_access_scheme", "://" + target, "genkan_port_suffix", "", "genkan_trimmed_uri", ""}
		redirect := &model.Policy{Source: ing.Source(), Script: []model.Step{{Return: &model.Return{Code: code, Location: location, Annotation: fromToWWW.Name}}}}
		b.host.Routes = []model.Route{{Prefix: "/", Path: "/", Origin: model.ByWWWRedirect, Policy: b.ownPolicy(redirect)}}
		b.shieldFromWildcard()
		return true
	}
	return false
}
