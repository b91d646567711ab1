//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const mib = 1 << 20

// measure is a kind of figure. Those with a hint get a panel in the chart.
type measure struct{ title, unit, hint string }

var (
	efficiency      = measure{"Requests per CPU-second, bare route", "×", "HTTP/1.1, against plain NGINX; more is better"}
	annotatedRates  = measure{"Requests per CPU-second, annotated route", "×", "rewrite, CORS, allow list; HTTP/2 over TLS; more is better"}
	h2Rates         = measure{"Requests per CPU-second, HTTP/2 over TLS", "×", ""}
	handshakeRates  = measure{"TLS handshakes per CPU-second", "×", ""}
	downloadRates   = measure{"Downloads of 1 MiB per CPU-second", "×", ""}
	tailLatency     = measure{"Latency, 99th percentile", " ms", "at a fixed rate; less is better"}
	hugeStartUp     = measure{"Start-up from a folder", " s", ""}
	hugeMemory      = measure{"Peak memory from a folder", " MiB", ""}
	hugeNewHost     = measure{"Time to serve a new file's host", " ms", ""}
	folderChange    = measure{"CPU time for one change in a folder", " ms", ""}
	folderIdle      = measure{"Share of a CPU while a folder rests", "%", ""}
	filterRates     = measure{"Requests per CPU-second, by filter", "×", ""}
	newHost         = measure{"Time to serve a new host", " ms", "less is better"}
	newEndpoint     = measure{"Time to reach a new endpoint", " ms", ""}
	startUp         = measure{"Start-up", " s", "until every host is served; less is better"}
	memory          = measure{"Peak memory", " MiB", "all processes; less is better"}
	unnamedSecrets  = measure{"Peak memory with unnamed Secrets, against none", "×", ""}
	splitNewHost    = measure{"Time to serve a new host, by processes", " ms", ""}
	splitRatio      = measure{"The same in two processes, against one", "×", ""}
	splitMemory     = measure{"Memory without files, by processes", " MiB", ""}
	routeEfficiency = measure{"Requests per CPU-second, by API", "×", ""}
	newRoute        = measure{"Time to serve a new host, by API", " ms", ""}
	routeStatus     = measure{"Time until a new HTTPRoute has its status", " ms", ""}
	replayTime      = measure{"Time to replay a log", " s", ""}
	replayMemory    = measure{"Memory to replay a log", " MiB", ""}
	replayGrowth    = measure{"The same for ten times the lines, against that", "×", ""}

	measures = []measure{
		efficiency, annotatedRates, h2Rates, handshakeRates, downloadRates, filterRates, newHost, tailLatency, newEndpoint, startUp, memory,
		hugeStartUp, hugeMemory, hugeNewHost, folderChange, folderIdle, oneHostChange,
		unnamedSecrets, splitNewHost, splitRatio, splitMemory, routeEfficiency, newRoute, routeStatus, replayTime, replayMemory, replayGrowth,
	}
)

type figure struct {
	proxy, label string
	value        float64
}

type report struct{ figures map[measure][]figure }

// add keeps each proxy's figures together.
func (r *report) add(m measure, proxy, label string, value float64) {
	if r.figures == nil {
		r.figures = map[measure][]figure{}
	}
	r.figures[m] = append(r.figures[m], figure{proxy, label, value})
	slices.SortStableFunc(r.figures[m], func(a, b figure) int { return slices.Index(proxyNames, a.proxy) - slices.Index(proxyNames, b.proxy) })
}

var proxyNames = []string{"Plain NGINX", "Genkan", "HAProxy", "Traefik"}

var english = message.NewPrinter(language.English)

func count(n int) string { return english.Sprint(n) }

// format keeps two or three digits, which is all that repeats.
func (m measure) format(value float64) string {
	switch {
	case value >= 20:
		return count(int(math.Round(value))) + m.unit
	case value >= 2:
		return strconv.FormatFloat(value, 'f', 1, 64) + m.unit
	}
	return strconv.FormatFloat(value, 'f', 2, 64) + m.unit
}

func (r *report) printTable(to io.Writer) {
	fmt.Fprintln(to, "\n| Measure | Proxy | Case | Result |\n|---|---|---|--:|")
	for _, m := range measures {
		title := m.title
		for _, f := range r.figures[m] {
			fmt.Fprintf(to, "| %s | %s | %s | %s |\n", title, f.proxy, f.label, m.format(f.value))
			title = ""
		}
	}
	fmt.Fprintf(to, "\n%s\n\n", setting())
}

// setting names the machine and the programs.
func setting() string {
	cpu := runtime.GOARCH
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 {
			cpu = cmp.Or(cpus[0].ModelName, cpu)
		}
	}
	return fmt.Sprintf("%d CPUs (%s), NGINX %s, HAProxy %s, Traefik %s", runtime.NumCPU(), cpu,
		versionOf(nginxBinary(), "-v"), versionOf("haproxy", "-v"), versionOf("traefik", "version"))
}

func versionOf(program, argument string) string {
	out, _ := exec.Command(program, argument).CombinedOutput()
	return cmp.Or(regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(string(out)), "of an unknown version")
}
