package source

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"github.com/genkan-ingress/genkan/internal/filewatch"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func writeSecret(path, name string) error {
	return os.WriteFile(path, []byte("{apiVersion: v1, kind: Secret, metadata: {name: "+name+"}}"), 0o600)
}

// openFolder is Start for a test that calls scan itself.
func openFolder(t *testing.T, dir string, objects *store.Store) *Folder {
	t.Helper()
	selector, err := labels.Parse("!ignored")
	harness.Check(t, err)
	folder := NewFolder(dir, objects, selector)
	folder.watcher, err = filewatch.New()
	harness.Check(t, err)
	t.Cleanup(folder.watcher.Close)
	return folder
}

// followEvents is a scan that no sweep helps, however slow the test is.
func (f *Folder) followEvents() {
	f.sweepDue = time.Now().Add(time.Hour)
	f.scan()
}

func (f *Folder) sweep() {
	f.sweepDue = time.Time{}
	f.scan()
}

// sweepAlone is a scan as on a network file system, where changes raise no events.
func (f *Folder) sweepAlone() {
	f.watcher.Changes()
	f.sweep()
}

func secretsOf(objects *store.Store) (names []string) {
	for _, key := range objects.Keys(store.KindSecret) {
		names = append(names, key.Name)
	}
	slices.Sort(names)
	return names
}

func wantSecrets(t *testing.T, objects *store.Store, want ...string) {
	t.Helper()
	if got := secretsOf(objects); !slices.Equal(got, want) {
		t.Fatalf("the Secrets are %q, want %q", got, want)
	}
}

// scanInterrupted serves the Secret "users" from a file, and scans again. The error about
// 0.yaml is logged between the events and the reading of that file, and so calls interrupt.
func scanInterrupted(t *testing.T, interrupt func()) (secrets, logged []string) {
	t.Helper()
	t.Chdir(t.TempDir())
	objects := store.New()
	folder := openFolder(t, ".", objects)
	harness.Check(t, writeSecret("users.yaml", "users"))
	folder.scan()

	harness.Check(t, os.WriteFile("0.yaml", []byte("{"), 0o600))
	harness.Check(t, writeSecret("users.yaml", "users"))
	klog.SetLogger(funcr.New(func(_, line string) {
		if strings.Contains(line, "0.yaml") {
			interrupt()
		} else {
			logged = append(logged, line)
		}
	}, funcr.Options{}))
	defer klog.ClearLogger()
	folder.followEvents()
	return secretsOf(objects), logged
}

func TestFilesThatComeAndGoDuringAScan(t *testing.T) {
	for name, c := range map[string]struct {
		change func() error
		want   []string
	}{
		"deleted": {func() error { return os.Remove("users.yaml") }, nil},
		"renamed": {func() error { return os.Rename("users.yaml", "people.yaml") }, []string{"users"}},
		"created": {func() error { return writeSecret("new.yaml", "new") }, []string{"new", "users"}},
		"moved by two edits": {
			func() error {
				return errors.Join(writeSecret("people.yaml", "users"), writeSecret("users.yaml", "other"))
			},
			[]string{"other", "users"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			secrets, logged := scanInterrupted(t, func() { harness.Check(t, c.change()) })
			if !slices.Equal(secrets, c.want) || len(logged) > 0 {
				t.Errorf("the Secrets are %q, want %q; the log has %q", secrets, c.want, logged)
			}
		})
	}
}

func TestFolderThatNeverRestsIsStillServed(t *testing.T) {
	changes := 0
	secrets, _ := scanInterrupted(t, func() {
		if changes++; changes > maxReadings {
			t.Fatal("the scan does not end")
		}
		harness.Check(t, os.WriteFile("0.yaml", fmt.Append(nil, "{", changes), 0o600))
		harness.Check(t, writeSecret(fmt.Sprint("new-", changes, ".yaml"), fmt.Sprint("new-", changes)))
	})
	if !slices.Contains(secrets, "new-1") || !slices.Contains(secrets, "users") {
		t.Errorf("the Secrets are %q", secrets)
	}
}

func TestBrokenLinkIsNoDeletion(t *testing.T) {
	secrets, logged := scanInterrupted(t, func() {
		harness.Check(t, os.Remove("users.yaml"))
		harness.Check(t, os.Symlink(filepath.Join("unmounted", "users.yaml"), "users.yaml"))
	})
	if !slices.Equal(secrets, []string{"users"}) || len(logged) != 1 || !strings.Contains(logged[0], "cannot be read") {
		t.Errorf("the Secrets are %q, and the log has %q", secrets, logged)
	}
}

func TestRenameInTheLastReadingLosesNothing(t *testing.T) {
	changes := 0
	secrets, _ := scanInterrupted(t, func() {
		changes++
		harness.Check(t, os.WriteFile("0.yaml", fmt.Append(nil, "{", changes), 0o600))
		harness.Check(t, writeSecret("users.yaml", "users"))
		if changes == maxReadings {
			harness.Check(t, os.Rename("users.yaml", "people.yaml"))
		}
	})
	if changes != maxReadings || !slices.Equal(secrets, []string{"users"}) {
		t.Errorf("after %d readings the Secrets are %q", changes, secrets)
	}
}

// trustStamps lets a test do without the wait after which a file's stamp counts.
func trustStamps(t *testing.T) {
	t.Helper()
	usual := clockStep
	clockStep = -time.Second
	t.Cleanup(func() { clockStep = usual })
}

