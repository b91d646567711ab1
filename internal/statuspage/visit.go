package statuspage

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/internal/model"
)

// visit is one request for a page.
type visit struct {
	*site
	began    time.Time
	form     url.Values
	question question
	// traces holds what NGINX would do with the URLs that the search may stand for.
	traces []*inspect.Explanation
	// explains is a link for the first of them that has a host, or for a URL that was plainly meant as one.
	explains string

	overview Overview
	backends map[string]*inspect.Backend
}

// newVisit returns a visit with an empty overview if the source fails.
func (s *site) newVisit(ctx context.Context, r *http.Request, of tab) (*visit, error) {
	v := &visit{site: s, began: time.Now(), form: r.URL.Query(), backends: map[string]*inspect.Backend{}}
	v.question = question{Tab: of, Search: parseSearch(v.form.Get("q"))}
	v.question.Page, _ = strconv.Atoi(v.form.Get("page")) // anything else is the first
	if r.URL.Path == "/host" {
		v.question.Host = cmp.Or(v.form.Get("name"), model.DefaultHost)
	}
	v.route(ctx)
	asked, err := json.Marshal(v.question)
	if err == nil {
		v.overview, err = s.source(ctx, string(asked))
	}
	return v, err
}

// route has NGINX's router find the hosts for a search, so that wildcards and aliases mean what they do for traffic.
func (v *visit) route(ctx context.Context) {
	s := &v.question.Search
	for _, target := range s.urls() {
		e, err := v.nginx.Trace(ctx, inspect.Request{URL: target})
		if err != nil { // then it was only text
			continue
		}
		// Any word would find the default host, and so would a pod's URL from the error log.
		if _, isAddress := s.address(); e.Host != model.DefaultHost || s.url.Scheme != "" && !isAddress {
			s.Routed, v.traces = append(s.Routed, e.StoredHost), append(v.traces, e)
			v.explains = cmp.Or(v.explains, explainLink(inspect.Request{URL: target}))
		}
	}
}

// pager links to the other pages.
type pager struct {
	pageRange
	Previous, Next string
}

func (v *visit) pager() pager {
	p := pager{pageRange: v.overview.Range}
	link := func(to int) string {
		form := maps.Clone(v.form)
		form.Set("page", strconv.Itoa(to))
		return "?" + form.Encode()
	}
	if p.First > 1 {
		p.Previous = link(p.Page - 1)
	}
	if p.Last < p.Total {
		p.Next = link(p.Page + 1)
	}
	return p
}

// lead is a link to what a search finds elsewhere.
type lead struct{ Text, Link string }

func (v *visit) leads() (leads []lead) {
	if v.question.Search.Text == "" || v.question.Host != "" {
		return nil
	}
	for _, other := range []tab{hostsTab, portsTab, backendsTab, certificatesTab, diagnosticsTab} {
		if found := v.overview.Found[other]; found > 0 && other != v.question.Tab {
			noun := string(other)
			if found == 1 {
				noun = strings.TrimSuffix(noun, "s")
			}
			if other == backendsTab {
				noun += " not ready"
			}
			leads = append(leads, lead{strconv.Itoa(found) + " " + noun, other.path() + "?q=" + url.QueryEscape(v.form.Get("q"))})
		}
	}
	return leads
}

func (t tab) path() string {
	if t == hostsTab {
		return "/"
	}
	return "/" + string(t)
}

func (v *visit) diagnostics(context.Context) (any, error) { return v.overview.Diagnostics, nil }
