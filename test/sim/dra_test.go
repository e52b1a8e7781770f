package sim

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// withUser has one node, with a pod that has its device from the rule "plugin".
func withUser(t *testing.T, viaDRA bool) (scenario, *node) {
	s := begin(t, []string{"a", npu})
	n := s.nodes[0]
	s.documents.viaDRA = viaDRA
	s.settle()
	s.schedule(n)
	n.userPod().servedBy = n.server()
	s.deeds()
	return s, n
}

func (s scenario) editUser(n *node, change func(*corev1.Pod)) { s.editPod(n.userPod(), change) }

func TestSwitchingTheWayOfServingDrainsTheUsersFirst(t *testing.T) {
	for _, from := range []bool{false, true} {
		s, n := withUser(t, from)
		s.documents.viaDRA, s.documents.budget = !from, "0"
		s.settle()
		s.expectStatus(n, "plugin", state.Waiting, state.PoolPaused, "")
		s.expect("whether it serves through DRA meanwhile", n.server().ViaDRA(), from)

		s.documents.budget = "1"
		s.settle()
		s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0"})
		s.checkSettled()
	}
}

func TestASwitchDuringASkipDrainsWhenTheSkipEnds(t *testing.T) {
	s, n := withUser(t, false)
	s.setLabel(n, label.SkipPrefix+"plugin", "true")
	s.settle()
	s.documents.viaDRA = true
	s.after(time.Hour)
	s.setLabel(n, label.SkipPrefix+"plugin", "")
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0"})
	s.checkSettled()
}

func TestASwitchWaitsForAUserThatNoDrainRemoves(t *testing.T) {
	s, n := withUser(t, false)
	s.editUser(n, func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	s.documents.viaDRA = true
	s.settle()
	s.expectStatus(n, "plugin", state.Waiting, state.PodInTheWay, "pod ml/infer-n0 has the device and is not evicted")
	s.expect("tainted", s.tainted(), []string{})

	s.terminate(n.userPod())
	s.settle()
	s.after(time.Minute)
	s.checkSettled()
}

func TestADriverLeavesAfterTheHoldersOfItsClaims(t *testing.T) {
	s, n := withUser(t, true)
	// Only the claim shows that the pod is a user.
	s.editUser(n, func(pod *corev1.Pod) { pod.Spec = corev1.PodSpec{} })
	s.setLabel(n, npu, "")
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0"})
	s.checkSettled()
}

func TestADriverStaysForADaemonSetsPodThatLosesItsLabel(t *testing.T) {
	changeDriver := func(s scenario, _ *node) { s.documents.driverVersion = 2 }
	for key, disrupt := range map[string]func(scenario, *node){
		label.ReadyPrefix + "plugin": changeDriver,
		label.ReadyPrefix + "driver": changeDriver,
		label.ModePrefix + "npu":     func(s scenario, n *node) { s.setLabel(n, mode, "vm") },
	} {
		s, n := withUser(t, true)
		s.editUser(n, func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
			pod.Spec.NodeSelector = map[string]string{key: n.object.Labels[key]}
		})
		disrupt(s, n)
		s.settle()
		s.expectStatus(n, "plugin", state.Leaving, state.Dependent, "waiting for pod ml/infer-n0 to give up its claim")
		s.expect(key, n.object.Labels[key], "")
		s.expect("whether the driver still runs", n.server() != nil, true)

		s.terminate(n.userPod())
		s.stepUntil(n, func() bool {
			s.pass(time.Second)
			s.expect(key+" while the driver leaves", n.object.Labels[key], "")
			return n.podOf("plugin") == nil
		})
		s.settle()
		s.after(time.Minute)
		s.checkSettled()
	}
}

func TestAHolderThatCameWithTheTaintIsEvictedWhileItsDriverRuns(t *testing.T) {
	s, n := withUser(t, true)
	user := n.userPod().object
	s.documents.driverVersion = 2
	s.controller.load()
	s.stepUntil(n, func() bool {
		s.pass(time.Second)
		return n.state().Disruption != nil && n.state().Disruption.Step == state.StepLeave
	})
	s.addPod(n, &pod{servedBy: n.server()}, metav1.ObjectMeta{Namespace: user.Namespace, Name: user.Name}, user.Spec)
	s.expect("whether the late pod holds a claim", n.userPod().holdsClaim(), true)
	s.settle()
	s.expect("evictions", strings.Count(strings.Join(s.deeds(), " "), "evict infer-n0"), 2)
	s.checkSettled()
}

func TestDeletingOrEditingARuleWithDRAEvictsNothing(t *testing.T) {
	s, n := withUser(t, true)
	s.documents.pluginVersion++
	s.settle()
	s.documents.deleted["plugin"] = true
	s.settle()
	s.after(2 * deleteGrace)
	s.expect("ready", n.ready(), []string{"driver"})
	s.expect("deeds", s.deeds(), []string{})
}

