package tracker

import (
	"context"
	"log/slog"

	"github.com/fsnotify/fsnotify"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/internal/node/reportdir"
)

// watchHealth signals that the source's findings have changed. If it cannot, the next scan reads them all the same.
func watchHealth(ctx context.Context, dir string) <-chan struct{} {
	if dir == "" {
		return nil
	}
	changed := make(chan struct{}, 1)
	go func() {
		if err := relayHealth(ctx, dir, changed); err != nil {
			slog.Warn("falling back on polling for faults", "error", err)
		}
	}()
	return changed
}

func relayHealth(ctx context.Context, dir string, changed chan<- struct{}) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	if err := watcher.Add(dir); err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-watcher.Errors:
		case event := <-watcher.Events:
			if reportdir.IsHealthFile(event.Name) && len(changed) == 0 {
				changed <- struct{}{}
			}
		}
	}
}

// Peek returns what a resource's own tracker would find now, and writes nothing.
func Peek(ctx context.Context, resource *expose.Resource, o Options) (expose.Inventory, error) {
	t := &Tracker{Resource: resource, options: o, scanner: sysfs.Scanner{Root: o.Sys}, takers: takers{dir: o.ReportsDir}}
	machine, err := t.scan(resource)
	if err != nil {
		return expose.Inventory{}, err
	}
	machine.Holdings = t.askKubelet(ctx)
	return o.Dev.Peek(resource, machine)
}