func TestWorkFollowsTheChange(t *testing.T) {
	const files = 200
	trustStamps(t)
	t.Chdir(t.TempDir())
	for i := range files {
		harness.Check(t, writeSecret(fmt.Sprint(i, ".yaml"), fmt.Sprint("secret-", i)))
	}
	objects := store.New()
	folder := openFolder(t, ".", objects)
	folder.scan()
	for _, step := range []struct {
		name            string
		change          func() error
		opened, changed int
	}{
		{"an edit", func() error { return writeSecret("1.yaml", "edited") }, 1, 2},
		{"a new file", func() error { return writeSecret("new.yaml", "new") }, 1, 1},
		{"a deletion", func() error { return os.Remove("2.yaml") }, 0, 1},
		{"a new folder", func() error { return errors.Join(os.Mkdir("a", 0o700), writeSecret("a/a.yaml", "a")) }, 1, 1},
		{"a renamed folder", func() error { return os.Rename("a", "b") }, 1, 1},
		{"a draft", func() error { return writeSecret(".1.yaml.swp", "draft") }, 0, 0},
	} {
		objects.TakeChanges()
		folder.statted, folder.opened = 0, 0
		harness.Check(t, step.change())
		folder.followEvents()
		if changed := objects.TakeChanges(); folder.statted != step.opened || folder.opened != step.opened || len(changed) != step.changed {
			t.Errorf("%s: %d files were looked at and %d opened, and %v changed", step.name, folder.statted, folder.opened, changed)
		}
	}
	folder.statted, folder.opened = 0, 0
	folder.sweep()
	if folder.statted != files+1 || folder.opened != 0 {
		t.Errorf("a sweep looked at %d files and opened %d", folder.statted, folder.opened)
	}
}

func TestSweepFindsAnEditThatKeepsSizeAndTime(t *testing.T) {
	trustStamps(t)
	t.Chdir(t.TempDir())
	long := time.Now().Add(-time.Hour)
	save := func(name string) error {
		return errors.Join(writeSecret("a.yaml", name), os.Chtimes("a.yaml", long, long))
	}
	harness.Check(t, save("old"))
	objects := store.New()
	folder := openFolder(t, ".", objects)
	folder.scan()
	before := stampOf("a.yaml")
	harness.Eventually(t, func() error {
		harness.Check(t, save("new"))
		if stampOf("a.yaml") == before {
			return errors.New("the file system's clock has not moved")
		}
		return nil
	})
	folder.sweepAlone()
	wantSecrets(t, objects, "new")
}

func TestSwappedLinkIsFollowedAtOnce(t *testing.T) {
	for name, root := range map[string]string{"a mounted ConfigMap": ".", "a root that is a link": "..data"} {
		t.Run(name, func(t *testing.T) {
			trustStamps(t)
			t.Chdir(t.TempDir())
			harness.Check(t, errors.Join(
				os.Mkdir("..1", 0o700), writeSecret("..1/a.yaml", "moves"), writeSecret("..1/b.yaml", "old"),
				os.Mkdir("..2", 0o700), writeSecret("..2/a.yaml", "new"), writeSecret("..2/b.yaml", "moves"),
				os.Symlink("..1", "..data"), os.Symlink("..data/a.yaml", "a.yaml"), os.Symlink("..data/b.yaml", "b.yaml")))
			objects := store.New()
			folder := openFolder(t, root, objects)
			folder.scan()
			wantSecrets(t, objects, "moves", "old")

			harness.Check(t, errors.Join(os.Symlink("..2", "..next"), os.Rename("..next", "..data"), os.Remove("..1/a.yaml")))
			folder.followEvents()
			wantSecrets(t, objects, "moves", "new")

			harness.Check(t, writeSecret("..2/a.yaml", "newest"))
			folder.followEvents()
			wantSecrets(t, objects, "moves", "newest")
		})
	}
}

func TestMissingFolderKeepsItsObjects(t *testing.T) {
	t.Chdir(t.TempDir())
	harness.Check(t, errors.Join(os.Mkdir("root", 0o700), writeSecret("root/a.yaml", "old")))
	objects := store.New()
	folder := openFolder(t, "root", objects)
	folder.scan()

	harness.Check(t, os.RemoveAll("root"))
	folder.followEvents()
	wantSecrets(t, objects, "old")
	if faults := folder.Faults(); len(faults) != 1 || !strings.Contains(faults[0].Message, "cannot be listed") {
		t.Errorf("the faults are %v", faults)
	}

	harness.Check(t, errors.Join(os.Mkdir("root", 0o700), writeSecret("root/b.yaml", "new")))
	folder.followEvents()
	wantSecrets(t, objects, "new")
	if faults := folder.Faults(); len(faults) > 0 {
		t.Errorf("the faults are %v", faults)
	}
}

func TestLostEventsCauseASweep(t *testing.T) {
	limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	queued, _ := strconv.Atoi(strings.TrimSpace(string(limit)))
	if err != nil || queued > 100_000 {
		t.Skip("the kernel's queue of events cannot be filled quickly")
	}
	t.Chdir(t.TempDir())
	harness.Check(t, errors.Join(writeSecret(".0", "draft"), writeSecret(".1", "draft")))
	objects := store.New()
	folder := openFolder(t, ".", objects)
	folder.scan()
	for i := range queued + 5000 { // fsnotify holds up to 4,096, and the kernel merges equal neighbours
		harness.Check(t, os.Chmod(fmt.Sprint(".", i%2), 0o600))
	}
	harness.Check(t, writeSecret("a.yaml", "unannounced"))
	folder.followEvents()
	wantSecrets(t, objects, "unannounced")
}

func TestFolderNeedsNoTemporaryFile(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("TMPDIR", "missing")
	objects := store.New()
	harness.Check(t, NewFolder(".", objects, labels.Everything()).Start(t.Context()))
	harness.Check(t, writeSecret("a.yaml", "a"))
	if !harness.Holds(func() bool { return len(secretsOf(objects)) == 1 }) {
		t.Error("a new file is not served")
	}
}
