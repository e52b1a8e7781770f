package main

import (
	"context"

	"github.com/hwrules/hwrules/internal/node/apply"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/expose/tracker"
	"github.com/hwrules/hwrules/internal/node/health/reset"
	"github.com/hwrules/hwrules/internal/node/health/verify"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// inquiry is a command that has findings to report beside its outcome.
type inquiry func(apply.Host, context.Context, protocol.Spec) (protocol.Report, error)

var inquiries = map[protocol.Command]inquiry{
	protocol.CommandVerify:   verifyDevices,
	protocol.CommandInspect:  onDevice(reset.Resetter.Inspect),
	protocol.CommandReset:    onDevice(reset.Resetter.Reset),
	protocol.CommandWithhold: onDevice(reset.Resetter.Withhold),
}

func verifyDevices(h apply.Host, ctx context.Context, spec protocol.Spec) (protocol.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, verify.Patience)
	defer cancel()
	units, err := verify.Devices(ctx, spec, tracker.OnThisHost(ctx, h.Node))
	return protocol.Report{Units: units}, err
}

func onDevice(do func(reset.Resetter, context.Context, protocol.Task) (protocol.Report, error)) inquiry {
	return func(h apply.Host, ctx context.Context, spec protocol.Spec) (protocol.Report, error) {
		return do(reset.Resetter{Host: change.Host(h), Devices: tracker.OnThisHost(ctx, h.Node), ResetUSB: reset.USBPort}, ctx, spec.Task)
	}
}

// find returns the command of that name, or nil.
func find(name protocol.Command) inquiry {
	do := commands[name]
	if do == nil {
		return inquiries[name]
	}
	return func(h apply.Host, ctx context.Context, spec protocol.Spec) (protocol.Report, error) {
		return protocol.Report{}, do(h, ctx, spec)
	}
}
