package tracker

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hwrules/hwrules/internal/hardware/uevent"
	"github.com/hwrules/hwrules/internal/node/expose/devdir"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
)

// OnThisHost returns the options for a generated pod.
func OnThisHost(ctx context.Context, node string) Options {
	return Options{
		Sys: protocol.SysDir, Dev: devdir.Dir{Path: protocol.DevDir, DistinctPath: protocol.DistinctDir, Mknod: unix.Mknod}, Node: node,
		PodResources: protocol.PodResourcesDir + "/kubelet.sock", ReportsDir: protocol.ReportsDir, BootID: reportdir.BootID(),
		Events: Hotplug(ctx), Rescan: 5 * time.Second, ScanTimeout: 3 * time.Second,
	}
}

// Hotplug signals that devices may have changed. Listening to the buses is enough for most device nodes,
// because a bus sends its bind event after the driver has created them.
func Hotplug(ctx context.Context) <-chan struct{} {
	events := make(chan struct{}, 1)
	go func() {
		err := uevent.Listen(ctx, []string{"usb", "pci", "platform", "misc", "tty"}, func(uevent.Event) {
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
