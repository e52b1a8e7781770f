package source

import (
	"context"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/hardware/uevent"
	"github.com/hwrules/hwrules/internal/node/source/featurefile"
)

const (
	// settle lets a USB device's interfaces follow it into sysfs, so that one plug is one write.
	settle = 15 * time.Millisecond
	// rest is the least time between scans, which turns a storm of events into a few scans a second.
	rest = 100 * time.Millisecond
)

// Pods starting and stopping make a stream of net and block events, which change no label.
var subsystems = []string{"usb", "pci", "platform", "module", "misc"}

// Rescan asks for a scan soon. It never blocks, and requests that pile up become one.
func (s *Source) Rescan() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Run keeps the file up to date until ctx ends. Bad input and failed writes are reported and outlived.
func (s *Source) Run(ctx context.Context) error {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watch := func(run func() error) {
		watchers.Go(func() {
			if err := run(); err != nil {
				s.log.Error("some changes will wait for the timer", "interval", s.cfg.Interval.String(), "error", err)
			}
		})
	}
	watch(func() error { return uevent.Listen(ctx, subsystems, s.Rescan) })
	for _, path := range append(slices.Clone(s.cfg.DevicePaths), s.cfg.NFDConfig) {
		if path != "" {
			watch(func() error { return yamldoc.Watch(ctx, path, s.Rescan) })
		}
	}
	return s.loop(ctx, s.step)
}

func (s *Source) loop(ctx context.Context, step func(time.Time) (time.Time, error)) error {
	for {
		due, err := step(time.Now())
		if err != nil {
			return err
		}
		rested := time.Now().Add(rest)
		// The runtime would keep garbage resident for minutes. Just after a write, NFD and the next event need the processor more.
		if time.Until(due) > featurefile.TouchDelay {
			debug.FreeOSMemory()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Until(due)):
		case <-s.wake:
			time.Sleep(max(settle, time.Until(rested)))
		}
		// The coming scan answers every request made so far.
		select {
		case <-s.wake:
		default:
		}
	}
}
