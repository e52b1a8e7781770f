package apply

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/modules"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Watcher is what Watch needs beside the host. Both fields may be nil.
type Watcher struct {
	// Hotplug brings the next check forward.
	Hotplug <-chan struct{}
	// OnVerified is called after each check that finds the host as applied.
	OnVerified func()
}

// Watch checks the host at every interval, and marks the rule as verified in the record, until the host drifts or the context ends.
func (h Host) Watch(ctx context.Context, spec protocol.Spec, w Watcher) error {
	scanner := &sysfs.Scanner{Root: h.Sys}
	suspected := false
	for {
		found, err := h.verify(ctx, scanner, spec)
		switch {
		case ctx.Err() != nil:
			return h.clearVerifiedOnExit(ctx, spec)
		case err != nil:
			return errors.Join(err, h.clearVerifiedOnExit(ctx, spec))
		case found.drift != "" && suspected:
			return outcomef(protocol.Drifted, "%s", found.drift)
		case found.isNews:
			// Exiting is how the controller hears of it, and has the kubelet probe the next container until the module is there.
			return outcomef(protocol.AwaitsDaemon, "its daemon has not loaded its driver: %s", found.leftToDaemon)
		case found == finding{} && w.OnVerified != nil:
			w.OnVerified()
		}
		// A device that is being unplugged loses its driver first, so drift counts only if a second check confirms it.
		if suspected = found.drift != ""; suspected {
			sleep(ctx, h.Interval/8, nil)
		} else {
			sleep(ctx, h.Interval, w.Hotplug)
		}
	}
}

// finding is the result of one check. It is zero if the host is as applied.
type finding struct {
	drift string
	// leftToDaemon says what the rule's daemon has yet to load. isNews means that no watcher has reported that.
	leftToDaemon string
	isNews       bool
}

// verify checks the host once, and records the result.
func (h Host) verify(ctx context.Context, scanner *sysfs.Scanner, spec protocol.Spec) (found finding, err error) {
	matched, err := h.scan(scanner, spec)
	if err != nil {
		return finding{}, err
	}
	err = h.withLock(ctx, func(boot *records.Boot) error {
		if found.drift = h.drift(spec, matched, boot); found.drift == "" {
			found.leftToDaemon = modules.LeftToDaemon(h.Sys, boot.Daemons[spec.Rule])
			found.isNews = found.leftToDaemon != "" && !boot.Daemons[spec.Rule].Awaited
		}
		return h.saveFinding(boot, spec, found == finding{}, found.leftToDaemon != "")
	})
	return found, err
}

// ProbeDaemon fails until the rule's daemon has loaded its modules.
func (h Host) ProbeDaemon(_ context.Context, spec protocol.Spec) error {
	boot, err := h.Records.Boot()
	if err != nil {
		return err
	}
	if missing := modules.LeftToDaemon(h.Sys, boot.Daemons[spec.Rule]); missing != "" {
		return errors.New(missing)
	}
	return nil
}

// clearVerifiedOnExit marks the rule as not verified when its watcher stops. Nothing checks the host after that,
// and a driver that a daemon provides goes away with the pod.
func (h Host) clearVerifiedOnExit(ctx context.Context, spec protocol.Spec) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return h.withLock(ctx, func(boot *records.Boot) error { return h.saveFinding(boot, spec, false, false) })
}

// saveFinding does nothing if the holding is for another host state, since that state has its own watcher.
func (h Host) saveFinding(boot *records.Boot, spec protocol.Spec, verified, awaitsDaemon bool) error {
	holding, daemon := boot.Holdings[spec.Rule], boot.Daemons[spec.Rule]
	if holding.HostState != spec.HostState {
		return nil
	}
	if marked := verified && h.takeMarks(boot, spec); !marked && holding.Verified == verified && daemon.Awaited == awaitsDaemon {
		return nil
	}
	boot.UpdateHolding(spec.Rule, func(c *records.Holding) { c.Verified = verified })
	if daemon.Awaited = awaitsDaemon; spec.Daemon {
		boot.Daemons[spec.Rule] = daemon
	}
	return h.Records.SaveBoot(boot)
}

// Wait blocks until the rules that a pod depends on are verified in this boot.
func (h Host) Wait(ctx context.Context, spec protocol.Spec) error {
	for first := true; ; first = false {
		boot, err := h.Records.Boot()
		if err != nil {
			return err
		}
		missing := slices.DeleteFunc(slices.Clone(spec.StartsAfter), func(rule string) bool { return boot.Holdings[rule].Verified })
		switch {
		case len(missing) == 0:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("stopped while waiting for %s", strings.Join(missing, ", "))
		case first:
			slog.Info("waiting until verified on this host", "rules", missing)
		}
		sleep(ctx, h.Interval/8, nil)
	}
}

func sleep(ctx context.Context, delay time.Duration, wake <-chan struct{}) {
	select {
	case <-wake:
	case <-ctx.Done():
	case <-time.After(delay):
	}
}
