package cluster_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/kubelets"
)

// poolWith is pool with further fields.
func poolWith(name, fields string) string {
	return document("Pool", name, fmt.Sprintf("nodeSelector: {matchLabels: {pool/%s: member}}, %s", name, fields))
}

func TestOneEditGoesFromCanaryToProductionOnAHundredNodes(t *testing.T) {
	r := ownRig(t)
	canaries, production := r.addNodes("canary", 4, inPools("canary")), r.addNodes("prod", 96, inPools("production"))
	roll := func(image, soak string) {
		r.put("rules", pool("canary", "2"), poolWith("production", "maxUnavailable: 25%, after: canary, soak: "+soak), driverRule(image))
	}
	// untouched returns a check that the controller has written to no node of production since.
	untouched := func() func() error {
		since := time.Now()
		return func() error {
			writes, err := r.Writes(r.account.User, since)
			for _, write := range writes {
				if write.Resource == "nodes" && slices.Contains(production, write.Name) {
					return fmt.Errorf("the controller has touched production: %s", write)
				}
			}
			return err
		}
	}
	roll("accel:1", "0s")
	r.eventually(r.runs("driver", r.nodes...))
	r.settle()

	r.step("a bad edit never leaves the canaries", func() {
		productionIsUntouched := untouched()
		r.refuseImage("accel:bad", canaries...)
		roll("accel:bad", "0s")
		r.check(shows(r.cli(1, "status", "--wait"), "the kernel refuses the modules of accel:bad"))
		r.eventually(r.statusShows("driver canary Failed", "driver production AwaitingEarlierPool 96", "production - 0/1 EarlierPool driver is not ready on canary-"))
		r.restartController()
		r.stays(r.loaded("accel:1", production...), productionIsUntouched)

		r.addNode("joiner", inPools("production"))
		r.eventually(r.loaded("accel:1", "joiner"))

		roll("accel:1", "0s")
		r.cli(0, "status", "--wait")
		r.check(errors.Join(r.loaded("accel:1", r.nodes...)(), r.tainted()(), productionIsUntouched()))
	})

	r.step("a good edit soaks, through a restart", func() {
		productionIsUntouched := untouched()
		roll("accel:2", "1h")
		r.eventually(r.loaded("accel:2", canaries...), r.statusShows("driver canary Done 4", "accel:2\n", "driver production AwaitingSoak 97", "the edit soaks in pool canary until"))
		const soakEnd = `hwrules_pool_soak_end_timestamp_seconds{pool="production"}`
		ends, err := r.controller.Metric(soakEnd)
		r.check(err)
		r.restartController()
		r.stays(productionIsUntouched, measures(r.controller, soakEnd, ends),
			measures(r.controller, `hwrules_pool_waiting_edits{pool="production",reason="Soaking"}`, 1))
		r.check(shows(r.cli(0, "explain", "prod-01", "--cluster"), "it has yet to get driver@", "the edit soaks"))
	})

	r.step("the next one goes all the way by itself", func() {
		const soak = 10 * time.Second
		began := time.Now()
		roll("accel:3", soak.String())
		r.check(shows(r.cli(0, "status", "--wait"), "the edit soaks in pool canary", "driver production Done 97"))
		r.check(errors.Join(r.loaded("accel:3", r.nodes...)(), r.suffered(oneDisplacement, production...)()))

		writes, err := r.Writes(r.account.User, began)
		r.check(err)
		var firstCanary, firstInProduction time.Time
		for _, write := range writes {
			switch {
			case write.Resource != "nodes":
			case !slices.Contains(canaries, write.Name):
				firstInProduction = cmp.Or(firstInProduction, write.Time)
			case !firstInProduction.IsZero():
				r.t.Errorf("a canary was still changing after production had begun: %s", write)
			default:
				firstCanary = cmp.Or(firstCanary, write.Time)
			}
		}
		if gap := firstInProduction.Sub(firstCanary); gap < soak {
			r.t.Errorf("production was touched %s after the first canary", gap)
		}
		revision := r.node("prod-01").Labels[label.RulePrefix+"driver"]
		r.check(measures(r.controller, `hwrules_revision_nodes{pool="production",revision="`+revision+`",rule="driver",version="accel:3"}`, 97)())
	})
}

