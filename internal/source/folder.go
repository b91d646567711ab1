// Package source fills a store, from a cluster or from a folder of manifests, and keeps it current.
package source

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/filewatch"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Source is where a store's objects come from.
type Source interface {
	// Start returns once the store holds every object, and follows changes until ctx ends.
	Start(ctx context.Context) error
	// Load brings the content of Secrets and ConfigMaps into the store, and Release drops it again.
	Load(keys []store.Key)
	Release(keys []store.Key)
}

const (
	// maxReadings keeps a folder that never rests from holding back every change.
	maxReadings = 5
	// pausePerEntry spaces out the sweeps of a large folder. A sweep takes a few microseconds for each file or folder.
	pausePerEntry = time.Millisecond
)

// Folder is a folder of manifests, with the folders below it. It reads the files that events name.
// For changes that raise no event it sweeps: it lists everything, and reads the files whose stamp has changed.
type Folder struct {
	root    string
	index   *index
	watcher *filewatch.Watcher

	files map[string]*file
	// dirs holds the paths of the manifests and folders in each folder.
	dirs map[string]sets.Set[string]
	// unwatched holds what can change with no event, and so is looked at in every reading: links, and folders with no watch.
	unwatched sets.Set[string]
	rootInfo  os.FileInfo
	sweepDue  time.Time

	// pending holds the files whose changes the index lacks, each with the number of the reading that found them.
	pending map[string]int
	reading int
	// found, statted and opened count the signs of change and the work done.
	found, statted, opened int

	// unlisted is set while the folder cannot be listed.
	unlisted atomic.Pointer[diagnostic.Diagnostic]
}

// NewFolder returns a source for a folder. selector is that of --watch-namespace-selector.
func NewFolder(dir string, objects *store.Store, selector labels.Selector) *Folder {
	return &Folder{
		root: filepath.Clean(dir), index: newIndex(objects, selector),
		files: map[string]*file{}, dirs: map[string]sets.Set[string]{}, unwatched: sets.New[string](), pending: map[string]int{},
	}
}

// Load implements Source. Files are always loaded whole.
func (f *Folder) Load([]store.Key) {}

// Release implements Source.
func (f *Folder) Release([]store.Key) {}

// Faults says which files, or objects in them, are not served as they now are, and why. It is safe for concurrent use.
func (f *Folder) Faults() []diagnostic.Diagnostic {
	if fault := f.unlisted.Load(); fault != nil {
		return []diagnostic.Diagnostic{*fault}
	}
	return f.index.faults()
}

// Start implements Source.
func (f *Folder) Start(ctx context.Context) (err error) {
	if info, err := os.Stat(f.root); err != nil || !info.IsDir() {
		return fmt.Errorf("--manifests: %s is not a folder", f.root)
	}
	if f.watcher, err = filewatch.New(); err != nil {
		return err
	}
	f.scan()
	go func() {
		defer f.watcher.Close()
		for f.watcher.Wait(ctx, min(filewatch.Rescan, time.Until(f.sweepDue))) { // links do not wait for a sweep
			f.scan()
		}
	}()
	return nil
}

// scan reads until it finds nothing new, and then changes the store in one step. A file may be newer than the event
// that names it, so with a single reading an edit could be served without an earlier deletion, or a new file that it needs.
func (f *Folder) scan() {
	sweep := !time.Now().Before(f.sweepDue) || f.unlisted.Load() != nil
	for range maxReadings {
		before := f.found
		var err error
		if sweep, err = f.readChanges(sweep); err != nil {
			slog.Error("cannot list the manifests; the last good ones keep serving", "err", err)
			f.unlisted.Store(new(fileFault(f.root, 0, "cannot be listed: "+err.Error()+". The last good manifests keep serving.")))
			f.planSweep()
			return
		}
		if f.found == before {
			break
		}
	}
	f.apply()
	f.unlisted.Store(nil)
}

// readChanges is one reading. It reports whether it has found changes that only another sweep could follow.
func (f *Folder) readChanges(sweep bool) (sweepAgain bool, err error) {
	f.reading++
	named, lost := f.watcher.Changes()
	f.found += len(named) // a new file may have been renamed again since, and left no other trace
	root, err := os.Stat(f.root)
	if err != nil {
		return false, err
	}
	sweep = sweep || lost || !os.SameFile(root, f.rootInfo) // the root may be a link, as git-sync's is
	f.rootInfo = root
	for _, path := range sets.List(named.Union(f.unwatched)) {
		if known := f.files[path]; known != nil && named.Has(path) {
			known.stamp = stamp{} // an event counts for more
		}
		if err := f.visit(path); err != nil {
			return false, err
		}
	}
	if !sweep {
		return false, nil
	}
	before := f.found
	err = f.list(f.root)
	f.planSweep()
	return f.found != before, err
}

func (f *Folder) planSweep() {
	f.sweepDue = time.Now().Add(max(filewatch.Rescan, time.Duration(len(f.files)+len(f.dirs))*pausePerEntry))
}

func (f *Folder) markChanged(path string) {
	f.pending[path] = f.reading
	f.found++
}

func (f *Folder) apply() {
	pending := f.pending
	f.pending = map[string]int{} // a cleared map would keep the size of the first scan
	var edits []edit
	for _, path := range slices.SortedFunc(maps.Keys(pending), comparePaths) {
		known := f.files[path]
		switch {
		case !known.gone:
			edits = append(edits, edit{path: path, old: known.served, objects: known.objects, faults: known.faults})
			known.served = known.objects
		case pending[path] == f.reading: // it may have been renamed, which only the next reading shows
			f.pending[path] = f.reading
			f.watcher.Report(path)
		default:
			edits = append(edits, edit{path: path, old: known.served})
			delete(f.files, path)
		}
	}
	f.index.apply(edits)
}
