package bench_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/test/internal/figures"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const (
	podPlugs = 5
	// statusPeriod is how often the lab's kubelet reports its resources. The peer looks for devices as often.
	statusPeriod = 5 * time.Second

	openAndPause = `for node in /dev/zigbee /dev/bus/usb/*/*; do
		[ -c "$node" ] && true <"$node" && read -r uptime _ </proc/uptime && echo "opened it at $uptime"
	done; exec pause`
)

// BenchmarkPlugToPod takes turns between five ways to serve a device to a pod that is waiting for it.
func BenchmarkPlugToPod(b *testing.B) {
	g := installedGuest(b)
	g.createPlainDaemonSet()
	// This device keeps its rule's pod there, and its holder keeps further pods waiting.
	g.plugUntilTheEnd(guest.USB{Vendor: "1209", Product: "0005", NoTTY: true, Serial: "held"})
	g.awaitRunning(g.createPod("hwrules.io/second", openAndPause))

	// The first plug warms the emulator up, and finds the moment at which the kubelet reports.
	stick := guest.USB{Vendor: "1209", Product: "0001"}
	reported := g.plugForWaitingPod(stick, "hwrules.io/stick", time.Now()).undo()
	seconds := map[string][]float64{}
	var memory []float64
	for i := range podPlugs {
		// Each way meets the kubelet's period at the same spread of moments.
		offset := time.Duration(i) * statusPeriod / podPlugs
		record := func(way string, plug podPlug) {
			seconds[way] = append(seconds[way], plug.seconds)
			reported = plug.undo()
		}
		// This rule loads the driver, and the next two ways find it loaded.
		g.exec("modprobe", "-r", "cdc_acm")
		plug := g.plugForWaitingPod(stick, "hwrules.io/stick", reported.Add(offset))
		memory = append(memory, g.memoryOf("hwrules-apply watch"))
		record("driver", plug)
		record("first", g.plugForWaitingPod(guest.USB{Vendor: "1209", Product: "0004"}, "hwrules.io/first", reported.Add(offset)))
		record("plain", g.plugForWaitingPod(guest.USB{Vendor: "1209", Product: "0002"}, "hwrules.io/plain", reported.Add(offset)))
		// By turns this is a new device, and that one coming back.
		second := guest.USB{Vendor: "1209", Product: "0005", NoTTY: true, Serial: fmt.Sprint(i / 2)}
		record("second", g.plugForWaitingPod(second, "hwrules.io/second", reported.Add(offset)))

		// The peer's polls count from its start. So they are spread over the kubelet's period, and the plugs over theirs.
		started := sleepUntilInStep(reported.Add(offset))
		peer := g.startPeer(peerUSB("stick", peerProduct))
		record("peer", g.plugForWaitingPod(guest.USB{Vendor: "1209", Product: peerProduct, NoTTY: true}, peerDomain+"stick", started.Add(offset)))
		g.deletePod(peer)
	}
	for way, samples := range seconds {
		b.Logf("seconds, %s: %.1f", way, samples)
	}
	mean := func(way string) float64 { return figures.Mean(seconds[way]) }
	workerMiB := g.memoryOf("nfd-worker")
	figures.Report(b, map[string]float64{
		"driver-s": mean("driver"), "first-s": mean("first"), "second-s": mean("second"), "plain-s": mean("plain"), "peer-s": mean("peer"),
		"driver/plain": mean("driver") / mean("plain"), "first/plain": mean("first") / mean("plain"),
		"first/peer": mean("first") / mean("peer"), "second/peer": mean("second") / mean("peer"),
		"rule-MiB": figures.Median(memory), "worker-MiB": workerMiB, "rule/worker": figures.Median(memory) / workerMiB,
	})
}

// createPlainDaemonSet runs hwrules' plugin alone, wherever the Device's label is. The controller knows nothing of it.
func (g guestBench) createPlainDaemonSet() {
	rev := &revision.Revision{Content: revision.Content{Rule: "plain", Expose: &rule.Expose{Device: "plain", Nodes: []string{"tty"}, Path: "/dev/zigbee"}}}
	ds := render.DaemonSet(rev, render.Options{Namespace: install.Namespace, Image: guest.HwrulesImage, Devices: map[string]device.Spec{
		"plain": {Match: []device.Match{{USB: &device.USB{Vendor: device.Values{"1209"}, Product: device.Values{"0002"}}}}},
	}})
	labels := map[string]string{"app": "plain"}
	ds.ObjectMeta = metav1.ObjectMeta{Name: "plain"}
	ds.Spec.Selector, ds.Spec.Template.ObjectMeta = &metav1.LabelSelector{MatchLabels: labels}, metav1.ObjectMeta{Labels: labels}
	ds.Spec.Template.Spec.NodeSelector = map[string]string{label.DevicePrefix + "plain": "true"}
	_, err := g.Client.AppsV1().DaemonSets(install.Namespace).Create(g.b.Context(), ds, metav1.CreateOptions{})
	lab.Check(g.b, err)
}

type podPlug struct {
	// seconds is the time from the plug until the pod's program ran.
	seconds float64
	// undo returns once all is as before the plug, and says when the kubelet reported that the device was gone.
	undo func() time.Time
}

// plugForWaitingPod plugs in step with a moment.
func (g guestBench) plugForWaitingPod(usb guest.USB, name corev1.ResourceName, moment time.Time) podPlug {
	podsBefore, unitsBefore := g.countPods(), g.allocatable(name)
	pod := g.createPod(name, openAndPause)
	// By now the scheduler has tried it once, and set it aside.
	time.Sleep(time.Second)
	sleepUntilInStep(moment)
	gadget, err := g.Plug(g.b.Context(), usb)
	lab.Check(g.b, err)
	g.awaitRunning(pod)
	return podPlug{seconds: g.uptimeOfOpening(pod, "it") - g.uptimeOfLastPlug(), undo: func() time.Time {
		g.deletePod(pod)
		lab.Check(g.b, gadget.Unplug(g.b.Context()))
		g.awaitAllocatable(name, unitsBefore)
		reported := time.Now()
		g.awaitPods(podsBefore)
		return reported
	}}
}

// sleepUntilInStep returns a whole number of periods after a moment.
func sleepUntilInStep(moment time.Time) time.Time {
	time.Sleep(statusPeriod - time.Since(moment)%statusPeriod)
	return time.Now()
}
