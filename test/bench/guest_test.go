package bench_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// guestBench is the node lab, as one benchmark sees it.
type guestBench struct {
	*guest.Guest
	b *testing.B
}

var installOnce sync.Once

func installedGuest(b *testing.B) guestBench {
	// The published figures are this guest's.
	g := guestBench{guest.SharedOS(b, guest.Debian12), b}
	installOnce.Do(g.install)
	b.Cleanup(g.clear)
	return g
}

func (g guestBench) install() {
	b := g.b
	lab.Check(b, install.Hwrules(context.Background(), g.Guest, "testdata/expose.yaml", lab.Root("rules/coral-usb.yaml")))
	lab.Check(b, install.UseStockWorker(g.Guest))
	lab.Eventually(b, patience, g.NodeLabel(g.Name, "feature.node.kubernetes.io/kernel-version.full", g.Kernel))
	lab.Eventually(b, patience, g.NodeLabel(g.Name, label.Scanned, "true"))
	time.Sleep(30 * time.Second)
}

// clear leaves the guest as it was installed, once the gadgets are gone.
func (g guestBench) clear() {
	_, err := g.Kubectl("delete", "deployments,pods", "--all", "-n", "default")
	lab.Check(g.b, err)
	if !g.b.Failed() {
		g.awaitPods(installedPods)
	}
}

func (g guestBench) plugUntilTheEnd(usb guest.USB) {
	gadget, err := g.Plug(g.b.Context(), usb)
	lab.Check(g.b, err)
	g.b.Cleanup(func() { lab.Check(g.b, gadget.Unplug(context.Background())) })
}

// pause lets the guest come to rest, then waits for a random moment in the i-th of n parts of a period.
func (g guestBench) pause(period time.Duration, i, n int) {
	time.Sleep(3*time.Second + time.Duration((float64(i)+rand.Float64())*float64(period)/float64(n)))
}

func (g guestBench) exec(argv ...string) string {
	out, err := g.Exec(g.b.Context(), argv...)
	lab.Check(g.b, err)
	return out
}

func (g guestBench) lastTime(log, text string) (seconds float64) {
	end := strings.LastIndex(log, text)
	if end < 0 {
		g.b.Fatalf("the kernel's log lacks %q", text)
	}
	_, err := fmt.Sscanf(log[strings.LastIndexByte(log[:end], '\n')+1:], "[%f]", &seconds)
	lab.Check(g.b, err)
	return seconds
}
