package bench_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/figures"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// BenchmarkSettingAfterReplug takes turns between a device whose rule has left meanwhile, one that comes straight back, and the references.
func BenchmarkSettingAfterReplug(b *testing.B) {
	const vendor, product, replugs = "1209", "5e77", 7
	g := installedGuest(b)
	stick, err := g.Plug(b.Context(), guest.USB{Vendor: vendor, Product: product, Class: "ff", NoTTY: true})
	lab.Check(b, err)
	b.Cleanup(func() { lab.Check(b, stick.Unplug(context.Background())) })
	g.secondsToSetting(stick)

	var returned, reset, labelled, started []float64
	for i := range replugs {
		g.awaitRest("true", 1)
		g.pause(time.Second, i, replugs)
		_, err := stick.Reconnect(b.Context(), vendor, product, 1)
		lab.Check(b, err)
		reset = append(reset, g.secondsToSetting(stick))

		g.awaitRest("true", 1)
		lab.Check(b, stick.Disconnect(b.Context()))
		g.awaitRest("", 0)
		g.pause(time.Second, i, replugs)
		lab.Check(b, stick.Connect(b.Context()))
		returned = append(returned, g.secondsToSetting(stick))

		g.awaitRest("true", 1)
		g.pause(time.Second, i, replugs)
		labelled = append(labelled, g.plug("1cf1", "0030", label.DevicePrefix+"conbee"))
		lab.Eventually(b, patience, g.NodeLabel(g.Name, label.DevicePrefix+"conbee", ""))
		started = append(started, g.secondsToBarePod())
	}
	b.Logf("seconds: returned %.1f, reset %.1f, to a label %.1f, a bare pod %.1f", returned, reset, labelled, started)
	reference := figures.Median(labelled) + figures.Median(started)
	figures.Report(b, map[string]float64{
		"returned-s": figures.Median(returned), "reset-s": figures.Median(reset), "reference-s": reference,
		"returned/reference": figures.Median(returned) / reference, "reset/reference": figures.Median(reset) / reference,
	})
}

// awaitRest waits until the rule is ready, or has left, and its pod is old enough to be replaced at once.
func (g guestBench) awaitRest(ready string, pods int) {
	lab.Eventually(g.b, patience, g.NodeLabel(g.Name, label.ReadyPrefix+"tuned", ready))
	time.Sleep(10 * time.Second)
	g.awaitPods(installedPods + pods)
}

func (g guestBench) secondsToSetting(stick *guest.Gadget) float64 {
	const poll = `until read -r value <"$0" && [ "$value" = 900000 ]; do sleep 0.1; done; cat /proc/uptime`
	var uptime float64
	_, err := fmt.Sscan(g.exec("timeout", "120", "sh", "-c", poll, "/sys/bus/usb/devices/"+stick.Port+"/power/autosuspend_delay_ms"), &uptime)
	lab.Check(g.b, err)
	return uptime - g.uptimeOfLastPlug()
}

// secondsToBarePod times from creating a pod until its program runs. The guest polls meanwhile, as it does for a setting.
func (g guestBench) secondsToBarePod() float64 {
	const mark = "/run/bare-pod"
	spec := corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		Containers: []corev1.Container{{
			Name: "main", Image: guest.BusyboxImage, Command: []string{"sh", "-c", ": >/host" + mark + "; exec pause"},
			VolumeMounts: []corev1.VolumeMount{{Name: "run", MountPath: "/host/run"}},
		}},
		Volumes: []corev1.Volume{{Name: "run", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/run"}}}},
	}
	began := time.Now()
	pod := g.create("bare-", spec)
	g.exec("timeout", "120", "sh", "-c", `until [ -e "$0" ]; do sleep 0.1; done`, mark)
	seconds := time.Since(began).Seconds()
	g.deletePod(pod)
	g.exec("rm", mark)
	return seconds
}
