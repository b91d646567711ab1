package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/internal/dataplane"
	"github.com/genkan-ingress/genkan/internal/dataplane/link"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// standIn takes the proxy's place, and reports whatever a test wants.
type standIn struct {
	*dataplane.Reports
	t *testing.T

	mu sync.Mutex
	// all is every update so far, merged.
	all    *dataplane.Update
	report dataplane.Report
}

func connectStandIn(t *testing.T, g *harness.Genkan) *standIn {
	t.Helper()
	s := &standIn{Reports: dataplane.NewReports(dataplane.Report{}), t: t}
	go link.NewClient(g.WatcherSocket, s, nil).Run(t.Context())
	s.await("the first update", func(*dataplane.Update) bool { return true })
	return s
}

func (s *standIn) Send(update *dataplane.Update) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = dataplane.Merge(s.all, update)
}

func (s *standIn) await(what string, good func(all *dataplane.Update) bool) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.all == nil || !good(s.all) {
			return fmt.Errorf("the watcher has not sent %s", what)
		}
		return nil
	})
}

// ask sends the last report with some changes, and returns all that the watcher has sent once it has answered.
func (s *standIn) ask(edit func(report *dataplane.Report, configID string)) (all dataplane.Update) {
	s.t.Helper()
	s.mu.Lock()
	s.report.Connection, s.report.Events = s.all.Connection, nil
	s.report.Question++
	edit(&s.report, dataplane.ConfigID(s.all.Config))
	s.mu.Unlock()
	s.Put(s.report)
	s.await("its answer", func(update *dataplane.Update) bool {
		all = *update
		return update.Answered == s.report.Question
	})
	return all
}

func refusal(kind model.SubjectKind, text, reason string) model.Refusal {
	return model.Refusal{Subject: model.Subject{Kind: kind, Text: text}, Reason: reason}
}

func TestProxyCannotBringBackLaxerSettings(t *testing.T) {
	t.Parallel()
	g := inTwo(harness.NewInCluster(t))
	other := g.NewTenant(t)
	other.Put(harness.Secret{Name: "users", Data: harness.Map{"auth": "ann:{PLAIN}from-another-namespace"}})
	lax := withRawSnippets(harness.Map{"allow-cross-namespace-resources": "true", "ssl-dh-param": other.Namespace + "/users", "keep-alive-requests": "7"})
	g.Configure(lax).LaunchWatcher()
	s := connectStandIn(t, g)
	s.ask(func(report *dataplane.Report, configID string) { report.Config, report.Ready = configID, true })

	strict := harness.Map{"allow-cross-namespace-resources": "false", "annotations-risk-level": "High", "keep-alive-requests": "8"}
	g.Configure(strict)
	s.await("the strict ConfigMap", func(all *dataplane.Update) bool { return !all.Config.AllowCrossNamespace })
	g.Put(harness.Ingress{Annotations: harness.Map{"auth-type": "basic", "auth-secret": other.Namespace + "/users"}})
	s.await("the host", func(all *dataplane.Update) bool { return all.Delta.Hosts[g.Host] != nil })

	all := s.ask(func(report *dataplane.Report, configID string) {
		report.RefusedUnder = configID
		for key := range lax {
			report.Refusals = append(report.Refusals, refusal(model.KeySubject, key, "no\n"+strings.Repeat("x", 100_000)))
		}
		report.Refusals = append(report.Refusals, refusal(model.RegexSubject, "^/later.*", "no"), refusal("Secret", other.Namespace+"/users", "no"))
	})
	// Only the keys that shape nginx.conf, and name no object, have gone back.
	strict["keep-alive-requests"], strict["worker-processes"] = "7", lax["worker-processes"]
	if !maps.Equal(all.Config.Data, strict) {
		t.Errorf("the settings in force are %v", all.Config.Data)
	}
	if line := g.AwaitStderr("keep-alive-requests", "refused by NGINX: no xxx"); len(line) > 2*dataplane.MaxText {
		t.Errorf("the refusal has made a line of %d bytes", len(line))
	}

	// The regex was refused before the watcher had sent it, which counts for nothing.
	g.Configure(nil)
	g.Put(harness.Ingress{Name: "later", Hosts: []string{"later.{host}"}, Paths: []string{"ImplementationSpecific /later.* app"}, Annotations: harness.Map{"use-regex": "true"}})
	s.await("the regex, for NGINX to judge", func(all *dataplane.Update) bool {
		return slices.Contains(all.Delta.Unsure, model.Subject{Kind: model.RegexSubject, Text: "^/later.*"})
	})
	s.await("only what an Ingress may use", func(all *dataplane.Update) bool {
		text, _ := json.Marshal(all.Delta.Hosts)
		return !strings.Contains(string(text), "from-another-namespace")
	})
}

