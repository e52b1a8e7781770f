package bench_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/test/internal/figures"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const reconnects = 7

func BenchmarkDeviceComesBack(b *testing.B) {
	g := installedGuest(b)
	script, err := os.ReadFile("testdata/open-new-nodes.sh")
	lab.Check(b, err)
	// measure reconnects a gadget again and again, and times how soon a pod has opened it.
	measure := func(vendor, product string, name corev1.ResourceName, replacePod bool) (samples []float64) {
		gadget, err := g.Plug(b.Context(), guest.USB{Vendor: vendor, Product: product, NoTTY: true})
		lab.Check(b, err)
		pod := g.createPod(name, string(script))
		g.awaitRunning(pod)
		for i := range reconnects {
			g.pause(time.Second, i, reconnects)
			number, err := gadget.Reconnect(b.Context(), vendor, product, 1)
			lab.Check(b, err)
			if replacePod {
				g.deletePod(pod)
				pod = g.createPod(name, string(script))
				g.awaitRunning(pod)
			}
			// Reading the log keeps the guest busy, so it waits until the pod has had its chance.
			time.Sleep(time.Second)
			samples = append(samples, g.uptimeOfOpening(pod, fmt.Sprintf("/%03d", number))-g.uptimeOfLastPlug())
		}
		g.deletePod(pod)
		lab.Check(b, gadget.Unplug(b.Context()))
		g.awaitPods(installedPods)
		return samples
	}
	following := measure("18d1", "9302", "hwrules.io/coral-usb", false)
	deleting := measure("1209", "0003", "hwrules.io/unfollowed", true)
	b.Logf("seconds: following %.2f, deleting the pod %.2f", following, deleting)
	figures.Report(b, map[string]float64{"follow-s": figures.Median(following), "delete-s": figures.Median(deleting), "delete/follow": figures.Median(deleting) / figures.Median(following)})
}
