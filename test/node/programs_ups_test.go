package node_test

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const upsResource = "hwrules.io/ups"

// Like many of CyberPower's, it has no serial.
var cyberPower = guest.USB{Kind: guest.UPS, Vendor: "0764", Product: "0501", Manufacturer: "CPS", ProductName: "CP1500PFCLCD"}

// NUT waits for udev's word of a UPS that returns, which no pod hears, and stays Running.
func upsStory(n node) {
	n.addRule("ups", n.shippedRules("ups"))
	ups, unplug := n.plug(in(upsSocket, cyberPower))
	n.deploy("nut", upsResource, "sh", "-c", "upsdrvctl start && exec upsd -F")
	pod := n.awaitApp("nut", n.reportsCharge(100))
	n.awaitListed(held(ups, upsResource, pod))

	// Each new charge is set out of the former pod's sight, so that only a fresh reading can have it.
	expectRecovery := func(n node, charge int) {
		returned := time.Now()
		n.awaitEvent(pod, "DeviceRecovery", "0764:0501", ups.Port)
		pod = n.awaitApp("nut", n.reportsCharge(charge))
		n.t.Logf("upsc has a fresh value %s after the return", time.Since(returned).Round(time.Second))
		n.awaitListed(held(ups, upsResource, pod))
	}

	n.step("unplugged for 2 s", func(n node) {
		outliveStartUp(pod)
		n.disconnect(ups)
		lab.Check(n.t, ups.SetCharge(n.t.Context(), 90))
		time.Sleep(2 * time.Second)
		n.connect(ups)
		expectRecovery(n, 90)
	})

	n.step("unplugged for 60 s", func(n node) {
		plugin := n.awaitPod("ups")
		n.disconnect(ups)
		absence := time.After(time.Minute)
		lab.Check(n.t, ups.SetCharge(n.t.Context(), 80))
		n.awaitListed(lost(ups, upsResource, pod))
		_ = n.awaitUser(pod, "DeviceLost")
		out, err := n.hwrules("status", "--wait", "--timeout=3s")
		n.expect(fmt.Sprintf("whether status --wait fails and names the pod:\n%s%v", out, err), err != nil && hasAll(out+err.Error(), pod.Name), true)
		<-absence
		n.expect("evictions while it is only gone", n.eventsOf(pod, "DeviceRecovery"), []string(nil))
		n.expect("whether the rule's pod has stayed", slices.ContainsFunc(n.rulePods("ups"), func(p corev1.Pod) bool { return p.UID == plugin.UID && podReady(p) }), true)
		n.connect(ups)
		expectRecovery(n, 80)
	})

	outliveStartUp(pod)
	unplug()
	formerPort := ups.Port
	ups, _ = n.plug(in(otherUPSSocket, cyberPower))
	n.step("moved to another port", func(n node) {
		lab.Check(n.t, ups.SetCharge(n.t.Context(), 70))
		expectRecovery(n, 70)
		n.awaitListedAt(formerPort)
	})
}

func (n node) reportsCharge(percent int) func(corev1.Pod) error {
	return func(pod corev1.Pod) error {
		charge, err := n.inPod(pod, "upsc", "ups", "battery.charge")
		if err == nil && charge != strconv.Itoa(percent) {
			return fmt.Errorf("upsc in %s gives a charge of %s, want %d", pod.Name, charge, percent)
		}
		return err
	}
}
