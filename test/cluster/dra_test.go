package cluster_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

func exposeRule(fields string) string {
	return document("Rule", "npu", everywhere+", expose: {device: hailo, "+fields+"}")
}

// draRig has the chart's rights for DRA. DeviceClasses belong to no namespace, so it has a control plane of its own.
// Kubernetes may have locked a feature on, and then only emulates 1.34 without it.
func draRig(t *testing.T, featureGates string, apiServerArgs ...string) *rig {
	t.Parallel()
	lab.NeedKubernetes(t, "1.34")
	options := lean
	options.SchedulerArgs = []string{"--feature-gates=" + featureGates}
	if strings.HasSuffix(featureGates, "=false") {
		options.ControllerManagerArgs = slices.Concat(lean.ControllerManagerArgs, []string{"--emulated-version=1.34"})
		options.SchedulerArgs = append(options.SchedulerArgs, "--emulated-version=1.34")
	}
	options.APIServerArgs = slices.Concat(lean.APIServerArgs, options.SchedulerArgs, apiServerArgs)
	r := install(t, lab.New(t, options))
	r.check(r.InstallDRA(t.Context(), r.namespace))
	r.controller = r.startController("--dra", "--delete-grace", "1s")
	return r
}

// hasClasses takes each DeviceClass's name, and any resource that it serves after an equals sign.
func (r *rig) hasClasses(want ...string) func() error {
	return func() error {
		out, err := r.Kubectl("get", "deviceclasses", "-o", `jsonpath={range .items[*]}{.metadata.name}={.spec.extendedResourceName}{"\n"}{end}`)
		return errors.Join(err, same("DeviceClasses", strings.Fields(out), want))
	}
}

func TestTheDeviceClassComesAndGoesWithItsRule(t *testing.T) {
	r := draRig(t, "DRAExtendedResource=false")
	r.addNode("a", nil)
	_, err := r.Client.ResourceV1().DeviceClasses().Create(t.Context(), &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "theirs"}}, metav1.CreateOptions{})
	r.check(err)
	r.put("rules", exposeRule("via: DRA"))
	r.eventually(r.runs("npu", "a"), r.hasClasses("npu.hwrules.io=", "theirs="))

	// This API server drops the class's resource, which must not look like drift.
	r.settle()
	since := time.Now()
	r.restartController()
	r.check(same("writes after a restart", r.writesSince(since), nil))

	r.check(r.Client.ResourceV1().DeviceClasses().Delete(t.Context(), "npu.hwrules.io", metav1.DeleteOptions{}))
	r.eventually(r.hasClasses("npu.hwrules.io=", "theirs="))

	r.check(r.Client.CoreV1().ConfigMaps(r.namespace).Delete(t.Context(), "rules", metav1.DeleteOptions{}))
	r.eventually(r.runs("npu"), r.hasClasses("theirs="))
}

func TestASwitchToDRAEvictsTheUsersAndUninstallWaitsForClaims(t *testing.T) {
	r := draRig(t, "DRAExtendedResource=true")
	r.addNode("a", nil)
	r.put("rules", exposeRule("resource: "+accelerator))
	r.eventually(r.runs("npu", "a"))
	r.addApp("user", "a")
	r.addApp("bystander", "a")
	lift := r.protect("a")
	r.put("rules", exposeRule("resource: "+accelerator+", via: DRA"))
	r.eventually(r.says("a", "npu", state.Draining, "keep"), r.hasClasses("npu.hwrules.io="+accelerator))
	lift()
	r.eventually(r.hasApp("user"), r.tainted(), r.hasDaemonSets("npu", 1))
	r.check(r.hasApp("bystander", "a")())
	r.check(shows(r.cli(0, "explain", "a", "--cluster"), "DeviceClass: npu.hwrules.io"))

	r.put("rules", exposeRule("via: DRA"))
	r.eventually(r.hasClasses("npu.hwrules.io=hwrules.io/hailo"))

	release := r.addClaimHolder("a")
	r.check(shows(r.cli(1, "uninstall"), "/holder holds the claim mine"))

	release()
	r.runUninstall()
	r.check(r.hasClasses()())
}

