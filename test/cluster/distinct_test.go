package cluster_test

import (
	"testing"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestADistinctRuleGoesWithItsFirstStick(t *testing.T) {
	r := newRig(t)
	for _, node := range []string{"attic", "cellar", "garage"} {
		r.addNode(node, labels{label.Scanned: "true"})
	}
	// The source's labels change together. nil removes one.
	report := func(node string, present, fingerprint, lost any) {
		r.patchNode(node, map[string]any{"metadata": map[string]any{"labels": map[string]any{
			label.DevicePrefix + "zigbee": present, label.USBPrefix + "zigbee": fingerprint, label.LostPrefix + "radio": lost,
		}}})
	}
	radio := document("Rule", "radio", `when: "hasDevice('zigbee')", expose: {device: zigbee, distinct: true}`)
	r.put("rules", radio, workloadRule("gateway", "gateway", everywhere+", requires: radio"))
	report("attic", "true", "first", nil)
	r.eventually(r.runs("gateway", "attic"))

	r.step("a second stick is passed over, and the rollout is settled", func() {
		report("cellar", "true", "second", nil)
		r.eventually(r.says("cellar", "radio", state.NotTheFirst), r.told("Node", "cellar", "NotTheFirst"))
		r.check(shows(r.cli(0, "status", "--wait"), "NotTheFirst", "waits for a Rule of its own"))
		r.check(shows(r.cli(0, "explain", "cellar", "radio", "--cluster"), "does not apply: the rule is distinct"))
		r.check(shows(r.cli(0, "plan", "--cluster", "-f", r.file(document("Rule", "renamed", `when: "hasDevice('zigbee')", expose: {device: zigbee, distinct: true}`))),
			"rule renamed is distinct, and 2 nodes have its device"))
	})

	r.step("the first keeps its pod while it is lost, and the second does not inherit", func() {
		report("attic", nil, nil, "1")
		lingers := r.says("attic", "radio", state.DeviceLost)
		r.eventually(lingers, r.runs("gateway"), measures(r.controller, `hwrules_lost_devices{rule="radio"}`, 1))
		r.restartController()
		r.stays(lingers, r.keepsPods(), r.says("cellar", "radio", state.NotTheFirst))
		r.check(shows(r.cli(0, "explain", "attic", "radio", "--cluster"), "no longer matches: its device is gone, and its pod stays"))
		r.check(shows(r.cli(1, "status", "--wait"), "DeviceLost"))
		report("attic", "true", "first", nil)
		r.eventually(r.runs("radio", "attic"))
	})

	r.step("the first is carried to another node, where it shows before it is missed", func() {
		report("garage", "true", "first", nil)
		r.eventually(r.says("garage", "radio", state.NotTheFirst))
		report("attic", nil, nil, nil)
		r.eventually(r.runs("radio", "garage"), r.runs("gateway", "garage"))
	})
}
