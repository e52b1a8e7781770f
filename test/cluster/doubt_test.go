package cluster_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

func TestAForgedAnnotationStopsNeitherTheControllerNorItsCommands(t *testing.T) {
	r := newRig(t)
	r.addNodes("n", 2, nil)
	r.put("rules", workloadRule("app", "app", everywhere))
	r.eventually(r.runs("app", r.nodes...))
	keeps := r.keepsPods()
	genuine := r.node("n-01").Annotations[label.StateAnnotation]
	forged, err := state.Parse(genuine)
	r.check(err)
	app := forged.Rules["app"]
	app.Daemon = true
	forged.Rules["app"] = app

	// The commands must meet the forged state, which a running controller would correct first.
	r.controller.Stop()
	r.annotate("n-01", label.StateAnnotation, forged.String())
	r.check(shows(r.cli(1, "status"), "n-01 Ready", "no hwrules controller is running"))
	r.cli(0, "plan", "--cluster")
	r.check(r.controller.Start())
	r.eventually(keeps, func() error { return same("the state", r.node("n-01").Annotations[label.StateAnnotation], genuine) })
}

func TestAStartWithoutAnyConfigMapWaitsForThem(t *testing.T) {
	r := newRig(t, "--delete-grace", "20s")
	r.addNode("a", nil)
	app := workloadRule("app", "app", everywhere)
	r.put("rules", app)
	r.eventually(r.runs("app", "a"))
	keeps := r.keepsPods()

	r.controller.Stop()
	_, err := r.Kubectl("delete", "configmap", "-n", r.namespace, objects.LastGood, "rules")
	r.check(err)
	r.check(r.controller.Start())
	r.eventually(func() error { return contains("the log", r.controller.Log(), "last good copies are lost") })
	r.stays(keeps, r.hasDaemonSets("app", 1))

	r.put("rules", app, workloadRule("other", "other", everywhere))
	r.eventually(r.runs("other", "a"), keeps)
}

func TestASecondInstallTouchesNothingAndSaysWhy(t *testing.T) {
	r := newRig(t)
	r.addNode("a", nil)
	r.withDriver()
	keeps := r.keepsPods()

	// The chart has one ClusterRoleBinding, which the second install takes over.
	namespace := r.namespace + "-second"
	account, err := r.InstallRBAC(t.Context(), namespace)
	r.check(err)
	since := time.Now()
	second, err := r.RunBinary("hwrules-controller", "--kubeconfig", account.Kubeconfig, "--namespace", namespace,
		"--image", "hwrules", "--listen", lab.Loopback(lab.FreePort()))
	r.check(err)
	t.Cleanup(second.Kill)

	why := "already installed in namespace " + r.namespace
	r.eventually(func() error { return contains("its log", second.Log(), why) })
	r.check(shows(r.cli(1, "status", "-n", namespace), why))

	// An install that was removed leaves its Lease. That gives a new one there no right to the nodes, even while the other is down.
	r.controller.Stop()
	leases := r.Client.CoordinationV1().Leases(namespace)
	t.Cleanup(func() { r.check(leases.Delete(context.Background(), objects.Lease, metav1.DeleteOptions{})) })
	_, err = leases.Create(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: objects.Lease}}, metav1.CreateOptions{})
	r.check(err)
	r.check(shows(r.cli(1, "uninstall", "-n", namespace), why))
	r.stays(keeps, func() error {
		writes, err := r.Writes(account.User, since)
		r.check(err)
		return same("its writes", fmt.Sprint(writes), "[]")
	})
}

func TestStatusWaitEndsWhenOnlyAPersonCanHelp(t *testing.T) {
	r := newRig(t)
	r.addNode("both", inPools("a", "b"))
	r.addNode("paused", inPools("a"))
	r.withDriver(pool("a", "0"), pool("b", "1"))
	r.put("rules", pool("a", "0"), pool("b", "1"), driverRule("v2"))
	r.check(shows(r.cli(1, "status", "--wait"), "cannot go on until someone acts", "is in pools a and b", "pool a is paused"))
}

// addClaimUser starts a pod whose ResourceClaim a DRA driver has allocated.
func (r *rig) addClaimUser(name, node, driver string, tolerations ...corev1.Toleration) {
	r.t.Helper()
	claims := r.Client.ResourceV1().ResourceClaims(r.apps)
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "one", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "class"}}}
	claim, err := claims.Create(r.t.Context(), claim, metav1.CreateOptions{})
	r.check(err)
	claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
		Results: []resourcev1.DeviceRequestAllocationResult{{Request: "one", Driver: driver, Pool: node, Device: name}},
	}}
	_, err = claims.UpdateStatus(r.t.Context(), claim, metav1.UpdateOptions{})
	r.check(err)
	_, err = r.Client.CoreV1().Pods(r.apps).Create(r.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels{"app": name}, OwnerReferences: r.appOwner()},
		Spec: corev1.PodSpec{
			NodeName: node, Tolerations: tolerations, Containers: []corev1.Container{{Name: "main", Image: name}},
			ResourceClaims: []corev1.PodResourceClaim{{Name: "device", ResourceClaimName: &name}},
		},
	}, metav1.CreateOptions{})
	r.check(err)
}

func TestADrainCoversPodsWithResourceClaims(t *testing.T) {
	lab.NeedKubernetes(t, "1.34")
	r := newRig(t)
	r.addNode("a", nil)
	driver := func(image string) string {
		return document("Rule", "driver", fmt.Sprintf(`nodeSelector: {}, rollout: {resources: [gpu.example.com, %s]},
  driver: {modules: [{name: accel}], kernelMappings: [{regexp: ., image: %s}]}`, accelerator, image))
	}
	r.put("rules", driver("v1"))
	r.addApp("user", "a")
	r.addClaimUser("trainer", "a", "gpu.example.com")
	r.addClaimUser("bystander", "a", "nic.example.com")
	r.addClaimUser("tolerant", "a", "gpu.example.com", corev1.Toleration{Key: label.DrainingTaint, Operator: corev1.TolerationOpExists})
	r.eventually(r.runs("driver", "a"))
	stays := "pod " + r.apps + "/tolerant uses the device, but tolerates the taint"
	r.check(shows(r.cli(0, "plan", "--cluster", "-f", r.file(driver("v2"))), "node a: "+stays))

	lift := r.protect("a")
	r.put("rules", driver("v2"))
	r.eventually(r.says("a", "driver", state.Draining, "PodDisruptionBudget"), r.hasApp("trainer"), r.told("Node", "a", "PodStays", stays))
	r.check(shows(r.cli(0, "status"), stays))
	lift()
	r.eventually(r.loaded("v2", "a"), r.tainted(), r.hasApp("bystander", "a"), r.hasApp("tolerant", "a"))
}