func TestADeletedOrSkippedDriverStaysUntilItsClaimsHaveGone(t *testing.T) {
	skip := func(key string) func(scenario, *node) {
		return func(s scenario, n *node) { s.setLabel(n, key, "true") }
	}
	for name, end := range map[string]func(scenario, *node){
		"deleted":                 func(s scenario, _ *node) { s.documents.deleted["plugin"] = true },
		"skipped":                 skip(label.SkipPrefix + "plugin"),
		"its requirement skipped": skip(label.SkipPrefix + "driver"),
		"its mode skipped":        skip("example.com/skip-npu"),
	} {
		t.Run(name, func(t *testing.T) {
			s, n := withUser(t, true)
			s.put(document("Rule", "bystander", `when: "true", after: driver, %s`, app))
			driver := n.podOf("plugin")
			end(s, n)
			s.settle()
			s.after(2 * deleteGrace)
			s.restartController()
			s.after(time.Hour)
			s.expectStatus(n, "plugin", state.Leaving, state.ClaimInUse, "pod ml/infer-n0 holds a claim")
			s.expectStatus(n, "bystander", state.Ready, state.Verified, "")
			s.expect("whether the driver has the same pod", n.podOf("plugin") == driver, true)
			s.expect("its ready label", n.object.Labels[label.ReadyPrefix+"plugin"], "")

			s.terminate(n.userPod())
			s.pass(30 * time.Second)
			s.controller.takeTurn(n)
			s.expectStatus(n, "plugin", state.Leaving, state.Dependent, "waiting for pod ml/infer-n0 to give up its claim")
			s.settle()
			s.expect("deeds", s.deeds(), []string{})
			s.checkSettled()
		})
	}
}

func TestADriverThatStaysForAClaimIsReadyAgainWhenTheSkipEnds(t *testing.T) {
	s, n := withUser(t, true)
	driver := n.podOf("plugin")
	for _, skip := range []string{"true", ""} {
		s.setLabel(n, label.Skip, skip)
		s.settle()
	}
	s.expect("whether the driver has the same pod", n.podOf("plugin") == driver, true)
	s.checkSettled()
}

func TestRivalsThatServeInDifferentWaysHandOverUnderASlot(t *testing.T) {
	s := begin(t, []string{"a"})
	n := s.nodes[0]
	s.put(document("Rule", "old", `when: "true", group: g, expose: {device: npu}, rollout: {drain: None}`) +
		document("Rule", "new", `when: "label('beta') == 'true'", group: g, priority: 1, expose: {device: npu, via: DRA}, rollout: {drain: All}`))
	for _, beta := range []string{"true", ""} {
		s.schedule(n)
		s.deeds()
		s.setLabel(n, "beta", beta)
		s.settle()
		s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0"})
		s.checkSettled()
	}
}

func TestANodeThatMayLackDRAKeepsItsDevicePlugin(t *testing.T) {
	for _, c := range []struct{ kubelet, runtime, cdiLabel, says string }{
		{"v1.33.5+k3s1", "containerd://2.1.4-k3s1", "", "needs Kubernetes 1.34 or later"},
		{"v1.34.1", "containerd://1.6.20~ds1", "true", "which containerd 1.6.20~ds1 lacks"},
		{"v1.34.1", "containerd://1.7.1", "true", "which containerd 1.7.1 lacks"},
		{"v1.34.1", "containerd://1.7.24~ds1", "", "set enable_cdi = true there, and label the node hwrules.io/cdi=true"},
		{"v1.34.1", "docker://28.2.2", "", "turn that on in docker"},
		{"v1.34.1", "containerd://1.7.24~ds1", "true", ""},
		{"v1.34.0-rc.1", "containerd://2.0.0-rc.1", "", ""},
		{"v1.35.0", "cri-o://1.35.0", "", ""},
	} {
		s, n := withUser(t, false)
		s.setLabel(n, label.CDI, c.cdiLabel)
		s.edit(n, func(object *corev1.Node) {
			object.Status.NodeInfo.KubeletVersion, object.Status.NodeInfo.ContainerRuntimeVersion = c.kubelet, c.runtime
		})
		s.documents.viaDRA = true
		s.settle()
		s.expect("whether "+c.runtime+" serves through DRA", n.server().ViaDRA(), c.says == "")
		if c.says != "" {
			s.expectStatus(n, "plugin", state.Held, state.NoDRA, c.says)
			s.expect("deeds", s.deeds(), []string{})
		}
	}
}

func TestADRARuleThatOnlyLeavesCordonsNoNode(t *testing.T) {
	s := begin(t, []string{npu})
	serving := func(when string) string {
		return document("Rule", "served", `when: "%s", expose: {device: ups, via: DRA}, rollout: {drain: All}`, when)
	}
	s.put(serving("true"))
	s.documents.extra = serving("false")
	s.controller.load()
	s.stepUntil(s.nodes[0], func() bool {
		s.expect("whether the node is cordoned", s.nodes[0].object.Spec.Unschedulable, false)
		return s.nodes[0].podOf("served") == nil && len(s.tainted()) == 0
	})
}
