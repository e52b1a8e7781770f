package yamldoc

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// debounceDelay lets an editor finish saving before the directory is read.
	debounceDelay = 100 * time.Millisecond
	// recheckPeriod is how often to look whether the directory has appeared or been replaced.
	recheckPeriod = time.Second
)

// Watch calls onChange after the directory's files may have changed, until ctx ends. A burst of changes makes one call.
// It also calls onChange once the watch has begun, so that nothing falls between a first read and the watch.
// The directory need not exist, and may be replaced. Watch fails only if the system cannot create a watcher.
func Watch(ctx context.Context, dir string, onChange func()) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watching %s: %w", dir, err)
	}
	defer func() { _ = watcher.Close() }()
	w := &dirWatch{watcher: watcher, dir: filepath.Clean(dir)}
	w.attach()

	ticker := time.NewTicker(recheckPeriod)
	defer ticker.Stop()
	due := time.After(0)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-due:
			due = nil
			w.attach()
			onChange()
			continue
		case <-ticker.C:
			if !w.attach() {
				continue
			}
		case <-watcher.Events:
		case <-watcher.Errors:
			// Events were lost, so anything may have changed.
		}
		if due == nil {
			due = time.After(debounceDelay)
		}
	}
}

type dirWatch struct {
	watcher *fsnotify.Watcher
	dir     string
	// watched is nil while the directory is absent.
	watched os.FileInfo
}

// attach points the watch at whatever now has the directory's name, and reports whether changes may have been missed.
func (w *dirWatch) attach() bool {
	info, err := os.Stat(w.dir)
	if err != nil {
		vanished := w.watched != nil
		w.watched = nil
		return vanished
	}
	// A new directory can get the old one's inode, but by then the old watch has ended.
	if w.watched != nil && os.SameFile(w.watched, info) && len(w.watcher.WatchList()) > 0 {
		return false
	}
	// Removing fails when there is no watch. If adding fails, each recheck reports a change, which amounts to polling.
	_ = w.watcher.Remove(w.dir)
	_ = w.watcher.Add(w.dir)
	w.watched = info
	return true
}
