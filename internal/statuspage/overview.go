package statuspage

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
)

// tab is the name of a tab, and of its template.
type tab string

const (
	hostsTab        tab = "hosts"
	portsTab        tab = "ports"
	backendsTab     tab = "backends"
	certificatesTab tab = "certificates"
	diagnosticsTab  tab = "diagnostics"
	explainTab      tab = "explain"
)

const (
	// cardsPerPage is for the rows that NGINX is asked about.
	cardsPerPage, rowsPerPage = 25, 100
	// sampleSize is how many items of a list within a row are named.
	sampleSize = 5
)

// question is what a page asks the compiler.
type question struct {
	Tab    tab
	Page   int
	Search search
	// Host keeps the hosts to this one, whatever the search.
	Host string
}

// Overview is the compiler's answer: the rows of one page of one tab, and figures for all. It holds no key.
type Overview struct {
	Summary summary
	// Found counts the rows that match the search, by tab.
	Found map[tab]int
	Range pageRange
	// Rejected says which manifest files are not served.
	Rejected sample[diagnostic.Diagnostic]

	Hosts        []hostEntry
	Ports        []compile.Port
	Backends     []backendEntry
	Certificates []certificateEntry
	Diagnostics  []diagnostic.Diagnostic
}

// summary is the figures on the tabs.
type summary struct {
	Hosts, Ports, ClosedPorts, Backends, Unready, Certificates, Expiring, Refused, Diagnostics, Grave int
}

// Source returns OverviewOf a question. The compiler may be in another process.
type Source func(ctx context.Context, question string) (Overview, error)

// OverviewOf answers a page's question. faults holds what is wrong with the manifest files, if there are any.
func OverviewOf(compiler *compile.Compiler, faults []diagnostic.Diagnostic, asked string) (Overview, error) {
	s := &survey{compiler: compiler, Overview: Overview{Found: map[tab]int{}}}
	if err := json.Unmarshal([]byte(asked), &s.question); err != nil {
		return Overview{}, err
	}
	s.gather()
	s.Hosts = s.describeHosts(keep(s, hostsTab, s.findHosts(), cardsPerPage))
	s.Ports = keep(s, portsTab, s.findPorts(), rowsPerPage)
	s.Backends = keep(s, backendsTab, s.findUnready(), cardsPerPage)
	s.Certificates = keep(s, certificatesTab, s.findCertificates(), rowsPerPage)
	s.Diagnostics = keep(s, diagnosticsTab, s.findDiagnostics(faults), rowsPerPage)
	return s.Overview, nil
}

// keep counts what a search has found for a tab, and returns the page of it that is asked for, if any.
func keep[T any](s *survey, of tab, found []T, size int) (rows []T) {
	s.Found[of] = len(found)
	if of == s.Tab {
		rows, s.Range = pageOf(found, s.Page, size)
	}
	return rows
}

// pageRange says which rows are on show, counting from 1.
type pageRange struct{ Page, First, Last, Total int }

// pageOf returns the rows of a page, or of the nearest one.
func pageOf[T any](rows []T, page, size int) ([]T, pageRange) {
	page = max(1, min(page, (len(rows)+size-1)/size))
	r := pageRange{page, (page-1)*size + 1, min(page*size, len(rows)), len(rows)}
	return slices.Clip(rows[r.First-1 : r.Last]), r
}

// sample is the first few of a list of any length.
type sample[T any] struct {
	First []T
	More  int
}

func (s *sample[T]) add(item T) {
	if len(s.First) < sampleSize {
		s.First = append(s.First, item)
	} else {
		s.More++
	}
}
