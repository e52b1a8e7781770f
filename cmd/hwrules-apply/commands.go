package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/hwrules/hwrules/internal/apply"
	"github.com/hwrules/hwrules/internal/expose/devdir"
	"github.com/hwrules/hwrules/internal/host"
	"github.com/hwrules/hwrules/internal/plugin"
	"github.com/hwrules/hwrules/internal/source/uevent"
)

type command func(apply.Host, context.Context, host.Spec) error

var commands = map[host.Command]command{
	host.CommandCopy:          copySelf,
	host.CommandWait:          apply.Host.Wait,
	host.CommandConverge:      apply.Host.Converge,
	host.CommandWatch:         watch,
	host.CommandExpose:        expose,
	host.CommandDisplace:      apply.Host.Displace,
	host.CommandBeforeInstall: apply.Host.BeforeInstall,
	host.CommandAfterInstall:  apply.Host.AfterInstall,
	host.CommandUndo:          apply.Host.Undo,
	host.CommandReboot:        apply.Host.Reboot,
}

// copySelf lends this binary to a driver image.
func copySelf(apply.Host, context.Context, host.Spec) error {
	self, err := os.ReadFile(host.Binary)
	if err != nil {
		return err
	}
	return renameio.WriteFile(host.CopyDir+host.Binary, self, 0o755, renameio.WithTempDir(host.CopyDir))
}

// watch also serves the rule's devices, if it exposes any, for as long as the host stays as it was applied.
func watch(h apply.Host, ctx context.Context, spec host.Spec) error {
	if spec.Expose == nil {
		return h.Watch(ctx, spec)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return h.Watch(ctx, spec) })
	group.Go(func() error { return expose(h, ctx, spec) })
	return group.Wait()
}

func expose(h apply.Host, ctx context.Context, spec host.Spec) error {
	p, err := plugin.New(spec, plugin.Options{
		Sys: h.Sys, Dir: host.PluginDir, Dev: devdir.Dir{Path: host.DevDir, Mknod: unix.Mknod}, Node: h.Node,
		Events: hotplug(ctx), Rescan: 5 * time.Second, Retry: 250 * time.Millisecond,
	})
	if err != nil {
		return err
	}
	p.Run(ctx)
	return nil
}

// hotplug signals that devices may have changed. A bus announces a driver's binding after that has made its nodes.
func hotplug(ctx context.Context) <-chan struct{} {
	events := make(chan struct{}, 1)
	go func() {
		err := uevent.Listen(ctx, []string{"usb", "pci", "platform", "misc", "tty"}, func() {
			select {
			case events <- struct{}{}:
			default:
			}
		})
		if err != nil {
			slog.Warn("falling back on polling", "error", err)
		}
	}()
	return events
}
