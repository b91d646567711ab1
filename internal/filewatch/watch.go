// Package filewatch tells when files may have changed, and which.
package filewatch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// quiet is the pause that ends a burst of changes, such as an editor's saving; restless bounds the wait for it.
	quiet    = 50 * time.Millisecond
	restless = 500 * time.Millisecond
	// markerPatience is how long the marker's event may take before the marker is given up.
	markerPatience = 5 * time.Second
	// Rescan is how often to look unasked. Some changes raise no event: those on network file systems, and those behind links.
	Rescan = 5 * time.Second
)

// Watcher gathers the paths that change in some folders. It watches folders rather than files, as editors
// and the kubelet replace a file rather than write to it. It is for one goroutine.
type Watcher struct {
	events *fsnotify.Watcher
	inodes map[string]inode
	dirs   map[inode]string
	// marker is a deleted temporary file, whose event shows that all earlier ones have arrived. It is nil if there can be none.
	marker *os.File

	changed sets.Set[string]
	lost    bool
}

type inode struct{ device, number uint64 }

// New returns a Watcher with no folder.
func New() (*Watcher, error) {
	w, err := newUnmarked()
	if err == nil {
		w.marker = newMarker(w.events)
	}
	return w, err
}

func newUnmarked() (*Watcher, error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watch files: %w", err)
	}
	return &Watcher{events: events, inodes: map[string]inode{}, dirs: map[inode]string{}, changed: sets.New[string]()}, nil
}

func newMarker(events *fsnotify.Watcher) *os.File {
	dir, err := os.MkdirTemp("", ".genkan-") // in a watched folder, each of its events would come twice
	if err != nil {
		return nil
	}
	defer os.RemoveAll(dir)
	marker, err := os.Create(filepath.Join(dir, "marker"))
	if err == nil && events.Add(marker.Name()) != nil {
		marker.Close()
		return nil
	}
	return marker
}

// Close ends all watches.
func (w *Watcher) Close() {
	w.events.Close()
	w.marker.Close()
}

// Add watches the folder that is now at a clean path, but not those below it.
func (w *Watcher) Add(dir string) error {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return err
	}
	// A watch follows its folder when that moves, and would go on reporting the old path.
	if id := (inode{uint64(stat.Dev), stat.Ino}); w.inodes[dir] != id { //nolint:unconvert // Dev is narrower on macOS
		w.Remove(dir)
		w.Remove(w.dirs[id])
		w.inodes[dir], w.dirs[id] = id, dir
	}
	return w.events.Add(dir)
}

// Remove ends a folder's watch, if it has one.
func (w *Watcher) Remove(dir string) {
	if id, watched := w.inodes[dir]; watched {
		_ = w.events.Remove(dir) // the watch of a deleted folder has ended by itself
		delete(w.inodes, dir)
		delete(w.dirs, id)
	}
}

// Report acts as an event for the path.
func (w *Watcher) Report(path string) { w.changed.Insert(path) }

// Wait returns after a burst of changes, or after the timeout if none has begun. It returns false once ctx has ended.
func (w *Watcher) Wait(ctx context.Context, timeout time.Duration) bool {
	var burstEnds time.Time
	timer := time.NewTimer(timeout)
	for {
		if w.lost || len(w.changed) > 0 {
			if burstEnds.IsZero() {
				burstEnds = time.Now().Add(restless)
			}
			timer.Reset(min(quiet, time.Until(burstEnds)))
		}
		select {
		case <-ctx.Done():
			return false
		case <-timer.C:
			return true
		case <-w.events.Errors:
			w.lost = true
		case event := <-w.events.Events:
			w.note(event)
		}
	}
}

func (w *Watcher) note(event fsnotify.Event) (isMarker bool) {
	path := filepath.Clean(event.Name)
	if w.marker != nil && path == w.marker.Name() {
		return event.Has(fsnotify.Write)
	}
	w.Report(path)
	return false
}

// Changes returns the paths of all events between the last call and this one, and whether some were lost.
func (w *Watcher) Changes() (paths sets.Set[string], lost bool) {
	// Events seldom take longer than quiet. Truncating counts as a write, and needs no room on the disk.
	patience := quiet
	if w.marker != nil && w.marker.Truncate(0) == nil {
		patience = markerPatience
	}
	for timeout, done := time.After(patience), false; !done; {
		select {
		case <-timeout:
			w.marker.Close()
			w.marker, done = nil, true
		case <-w.events.Errors: // the marker's event may be among the lost
			w.lost, done = true, true
		case event := <-w.events.Events:
			done = w.note(event)
		}
	}
	return w.take()
}

func (w *Watcher) take() (paths sets.Set[string], lost bool) {
	paths, lost = w.changed, w.lost
	w.changed, w.lost = sets.New[string](), false
	return paths, lost
}

// Watch calls scan now, and then whenever something may have changed in the folders that it returns, until ctx ends.
func Watch(ctx context.Context, scan func() (dirs []string)) error {
	w, err := newUnmarked()
	if err != nil {
		return err
	}
	look := func() {
		w.take()
		for _, dir := range scan() {
			before := w.inodes[dir]
			if w.Add(dir) == nil && w.inodes[dir] != before { // the next rescan covers for a failure
				w.Report(dir) // something may have changed before it was watched
			}
		}
	}
	look()
	go func() {
		defer w.Close()
		for w.Wait(ctx, Rescan) {
			look()
		}
	}()
	return nil
}