func TestAChangeIsPulledAtOnceAndWaitsForItsWindow(t *testing.T) {
	r := newRig(t)
	r.addNode("a", inPools("own"))
	r.withDriver(pool("own", "1"))
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	r.check(err)
	roll := func(image string, opens time.Time) {
		window := fmt.Sprintf(`windows: [{schedule: "%d %d * * *", duration: 1h, timeZone: Asia/Tokyo}]`, opens.Minute(), opens.Hour())
		r.put("rules", poolWith("own", window), driverRule(image))
	}
	later := time.Now().In(tokyo).Add(3 * time.Hour).Truncate(time.Minute)

	r.kubelets.Alter("a", func(h *kubelets.Host) { h.MissingImage = "typo" })
	roll("typo", later)
	r.eventually(r.says("a", "driver", state.PullFailed, "image typo cannot be pulled"))
	r.check(shows(r.cli(1, "status", "--wait"), "a driver Held PullFailed v1 → typo", "image typo cannot be pulled"))

	roll("v2", later)
	r.eventually(r.says("a", "driver", state.WindowClosed, later.Format(state.TimeLayout)),
		measures(r.controller, `hwrules_pool_window_open{pool="own"}`, 0),
		measures(r.controller, `hwrules_unready_nodes{pool="own",reason="WindowClosed",rule="driver",state="Waiting"}`, 1),
		measures(r.controller, fmt.Sprintf(`hwrules_wanted_revision_nodes{pool="own",revision=%q,rule="driver",version="v2"}`, r.wantedRevision("a", "driver", "v2")), 1))
	r.check(shows(r.cli(0, "status"), "driver own AwaitingWindow 1", "Pool own has its next window at "+later.Format(state.TimeLayout)))
	r.stays(r.hasApp("user", "a"), r.tainted())

	roll("v2", time.Now().In(tokyo).Add(time.Minute))
	r.eventually(r.loaded("v2", "a"), r.tainted())
}

// wantedRevision waits until a node is on its way to a version.
func (r *rig) wantedRevision(node, rule, version string) string {
	var wanted state.Wanted
	r.eventually(func() error {
		stored, err := r.progress(node)
		wanted = stored.Rules[rule].Wanted
		return errors.Join(err, same("the wanted version", wanted.Version, version))
	})
	return wanted.Revision
}

func TestANewNodeTakesNoPodUntilItsDriverIsReady(t *testing.T) {
	const key = "startup-taint.cluster-autoscaler.kubernetes.io/hwrules"
	r := newRig(t, "--startup-taint", key)
	r.put("rules", driverRule("v1"))
	r.settle()
	// The controller is stopped only so that the host can be given its fault first.
	r.controller.Stop()
	starting, other := corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}, corev1.Taint{Key: "other", Effect: corev1.TaintEffectPreferNoSchedule}
	r.addNode("scanned", labels{label.Scanned: "true"}, starting, other)
	r.addNode("unscanned", nil, starting)
	r.refuseImage("v1", "scanned")
	r.check(r.controller.Start())
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Labels: labels{"app": "web"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "web"}}},
	}
	_, err := r.Client.CoreV1().Pods(r.apps).Create(t.Context(), pod, metav1.CreateOptions{})
	r.check(err)
	hasTaints := func(node string, want ...corev1.Taint) func() error {
		return func() error { return same("the taints of "+node, r.node(node).Spec.Taints, want) }
	}

	r.eventually(r.says("scanned", "driver", state.ApplyFailed), r.says("unscanned", "driver", state.Verified))
	r.stays(hasTaints("scanned", starting, other), r.hasApp("web", ""))

	r.refuseImage("", "scanned")
	r.eventually(hasTaints("scanned", other), r.hasApp("web", "scanned"), r.told("Node", "scanned", "StartedUp"))
	r.stays(hasTaints("unscanned", starting))
	r.check(shows(r.cli(0, "status"), "unscanned - Note - - - it keeps the taint "+key+" until hwrules-source has scanned it"))
}

func TestANodeThatLosesADeviceGetsAnEvent(t *testing.T) {
	const stick = label.DevicePrefix + "conbee"
	r := newRig(t)
	r.addNode("a", labels{label.Scanned: "true", stick: "true", stick + ".count": "2"})
	r.settle()
	r.label("a", stick+".count", "1")
	r.eventually(r.told("Node", "a", "DeviceLost", "the node had 2 of Device conbee, and now has 1"))
	r.label("a", stick, nil)
	r.eventually(r.told("Node", "a", "DeviceLost", "the node had 1 of Device conbee, and now has 0"))
}
