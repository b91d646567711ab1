// Package statuspage serves a read-only page about one controller, for kubectl port-forward.
//
// It keeps nothing between requests, and has no scripts. The compiler's memory answers a
// search, and NGINX is asked only about the rows on show, so a look never stalls a worker.
package statuspage

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/internal/version"
)

//go:embed *.html style.css
var files embed.FS

const (
	contentPolicy = "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	nginxTimeout  = 10 * time.Second
)

type site struct {
	source Source
	nginx  *inspect.Client
	// building lets one page at a time take memory.
	building sync.Mutex
}

// Handler serves the page, and beside it the API of the commands. It has no authentication, so listen on loopback only.
func Handler(source Source, nginx *inspect.Client, api http.Handler) http.Handler {
	s := &site{source: source, nginx: nginx}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.page(hostsTab, (*visit).hosts))
	mux.Handle("GET /host", s.page(hostsTab, (*visit).host))
	mux.Handle("GET /ports", s.page(portsTab, (*visit).ports))
	mux.Handle("GET /backends", s.page(backendsTab, (*visit).unready))
	mux.Handle("GET /certificates", s.page(certificatesTab, (*visit).certificates))
	mux.Handle("GET /diagnostics", s.page(diagnosticsTab, (*visit).diagnostics))
	mux.Handle("GET /explain", s.page(explainTab, (*visit).explain))
	mux.Handle(inspect.APIPath, api)
	mux.Handle("GET /style.css", http.FileServerFS(files))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A site whose name has been pointed at loopback could otherwise read the page through its visitor's browser.
		if name := (&url.URL{Host: r.Host}).Hostname(); !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, strings.ToLower(name)) {
			http.Error(w, "Open this page under the name localhost.", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// pageData is what layout.html gets.
type pageData struct {
	Tab          tab
	Pod, Version string
	Form         url.Values
	Summary      summary
	Rejected     sample[diagnostic.Diagnostic]
	Pager        pager
	// Leads and Explains are further links for a search.
	Leads    []lead
	Explains string
	Error    string
	// View is for the tab's own template.
	View any
}

func (s *site) page(of tab, view func(*visit, context.Context) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		status, html, err := s.build(r, of, view)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(status)
		_, _ = w.Write(html) // the browser may have gone
	}
}

func (s *site) build(r *http.Request, of tab, view func(*visit, context.Context) (any, error)) (status int, html []byte, err error) {
	s.building.Lock()
	defer s.building.Unlock()
	ctx, cancel := context.WithTimeout(r.Context(), nginxTimeout)
	defer cancel()

	v, sourceErr := s.newVisit(ctx, r, of)
	data := pageData{Tab: of, Version: version.String(), Form: v.form, Summary: v.overview.Summary, Rejected: v.overview.Rejected}
	data.Pod, _ = os.Hostname() // it only labels the page
	data.View, err = view(v, ctx)
	data.Pager, data.Leads, data.Explains, status = v.pager(), v.leads(), v.explains, http.StatusOK
	if sourceErr != nil && of != explainTab { // an explanation needs only NGINX
		status, data.Error = http.StatusServiceUnavailable, "Nothing can be listed: "+sourceErr.Error()+". The command genkan routes still works."
	} else if _, mistake := errors.AsType[inspect.RequestError](err); mistake {
		status, data.Error = http.StatusBadRequest, err.Error()
	} else if err != nil {
		status, data.Error = http.StatusServiceUnavailable, "NGINX does not answer: "+err.Error()
	}

	layout, err := template.New("layout.html").Funcs(functions).ParseFS(files, "layout.html", "parts.html", string(of)+".html")
	if err != nil {
		return 0, nil, err
	}
	var page bytes.Buffer
	err = layout.Execute(&page, data)
	return status, page.Bytes(), err
}
