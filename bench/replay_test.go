//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/genkan-ingress/genkan/internal/replay"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const (
	// sharingHosts lead to one upstream, each with routes of its own, so that a line for it is tried on all of them.
	sharingHosts = 5
	// mostReplayTime is for the shorter log. mostReplayGrowth leaves room for the two garbage collectors' timing.
	mostReplayTime   = time.Minute
	mostReplayGrowth = 1.1
)

// replay pipes a log, and then one of ten times the length, into `genkan replay`.
func (r *run) replay() {
	manifests := filepath.Join(r.TempDir(), "fleet.yaml")
	harness.Check(r, os.WriteFile(manifests, r.replayedFleet(), 0o600))
	var peaks []float64
	for _, lines := range []int{r.logLines, 10 * r.logLines} {
		took, usage := r.replayLog(manifests, lines)
		label := count(lines) + " lines"
		r.add(replayTime, "Genkan", label, took.Seconds())
		r.add(replayTime, "Genkan", label+", CPU time", usage.CPUSeconds)
		r.add(replayMemory, "Genkan", label, usage.Anonymous/mib)
		if peaks = append(peaks, usage.Anonymous); lines == r.logLines && took > mostReplayTime {
			r.Errorf("%s take %s; at most %s is allowed", label, took, mostReplayTime)
		}
	}
	r.add(replayGrowth, "Genkan", "", peaks[1]/peaks[0])
	if peaks[1] > mostReplayGrowth*peaks[0] && !*quick { // a quick run ends before memory has levelled off
		r.Errorf("ten times the lines take %.2f times the memory; at most %v is allowed", peaks[1]/peaks[0], mostReplayGrowth)
	}
}

func (r *run) replayedFleet() []byte {
	var ingresses []harness.Resource
	for i := range r.fleets[1] {
		name := fmt.Sprint("app", i)
		ingress := harness.Ingress{Name: name, Hosts: []string{hostOf(name)}, TLS: "tls", Paths: []string{"Prefix / " + name, "Prefix /moved next"}}
		if i < sharingHosts {
			ingress.Annotations = harness.Map{"use-regex": "true", "denylist-source-range": fmt.Sprintf("192.168.%d.0/24", i)}
			ingress.Paths = []string{"Prefix / shared", "ImplementationSpecific /v[0-9]+/api " + name}
		}
		ingresses = append(ingresses, ingress)
	}
	var documents [][]byte
	for _, object := range harness.New(r).NamedTenant(r, "logged").Build(ingresses...) {
		documents = append(documents, harness.Manifest(object))
	}
	return bytes.Join(documents, []byte("\n---\n"))
}

// writeLog gives every line a URL and a client of its own. Half are for the shared upstream, and one in a hundred has changed.
func (r *run) writeLog(to io.Writer, lines int) error {
	out := bufio.NewWriterSize(to, 64<<10)
	for i := range lines {
		service, folder := "shared", "items"
		if i%2 == 1 {
			service = fmt.Sprint("app", sharingHosts+i/2%(r.fleets[1]-sharingHosts))
		}
		if i%100 == 1 {
			folder = "moved"
		}
		fmt.Fprintf(out, `10.%d.%d.%d - - [29/Dec/2026:10:00:00 +0000] "GET /%s/%d?page=2 HTTP/1.1" 200 1024 "-" "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0" `+
			"412 0.004 [logged-%s-80] [] 10.244.1.7:8080 1024 0.004 200 %032x\n", i>>16, byte(i>>8), byte(i), folder, i, service, i)
	}
	return out.Flush()
}

// replayLog returns the CPU time and the peak memory of the command and its NGINX together.
func (r *run) replayLog(manifests string, lines int) (took time.Duration, peak harness.Usage) {
	var stdout, stderr strings.Builder
	command := exec.CommandContext(r.Context(), harness.Binary(), "replay", "-", "-f", manifests, "-o", "json")
	command.Stdout, command.Stderr = &stdout, &stderr
	log, err := command.StdinPipe()
	harness.Check(r, err)
	began := time.Now()
	harness.Check(r, command.Start())
	written := make(chan error, 1)
	go func() { written <- r.writeLog(log, lines) }()
	for ticks, done := time.Tick(200*time.Millisecond), false; !done; {
		select {
		case err = <-written:
			done = true
		case <-ticks:
		}
		usage := harness.UsageOf(family(command.Process.Pid)...)
		peak.CPUSeconds, peak.Anonymous = usage.CPUSeconds, max(peak.Anonymous, usage.Anonymous)
	}
	_, _ = log.Close(), command.Wait() // the report shows how it went
	var report replay.Report
	if json.Unmarshal([]byte(stdout.String()), &report) != nil || report.Changed != lines/100 || report.Alike != lines-lines/100 {
		r.Fatalf("of %d lines, %d are alike and %d changed: %v %s", lines, report.Alike, report.Changed, err, &stderr)
	}
	return time.Since(began), peak
}

// family returns a process and its descendants.
func family(pid int) []int {
	pids := []int{pid}
	all, _ := procfs.AllProcs() // with none, the figures are plainly wrong
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && stat.PPID == pid {
			pids = append(pids, family(process.PID)...)
		}
	}
	return pids
}
