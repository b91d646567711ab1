package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// alarming matches the lines that fail a test.
var alarming = regexp.MustCompile(`\[(alert|emerg|crit)\]|lua entry thread aborted|runtime error|failed to run \w+_by_lua|` +
	`stack traceback|writing a global Lua variable|js exception|^panic: |^fatal error: |DATA RACE`)

type allowedLines struct {
	mu       sync.Mutex
	patterns []*regexp.Regexp
}

// AllowLog keeps log lines that match the regular expression from failing the test.
func (g *Genkan) AllowLog(pattern string) {
	g.allowed.mu.Lock()
	defer g.allowed.mu.Unlock()
	g.allowed.patterns = append(g.allowed.patterns, regexp.MustCompile(pattern))
}

// Stdout is everything that Genkan and NGINX have written to standard output: the access log.
func (g *Genkan) Stdout() string { return g.readLog("stdout") }

// Stderr is everything that they have written to standard error.
func (g *Genkan) Stderr() string { return g.readLog("stderr") }

// AwaitStdout waits for a line of standard output that holds all the texts, and returns it.
func (n *Tenant) AwaitStdout(texts ...string) string {
	n.t.Helper()
	return n.awaitLine("stdout", texts)
}

// AwaitStderr waits for a line of standard error that holds all the texts, and returns it.
func (n *Tenant) AwaitStderr(texts ...string) string {
	n.t.Helper()
	return n.awaitLine("stderr", texts)
}

func (n *Tenant) awaitLine(stream string, texts []string) (found string) {
	n.t.Helper()
	texts = n.expandAll(texts)
	Eventually(n.t, func() error {
		for line := range strings.Lines(n.genkan.readLog(stream)) {
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
				found = strings.TrimSuffix(line, "\n")
				return nil
			}
		}
		return fmt.Errorf("no line of %s holds %q", stream, texts)
	})
	return found
}

func (g *Genkan) openLog(stream string) *os.File {
	file := must(os.OpenFile(filepath.Join(g.logDir, stream), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666))
	Check(g.t, file.Chmod(0o666)) // NGINX opens /dev/stdout anew, perhaps as another user
	return file
}

func (g *Genkan) readLog(stream string) string {
	return string(must(os.ReadFile(filepath.Join(g.logDir, stream))))
}

func (g *Genkan) checkLog() {
	const mostComplaints, tailLines = 5, 30
	lines := strings.Split(strings.TrimSpace(g.Stderr()), "\n")
	complaints := 0
	for _, line := range lines {
		allowed := slices.ContainsFunc(g.allowed.patterns, func(p *regexp.Regexp) bool { return p.MatchString(line) })
		if !allowed && complaints < mostComplaints && alarming.MatchString(line) {
			g.t.Errorf("unexpected in the log: %s", line)
			complaints++
		}
	}
	if g.t.Failed() {
		g.t.Logf("the end of %s:\n%s", filepath.Join(g.logDir, "stderr"), strings.Join(lines[max(0, len(lines)-tailLines):], "\n"))
	}
}
