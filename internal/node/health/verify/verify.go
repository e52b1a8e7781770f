// Package verify finds out on a node whether a change has cost it a device. It asks the host itself, since labels lag by up to a minute.
package verify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/internal/node/expose/tracker"
	"github.com/hwrules/hwrules/internal/node/health"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
)

// Patience is how long devices may take to probe, to come back onto their bus, or to recover from a fault that the change itself has caused.
const Patience = 90 * time.Second

const (
	pause = time.Second
	// maxNamed keeps the message within a report.
	maxNamed = 3
)

// Devices fails if the expected devices are not there once ctx ends. Otherwise it counts the units of the spec's resource, if it has one.
func Devices(ctx context.Context, spec protocol.Spec, host tracker.Options) (protocol.Units, error) {
	for {
		if err := reportdir.Ask(ctx, host.ReportsDir, reportdir.Request{BootID: host.BootID}); err != nil {
			slog.Warn("going by the faults that were last found", "error", err)
		}
		units, err := look(context.WithoutCancel(ctx), spec, host)
		if err == nil || ctx.Err() != nil {
			return units, err
		}
		time.Sleep(pause)
	}
}

func look(ctx context.Context, spec protocol.Spec, host tracker.Options) (protocol.Units, error) {
	findings := health.FindingsOf(reportdir.Health(host.ReportsDir, host.BootID))
	for _, name := range slices.Sorted(maps.Keys(spec.Task.Expected)) {
		matcher, err := match.Compile(match.IgnoringVFs(spec.Devices[name]))
		if err != nil {
			return protocol.Units{}, err
		}
		machine := (&sysfs.Scanner{Root: host.Sys}).Scan(match.Scope(matcher))
		if err := machine.Err(); err != nil {
			return protocol.Units{}, err
		}
		if loss := whatIsLost(spec.Task.Expected[name], matcher.Devices(machine.Devices, host.Node), findings); loss != "" {
			return protocol.Units{}, fmt.Errorf("of Device %s, %s", name, loss)
		}
	}
	if spec.Expose == nil {
		return protocol.Units{}, nil
	}
	return countUnits(ctx, spec, host)
}

// whatIsLost gives "" if the devices are no fewer than before. Any driver counts, so that a move to vfio is no loss.
func whatIsLost(before protocol.Census, devices []sysfs.Device, findings health.Findings) string {
	var now protocol.Census
	var faulty, unbound []string
	for _, d := range devices {
		switch faults := findings[health.PlaceOf(d)].Faults; {
		case len(faults) > 0:
			faulty = append(faulty, fmt.Sprintf("%s is Faulty, as %s", d.Address, faults[0]))
		case !findings.Works(d):
		case len(health.DriversOf(d)) == 0:
			now.Working, unbound = now.Working+1, append(unbound, d.Address+" has none")
		default:
			now.Working, now.Bound = now.Working+1, now.Bound+1
		}
	}
	name := func(devices []string) string { return strings.Join(devices[:min(len(devices), maxNamed)], "; ") }
	switch {
	case !now.IsBelow(before):
		return ""
	case now.Working >= before.Working:
		return fmt.Sprintf("%d had a driver before the change and %d have now; %s", before.Bound, now.Bound, name(unbound))
	case len(faulty) > 0:
		return fmt.Sprintf("%d worked before the change and %d do now; %s", before.Working, now.Working, name(faulty))
	}
	return fmt.Sprintf("%d worked before the change and %d are left on the bus", before.Working, now.Working)
}

func countUnits(ctx context.Context, spec protocol.Spec, host tracker.Options) (protocol.Units, error) {
	resource, err := expose.New(spec)
	if err != nil {
		return protocol.Units{}, err
	}
	inventory, err := tracker.Peek(ctx, resource, host)
	units := resource.Units(inventory)
	isThere := func(d expose.Device) bool { return d.Found.Address != "" }
	if i := slices.IndexFunc(inventory.Devices, isThere); i >= 0 && units == (protocol.Units{}) {
		d := inventory.Devices[i]
		err = errors.Join(err, fmt.Errorf("%s has no unit to test; %s cannot be used: %w", resource.Resource, d.Address, d.WhyUnusable()))
	}
	return units, err
}
