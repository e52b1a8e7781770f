package apply

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Watch keeps a rule verified in the record until the host drifts or the context ends.
func (h Host) Watch(ctx context.Context, spec protocol.Spec) error {
	suspected := false
	for {
		drift, err := h.verify(ctx, spec)
		switch {
		case ctx.Err() != nil:
			return h.retire(ctx, spec)
		case err != nil:
			return errors.Join(err, h.retire(ctx, spec))
		case drift != "" && suspected:
			return haltf(protocol.Drifted, "%s", drift)
		}
		// A device that is being unplugged loses its driver first, so drift needs a second look.
		delay := h.Interval
		if suspected = drift != ""; suspected {
			delay /= 8
		}
		sleep(ctx, delay)
	}
}

func (h Host) verify(ctx context.Context, spec protocol.Spec) (drift string, err error) {
	err = h.locked(ctx, func(boot *records.Boot) (err error) {
		if drift, err = h.drift(spec, boot); err != nil {
			return err
		}
		return h.setVerified(boot, spec, drift == "")
	})
	return drift, err
}

// retire ends the verdict, since nobody will check it, and a daemon's driver leaves with the pod.
func (h Host) retire(ctx context.Context, spec protocol.Spec) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return h.locked(ctx, func(boot *records.Boot) error { return h.setVerified(boot, spec, false) })
}

// setVerified leaves another host state's claim to its own watcher.
func (h Host) setVerified(boot *records.Boot, spec protocol.Spec, verified bool) error {
	if claim := boot.Claims[spec.Rule]; claim.HostState != spec.HostState || claim.Verified == verified {
		return nil
	}
	boot.Change(spec.Rule, func(c *records.Claim) { c.Verified = verified })
	return h.Records.SaveBoot(boot)
}

// Wait blocks until the rules that a pod depends on are verified in this boot.
func (h Host) Wait(ctx context.Context, spec protocol.Spec) error {
	for first := true; ; first = false {
		boot, err := h.Records.Boot()
		if err != nil {
			return err
		}
		missing := slices.DeleteFunc(slices.Clone(spec.WaitFor), func(rule string) bool { return boot.Claims[rule].Verified })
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