func TestProxyCausesOnlyFewAndShortEvents(t *testing.T) {
	t.Parallel()
	g := inTwo(harness.NewInCluster(t))
	g.LaunchWatcher()
	s := connectStandIn(t, g)
	for round := range 20 {
		s.ask(func(report *dataplane.Report, _ string) {
			for i := range 5 {
				text := fmt.Sprint(round, "-", i, strings.Repeat("x", 5000))
				report.Events = append(report.Events, dataplane.Event{Reason: "Invented", Message: text}, dataplane.Event{Reason: dataplane.Reloaded, Message: text})
			}
		})
	}
	harness.Eventually(t, func() error {
		events := eventsAbout(t, "Pod", harness.Home, g.PodName)
		if len(events) > 30 || slices.ContainsFunc(events, func(e string) bool { return !strings.HasPrefix(e, "RELOAD: ") || len(e) > 1100 }) {
			t.Fatalf("the pod has %d Events: %.40q", len(events), events)
		} else if len(events) < 20 {
			return fmt.Errorf("the pod has only %d Events", len(events))
		}
		return nil
	})
}

// greetWatcher returns a connection and the watcher's first line.
func greetWatcher(t *testing.T, g *harness.Genkan, version string) (conn net.Conn, reply string) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		if conn, err = net.Dial("unix", g.WatcherSocket); err != nil {
			return err
		}
		harness.Check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		fmt.Fprintf(conn, "{\"Version\":%q}\n", version)
		reply, err = bufio.NewReader(conn).ReadString('\n')
		return err
	})
	t.Cleanup(func() { conn.Close() })
	return conn, reply
}

// watcherVersion learns it from the refusal of another.
func watcherVersion(t *testing.T, g *harness.Genkan) string {
	t.Helper()
	var welcome struct{ Version, Refusal string }
	_, reply := greetWatcher(t, g, "0.0.1")
	harness.Check(t, json.Unmarshal([]byte(reply), &welcome))
	if !strings.Contains(welcome.Refusal, `"0.0.1"`) || !strings.Contains(welcome.Refusal, "run the same image in both containers") {
		t.Errorf("another version got the answer %s", reply)
	}
	return welcome.Version
}

func TestWatcherHangsUpOnWhatNoProxyWouldSay(t *testing.T) {
	t.Parallel()
	g := inTwo(harness.New(t))
	g.Put(harness.Ingress{})
	g.LaunchWatcher()
	version, watcher := watcherVersion(t, g), g.Watcher()
	for line, complaint := range map[string]string{
		`{"Report":{"Applied":1000000}}`:                            "claims generation 1000000",
		`{"Report":{"Setup":"` + strings.Repeat("x", 3<<20) + `"}}`: "longer than 2 MiB",
		strings.Repeat("[", 100_000):                                "exceeded max depth",
	} {
		conn := admitted(t, g, version)
		fmt.Fprintln(conn, line)
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%.40s: the connection stays open", line)
		}
		g.AwaitStderr("the connection to the proxy has ended", complaint)
	}

	g.LaunchProxy()
	g.AwaitReady()
	for range 10 {
		if _, reply := greetWatcher(t, g, version); !strings.Contains(reply, "a proxy is connected already") {
			t.Errorf("a second proxy got the answer %s", reply)
		}
	}
	g.Apply(harness.Service{Pods: []string{"successor"}})
	g.Get("/").WantPod("successor")
	if strings.Contains(g.Stderr(), "lost the watcher") || g.Watcher() != watcher {
		t.Error("the proxy has lost its watcher")
	}
}

// admitted connects as a proxy, once the watcher has noticed that the last one is gone.
func admitted(t *testing.T, g *harness.Genkan, version string) (conn net.Conn) {
	t.Helper()
	harness.Eventually(t, func() error {
		var reply string
		if conn, reply = greetWatcher(t, g, version); !strings.Contains(reply, `"Refusal":""`) {
			return errors.New(reply)
		}
		return nil
	})
	return conn
}

func TestReconnectingIsPaced(t *testing.T) {
	t.Parallel()
	g := inTwo(harness.New(t))
	g.LaunchWatcher()
	version, began := watcherVersion(t, g), time.Now()
	for range 7 { // five at once, and then one every two seconds
		admitted(t, g, version).Close()
	}
	if took := time.Since(began); took < 3*time.Second {
		t.Errorf("seven proxies were admitted within %s", took)
	}
}

func TestProxyRefusesAWatcherOfAnotherVersion(t *testing.T) {
	t.Parallel()
	g := inTwo(harness.New(t))
	path := filepath.Join(harness.TempDir(t), "old.sock")
	listener, err := net.Listen("unix", path)
	harness.Check(t, err)
	context.AfterFunc(t.Context(), func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = bufio.NewReader(conn).ReadString('\n')
			fmt.Fprintln(conn, `{"Version":"0.0.1"}`)
			conn.Close()
		}
	}()
	g.LaunchWatcher()
	g.LaunchProxy("--watcher-socket=" + path)
	g.AwaitStderr("cannot connect to the watcher", "0.0.1", "run the same image in both containers")
	g.AwaitNotReady("not every Ingress")
}
