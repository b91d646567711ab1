package source

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/genkan-ingress/genkan/internal/manifest"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// editor changes the working folder at random. Its few names collide, and sort differently as paths and as text.
type editor struct {
	*rand.Rand
	edits int
}

func (e *editor) pick(choices ...string) string { return choices[e.IntN(len(choices))] }

func (e *editor) dir() string {
	return e.pick("root/a", "root/a/a", "root/a-b", "root/a-b/a", "root/b.yaml", "root/.hidden", "outside", "outside/a")
}

func (e *editor) file() string {
	return filepath.Join(e.pick("root", e.dir()), e.pick("a.yaml", "b.yaml", "c.json", ".d.yaml", "e.txt"))
}

func (e *editor) content() []byte {
	if e.IntN(6) == 0 {
		return []byte(e.pick("", "{", "# nothing"))
	}
	var text []byte
	for range 1 + e.IntN(3) {
		e.edits++
		text = fmt.Appendf(text, "---\n{apiVersion: v1, kind: %s, metadata: {name: %s, uid: u%d, labels: {%s: x}}}\n",
			e.pick("Secret", "Namespace"), e.pick("p", "q", "r", "s"), e.edits, e.pick("ignored", "other"))
	}
	return text
}

// change may fail, as when a file is where it wants a folder, and then changes nothing.
func (e *editor) change() {
	switch path := e.file(); e.IntN(12) {
	case 0:
		_ = os.Remove(path)
	case 1:
		_ = os.Rename(path, e.file())
	case 2:
		_ = os.RemoveAll(e.dir())
	case 3, 4:
		_ = os.Rename(e.dir(), e.dir())
	case 5:
		target, _ := filepath.Abs(e.file())
		_ = os.Remove(path)
		_ = os.Symlink(target, path)
	default:
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		_ = os.WriteFile(path, e.content(), 0o600)
	}
}

// reference reads every file each time. It remembers only each file's last good objects.
type reference map[string][]store.Object

func (last reference) read(t *testing.T, f *Folder) (served map[store.Key]string, faulty []string) {
	t.Helper()
	paths, err := ListManifests(f.root)
	harness.Check(t, err)
	maps.DeleteFunc(last, func(path string, _ []store.Object) bool { return !slices.Contains(paths, path) })
	served = map[store.Key]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		parsed := manifest.Read(path, bytes.NewReader(content), "default")
		broken := err != nil || len(parsed.Faults) > 0 || len(content) == 0 && len(last[path]) > 0
		if !broken {
			last[path] = parsed.Objects
		}
		for _, object := range last[path] {
			if key := object.Meta().Key; served[key] != "" {
				faulty = append(faulty, fmt.Sprint(placeOf(object)))
			} else if Selects(f.index.selector, object) {
				served[key] = describe(object)
			}
		}
		if broken {
			faulty = append(faulty, path)
		}
	}
	return served, faulty
}

func describe(object store.Object) string { return fmt.Sprint(object.Meta().UID, placeOf(object)) }

func stateOf(f *Folder) (served map[store.Key]string, faulty []string) {
	served = map[store.Key]string{}
	for _, key := range append(f.index.store.Keys(store.KindSecret), f.index.store.Keys(store.KindNamespace)...) {
		served[key] = describe(store.Get[store.Object](f.index.store, key))
	}
	for _, fault := range f.Faults() {
		if strings.Contains(fault.Message, "already defined") {
			faulty = append(faulty, fmt.Sprint(place{fault.File, fault.Line}))
		} else {
			faulty = append(faulty, fault.File)
		}
	}
	return served, faulty
}

func TestFolderEqualsAFreshRead(t *testing.T) {
	const seeds, steps = 10, 60
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	klog.SetLogger(logr.Discard())
	defer klog.ClearLogger()
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Chdir(t.TempDir())
			harness.Check(t, os.Mkdir("root", 0o700))
			e, last := editor{Rand: rand.New(rand.NewPCG(seed, 0))}, reference{}
			byEvents, bySweeps := openFolder(t, "root", store.New()), openFolder(t, "root", store.New())
			for step := range steps {
				for range 1 + e.IntN(4) {
					e.change()
				}
				byEvents.followEvents()
				bySweeps.sweepAlone()
				want, wantFaulty := last.read(t, byEvents)
				for name, folder := range map[string]*Folder{"events": byEvents, "sweeps": bySweeps} {
					if got, faulty := stateOf(folder); !maps.Equal(got, want) || !slices.Equal(faulty, wantFaulty) {
						t.Fatalf("step %d, by %s: got %v with faults in %v,\nwant %v with faults in %v", step, name, got, faulty, want, wantFaulty)
					}
				}
			}
		})
	}
}
