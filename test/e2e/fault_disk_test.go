package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const smallDirSize = 4 << 20

// fillUp leaves no room in a small folder, and returns what makes room again.
func fillUp(t *testing.T, dir string) (free func()) {
	t.Helper()
	filler := filepath.Join(dir, "filler")
	if err := os.WriteFile(filler, make([]byte, smallDirSize), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the folder is not full: %v", err)
	}
	return func() { harness.Check(t, os.Remove(filler)) }
}

func TestFullTempFolderStopsOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.RuntimeDir = harness.SmallDir(t, smallDirSize)
	g.AllowLog(`No space left on device`)
	g.Start()
	g.Apply(harness.Ingress{TLS: "site"}, variantIngress("tuned", nil))
	upload := harness.Request{URL: "https://{host}/", Method: "POST", Body: make([]byte, 100_000)}
	tuned := harness.Request{URL: "http://tuned.{host}/"}
	bystander := g.NewTenant(t)
	bystander.Apply(harness.Ingress{TLS: "site"})
	load := bystander.LoadThat(secureRoot, presents("site"))
	free := fillUp(t, g.RuntimeDir)

	g.Do(upload).Want(500)
	g.Apply(harness.Service{Pods: []string{"second"}}, harness.Ingress{Name: "new", Hosts: []string{"new.{host}"}, TLS: "new"})
	if got := g.Get("https://new.{host}/").WantPod("second").Certificate(); got != "new" {
		t.Errorf("the new host presents %q", got)
	}

	// These need a reload, and so must wait, without being taken for mistakes or holding others up.
	g.Configure(harness.Map{"server-tokens": "true"})
	g.Apply(variantIngress("tuned", harness.Map{"proxy-next-upstream": "error http_404", "upstream-vhost": "tuned.test"}))
	g.AwaitStderr("cannot bring NGINX in step", "no space left on device")
	g.Apply(harness.Service{Pods: []string{"third"}})
	g.Do(tuned).WantPod("third").WantHeader("Server", "")
	load.StopClean()

	load = bystander.LoadThat(secureRoot, presents("site"))
	killMaster(t, g)
	g.Do(tuned).WantPod("third").WantSeen("app", "Host", "tuned."+g.Host)
	g.Apply(harness.Service{Pods: []string{"fourth"}})
	g.Do(secureRoot).WantPod("fourth")

	free()
	g.AwaitThat(tuned, func(r *harness.Response) bool {
		return r.Header.Get("Server") != "" && r.Hit("app").Host == "tuned.test"
	})
	g.Do(upload).Want(200)
	wantOnlyLostConnections(t, wantRecovered(t, load))
}

func TestReloadThatKeepsFailingBacksOff(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.RuntimeDir = harness.SmallDir(t, smallDirSize)
	g.Put(harness.Ingress{})
	g.Start()
	free, began := fillUp(t, g.RuntimeDir), time.Now()
	g.Configure(harness.Map{"server-tokens": "true"})
	harness.Eventually(t, func() error {
		count := reloadAttempts(g)
		early := time.Since(began) < 3*time.Second // five pauses that double from 0.1 s take longer
		if early && count > 5 {
			t.Fatalf("%d reloads were tried within %s", count, time.Since(began))
		}
		if early || count == 0 {
			return errors.New("no reload was tried")
		}
		return nil
	})
	g.AwaitStderr("no space left on device")
	free()
	g.AwaitThat(harness.Request{}, func(r *harness.Response) bool { return r.Header.Get("Server") != "" })
}

func TestTCPServiceFollowsItsPodsOnceTheTempFolderHasRoom(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.RuntimeDir = harness.SmallDir(t, smallDirSize)
	_, answeredBy := startWithTCPService(g)
	harness.Check(t, answeredBy("db-1"))

	free := fillUp(t, g.RuntimeDir)
	g.Apply(harness.Service{Name: "db", Speaks: harness.TCP, Pods: []string{"db-2"}})
	g.AwaitStderr("no space left on device")
	harness.Check(t, answeredBy("db-1"))
	free()
	harness.Eventually(t, func() error { return answeredBy("db-2") })
}
