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
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Watch checks the host at every interval, and marks the rule as verified in the record, until the host drifts or the context ends.
func (h Host) Watch(ctx context.Context, spec protocol.Spec) error {
	scanner := &sysfs.Scanner{Root: h.Sys}
	suspected := false
	for {
		drift, err := h.verify(ctx, scanner, spec)
		switch {
		case ctx.Err() != nil:
			return h.clearVerifiedOnExit(ctx, spec)
		case err != nil:
			return errors.Join(err, h.clearVerifiedOnExit(ctx, spec))
		case drift != "" && suspected:
			return outcomef(protocol.Drifted, "%s", drift)
		}
		// A device that is being unplugged loses its driver first, so drift counts only if a second check confirms it.
		suspected = drift != ""
		delay := h.Interval
		if suspected {
			delay /= 8
		}
		sleep(ctx, delay)
	}
}

// verify checks the host once, and records the result.
func (h Host) verify(ctx context.Context, scanner *sysfs.Scanner, spec protocol.Spec) (drift string, err error) {
	found, err := h.scan(scanner, spec)
	if err != nil {
		return "", err
	}
	err = h.withLock(ctx, func(boot *records.Boot) error {
		drift = h.drift(spec, found, boot)
		return h.setVerified(boot, spec, drift == "")
	})
	return drift, err
}

// clearVerifiedOnExit marks the rule as not verified when its watcher stops. Nothing checks the host after that,
// and a driver that a daemon provides goes away with the pod.
func (h Host) clearVerifiedOnExit(ctx context.Context, spec protocol.Spec) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return h.withLock(ctx, func(boot *records.Boot) error { return h.setVerified(boot, spec, false) })
}

// setVerified does nothing if the holding is for another host state, since that state has its own watcher.
func (h Host) setVerified(boot *records.Boot, spec protocol.Spec, verified bool) error {
	if holding := boot.Holdings[spec.Rule]; holding.HostState != spec.HostState || holding.Verified == verified {
		return nil
	}
	boot.UpdateHolding(spec.Rule, func(c *records.Holding) { c.Verified = verified })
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
		sleep(ctx, h.Interval/8)
	}
}

func sleep(ctx context.Context, delay time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	}
}
