// Package filewatch tells when files may have changed.
package filewatch

import (
	"context"
	"fmt"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// quiet is the pause that ends a burst of changes, such as an editor's saving; restless bounds the wait for it.
	quiet    = 50 * time.Millisecond
	restless = 500 * time.Millisecond
	// Some changes raise no event: those on network file systems, and those behind links.
	rescan = 5 * time.Second
)

// Watch calls scan now, and then whenever something may have changed in the folders
// that it returns, until ctx ends. It watches folders rather than files, as editors
// and the kubelet replace a file rather than write to it.
func Watch(ctx context.Context, scan func() (dirs []string)) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watch files: %w", err)
	}
	timer := time.NewTimer(rescan)
	look := func() {
		watched := len(watcher.WatchList())
		for _, dir := range scan() {
			_ = watcher.Add(dir) // the next rescan covers for it
		}
		if timer.Reset(rescan); len(watcher.WatchList()) > watched {
			timer.Reset(quiet) // something may have changed before its folder was watched
		}
	}
	look()
	go func() {
		defer watcher.Close()
		var burstEnds time.Time
		for {
			select {
			case <-ctx.Done():
				return
			case <-watcher.Errors:
			case <-watcher.Events:
				if burstEnds.IsZero() {
					burstEnds = time.Now().Add(restless)
				}
				timer.Reset(min(quiet, time.Until(burstEnds)))
			case <-timer.C:
				burstEnds = time.Time{}
				look()
			}
		}
	}()
	return nil
}
