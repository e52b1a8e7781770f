package node_test

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// These are steps of TestAPluggedDeviceGetsItsDriverAndKeepsIt, so one ConBee is plugged in.

const conbeeCount = label.DevicePrefix + "conbee.count"

func fillFeatures(n node) {
	const filler = guest.FeaturesDir + "/.filler"
	outlastFailedWrites(n, "no space left on device", func() {
		// Blocks that the last write freed come back only once it is committed.
		n.exec("sync")
		_, err := n.Exec(n.t.Context(), "dd", "if=/dev/zero", "of="+filler, "bs=1k", "conv=fsync")
		if err == nil || !strings.Contains(err.Error(), "No space left") {
			n.t.Fatalf("filling features.d: %v", err)
		}
	}, func() { n.exec("rm", filler) })
}

func freezeFeatures(n node) {
	remount := func(mode string) func() {
		return func() {
			// It is refused while the source has a file open.
			n.await(func() error {
				_, err := n.Exec(n.t.Context(), "mount", "-o", "remount,"+mode, guest.FeaturesDir)
				return err
			})
		}
	}
	outlastFailedWrites(n, "read-only file system", remount("ro"), remount("rw"))
}

// outlastFailedWrites gives the source something to write while it cannot.
func outlastFailedWrites(n node, complaint string, breakIt, mendIt func()) {
	n.awaitLabel(conbeeCount, "1")
	func() {
		breakIt()
		defer mendIt()
		n.plug(conbee)
		n.await(func() error {
			log, err := n.PodLogs(n.t.Context(), install.Namespace, "nfd-worker-*", 20)
			if err == nil && !strings.Contains(log, complaint) {
				return fmt.Errorf("the source has not logged %q", complaint)
			}
			return err
		})
		n.expect("whether the file kept the old count", strings.Contains(n.exec("cat", guest.FeaturesDir+"/hwrules"), conbeeCount+"=1"), true)
	}()
	n.awaitLabel(conbeeCount, "2")
}

func storm(n node) {
	sent := func() int {
		count, err := strconv.Atoi(n.exec("cat", "/sys/kernel/uevent_seqnum"))
		lab.Check(n.t, err)
		return count
	}
	n.awaitLabel(conbeeCount, "1")
	port := n.exec("sh", "-c", "dirname $(grep -l 1cf1 /sys/bus/usb/devices/*/idVendor)")
	before := sent()
	// The device stays, whatever the events say, and the last says that it left.
	n.exec("sh", "-c", `for i in $(seq 500); do echo add >$0; echo remove >$0; done`, port+"/uevent")
	if count := sent() - before; count < 1000 {
		n.t.Fatalf("the kernel sent %d uevents, want 1000", count)
	}
	n.plug(conbee)
	n.awaitLabel(conbeeCount, "2")
}