// addClaimHolder starts the pod "holder", with the claim "mine" allocated by the driver of the rule "npu".
func (r *rig) addClaimHolder(node string) (release func()) {
	ctx, pods, claims := r.t.Context(), r.Client.CoreV1().Pods(r.apps), r.Client.ResourceV1().ResourceClaims(r.apps)
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: "mine"}}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "r", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "npu.hwrules.io"}}}
	claim, err := claims.Create(ctx, claim, metav1.CreateOptions{})
	r.check(err)
	pod, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "holder", Labels: labels{"app": "holder"}}, Spec: corev1.PodSpec{
		NodeName:       node,
		Containers:     []corev1.Container{{Name: "main", Image: "holder"}},
		ResourceClaims: []corev1.PodResourceClaim{{Name: "device", ResourceClaimName: &claim.Name}},
	}}, metav1.CreateOptions{})
	r.check(err)
	claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
	claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
		Results: []resourcev1.DeviceRequestAllocationResult{{Request: "r", Driver: "npu.hwrules.io", Pool: node, Device: "d"}},
	}}
	_, err = claims.UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	r.check(err)
	return func() {
		r.check(errors.Join(pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}), claims.Delete(ctx, claim.Name, metav1.DeleteOptions{})))
	}
}

func TestADeletedRulesDriverStaysWhileAPodHoldsItsClaim(t *testing.T) {
	r := draRig(t, "DRAExtendedResource=false")
	r.addNode("a", nil)
	r.addNode("b", nil)
	r.put("rules", exposeRule("via: DRA"))
	r.eventually(r.runs("npu", "a", "b"))
	release := r.addClaimHolder("a")

	r.check(r.Client.CoreV1().ConfigMaps(r.namespace).Delete(t.Context(), "rules", metav1.DeleteOptions{}))
	stays := r.says("a", "npu", state.ClaimInUse, "/holder holds a claim")
	r.eventually(stays, r.NodeLabel("b", label.RulePrefix+"npu", ""), func() error { return same("the drivers", len(r.podsOfRule("npu")), 1) })
	kept := r.keepsPods()
	r.restartController()
	r.stays(stays, kept, r.hasApp("holder", "a"), r.tainted())
	r.check(shows(r.cli(1, "uninstall"), "/holder holds the claim mine"))

	release()
	// Any change to the node saves waiting for the controller's next look.
	r.label("a", "example.com/nudge", "1")
	r.eventually(r.runs("npu"), r.hasDaemonSets("npu", 0), r.hasClasses())
}

func TestARuleSaysWhatDRALacksAndKeepsItsDevicePlugin(t *testing.T) {
	for name, c := range map[string]struct {
		rig  func(*testing.T) *rig
		says string
	}{
		"the flag":   {func(t *testing.T) *rig { return newRig(t) }, "set the chart's dra.enabled to true"},
		"the rights": {func(t *testing.T) *rig { return newRig(t, "--dra") }, "set the chart's dra.enabled to true"},
		"the API": {func(t *testing.T) *rig {
			const gates = "DRAAdminAccess=false,DRAPrioritizedList=false,DRASchedulerFilterTimeout=false,DRAResourceClaimDeviceStatus=false,DynamicResourceAllocation=false"
			return draRig(t, gates, "--runtime-config=resource.k8s.io/v1=false")
		}, "the cluster does not serve resource.k8s.io/v1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := c.rig(t)
			r.addNode("a", nil)
			r.put("rules", exposeRule("resource: "+accelerator))
			r.eventually(r.runs("npu", "a"))
			r.addApp("user", "a")
			kept := r.keepsPods()
			r.put("rules", exposeRule("resource: "+accelerator+", via: DRA"))
			r.eventually(r.says("a", "npu", state.Rejected, c.says))
			r.stays(kept, r.runs("npu", "a"), r.hasApp("user", "a"), r.tainted())
		})
	}
}
