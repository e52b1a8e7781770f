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
	// debounce is the wait between an event and its scan. A USB device's interfaces appear in sysfs
	// just after the device, and this makes plugging it in cause one write.
	debounce = 15 * time.Millisecond
	// minScanGap is the least time between scans, which turns a storm of events into a few scans a second.
	minScanGap = 100 * time.Millisecond
)

// Pods starting and stopping make a stream of net and block events, which change no label.
var subsystems = []string{"usb", "pci", "platform", "module", "misc", "drm"}

// Rescan asks for a scan soon. It never blocks, and requests that pile up become one.
func (s *Source) Rescan() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Run keeps the file up to date until ctx ends. Bad input and failed writes are reported, and do not stop it.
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
	watchers.Go(func() { s.monitor.Run(ctx) })
	watch(func() error {
		return uevent.Listen(ctx, subsystems, func(event uevent.Event) {
			s.monitor.Notice(event)
			s.Rescan()
		})
	})
	for _, path := range append(slices.Clone(s.cfg.DevicePaths), s.cfg.NFDConfig, s.reporter.dir) {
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
		earliestScan := time.Now().Add(minScanGap)
		// Return free memory now, since the runtime would keep it resident for minutes. Skip that when the next step
		// is close, as just after a write, when NFD and the next event need the processor.
		if time.Until(due) > featurefile.TouchDelay {
			debug.FreeOSMemory()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Until(due)):
		case <-s.wake:
			time.Sleep(max(debounce, time.Until(earliestScan)))
		}
		// Drop a pending request, since the next scan covers it.
		select {
		case <-s.wake:
		default:
		}
	}
}
