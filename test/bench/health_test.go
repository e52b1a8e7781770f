package bench_test

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/node/health"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/figures"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const (
	faults       = 5
	leastChecked = 16
)

// BenchmarkFault takes turns between a fault and an unplug, each until the node has one unit fewer.
func BenchmarkFault(b *testing.B) {
	const resource = "hwrules.io/sickly"
	g := installedGuest(b)
	rules, err := os.ReadFile("testdata/health.yaml")
	lab.Check(b, err)
	lab.Check(b, g.PutRules(b.Context(), install.Namespace, "health", string(rules)))
	b.Cleanup(func() { lab.Check(b, g.PutRules(context.Background(), install.Namespace, "health", "")) })
	// This one keeps the rule's pod there.
	stick := guest.USB{Vendor: "1209", Product: "000e", NoTTY: true}
	g.plugUntilTheEnd(stick)
	g.awaitAllocatable(resource, 1)

	var faulty, unplugged []float64
	for i := range 2 * faults {
		gadget, err := g.Plug(b.Context(), stick)
		lab.Check(b, err)
		g.awaitAllocatable(resource, 2)
		g.pause(statusPeriod, i/2, faults)
		began := time.Now()
		if i%2 == 0 {
			g.exec("sh", "-c", "echo 1 >/sys/bus/usb/devices/"+gadget.Port+"/avoid_reset_quirk")
			g.awaitAllocatable(resource, 1)
			faulty = append(faulty, time.Since(began).Seconds())
			lab.Check(b, gadget.Unplug(b.Context()))
		} else {
			lab.Check(b, gadget.Unplug(b.Context()))
			g.awaitAllocatable(resource, 1)
			unplugged = append(unplugged, time.Since(began).Seconds())
		}
		// Another port has no history of faults.
		stick.Socket = 3 + i
	}
	b.Logf("seconds: fault %.1f, unplug %.1f", faulty, unplugged)

	time.Sleep(30 * time.Second)
	before := g.published()
	time.Sleep(time.Minute)
	if after := g.published(); after != before {
		b.Errorf("a healthy node has gone from %s to %s", before, after)
	}
	node, err := g.Node(b.Context())
	lab.Check(b, err)
	checked, _ := strconv.Atoi(node.Labels[label.DevicePrefix+"checked.count"])
	if checked < leastChecked {
		b.Fatalf("%d devices are checked, want %d or more", checked, leastChecked)
	}
	sourceMiB, workerMiB := g.memoryOf("hwrules-source"), g.memoryOf("nfd-worker")
	figures.Report(b, map[string]float64{
		"fault-s": figures.Mean(faulty), "unplug-s": figures.Mean(unplugged),
		"fault/allowed": figures.Mean(faulty) / (2*figures.Mean(unplugged) + health.DefaultInterval.Seconds()),
		"checked":       float64(checked), "source-MiB": sourceMiB, "worker-MiB": workerMiB, "source/worker": sourceMiB / workerMiB,
	})
}

// published changes with each write that hwrules causes: of the NodeFeature, or of the node's labels and annotations.
func (g guestBench) published() string {
	version, err := g.Kubectl("get", "nodefeature", "-n", install.Namespace, g.Name, "-o", "jsonpath={.metadata.resourceVersion}")
	lab.Check(g.b, err)
	node, err := g.Node(g.b.Context())
	lab.Check(g.b, err)
	return fmt.Sprint(version, node.Labels, node.Annotations)
}
