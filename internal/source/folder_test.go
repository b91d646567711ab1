package source

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func writeSecret(path, name string) error {
	return os.WriteFile(path, []byte("{apiVersion: v1, kind: Secret, metadata: {name: "+name+"}}"), 0o600)
}

// scanInterrupted serves the Secret "users" from a file, and scans again. The error about
// 0.yaml is logged between the listing and the reading of that file, and so calls interrupt.
func scanInterrupted(t *testing.T, interrupt func()) (secrets, logged []string) {
	t.Helper()
	t.Chdir(t.TempDir())
	objects := store.New()
	folder := NewFolder(".", objects, labels.Everything())
	harness.Check(t, writeSecret("users.yaml", "users"))
	folder.scan()

	harness.Check(t, os.WriteFile("0.yaml", []byte("{"), 0o600))
	klog.SetLogger(funcr.New(func(_, line string) {
		if strings.Contains(line, "0.yaml") {
			interrupt()
		} else {
			logged = append(logged, line)
		}
	}, funcr.Options{}))
	defer klog.ClearLogger()
	folder.scan()
	for _, key := range objects.Keys(store.KindSecret) {
		secrets = append(secrets, key.Name)
	}
	slices.Sort(secrets)
	return secrets, logged
}

func TestFilesThatComeAndGoDuringAScan(t *testing.T) {
	for name, c := range map[string]struct {
		change func() error
		want   []string
	}{
		"deleted": {func() error { return os.Remove("users.yaml") }, nil},
		"renamed": {func() error { return os.Rename("users.yaml", "people.yaml") }, []string{"users"}},
		"created": {func() error { return writeSecret("new.yaml", "new") }, []string{"new", "users"}},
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
