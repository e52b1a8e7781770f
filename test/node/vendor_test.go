package node_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/desired/resolve"
	"github.com/hwrules/hwrules/internal/release/image"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

var vendorStack = []string{"gpu-driver", "gpu-toolkit", "gpu-plugin", "gpu-exporter"}

// importStandIns gives the node the example's images.
func (n node) importStandIns() {
	kernel := resolve.KernelAsTag(n.Kernel)
	for part, name := range map[string]string{
		"driver1": "driver:1-" + kernel, "driver2": "driver:2-" + kernel, "toolkit": "toolkit:1.19", "plugin": "device-plugin:0.19", "exporter": "exporter:4.5",
	} {
		spec, err := guest.Busybox()
		lab.Check(n.t, err)
		spec.Config.Env = append(slices.Clone(spec.Config.Env), "PART="+part)
		spec.Config.Cmd = []string{"sh", "/part.sh"}
		spec.Files = slices.Concat(spec.Files, n.moduleFiles("/", "eql"), []image.File{{Path: "/part.sh", Source: "testdata/vendor/part.sh"}})
		lab.Check(n.t, n.Import(n.t.Context(), "registry.example.com/gpu/"+name, spec))
	}
}

// stackFile is the example for the lab's node. Its probe always passes, so that only hwrules can tell that the module is missing.
func (n node) stackFile(version string) string {
	return strings.NewReplacer(
		"when: hasDevice('nvidia-gpu')", `nodeSelector: {matchLabels: {`+switchPrefix+`gpu-driver: "on"}}`,
		"{name: nvidia}", "{name: eql}", "580.65.06", version, "[nvidia-smi]", `["true"]`,
		"timeout: 30m", "force: true",
	).Replace(n.read(lab.Root("examples/vendor-stack.yaml")))
}

// expectLog compares and clears what the stand-ins have said. The plugin and the exporter have no order between them.
func (n node) expectLog(want ...string) {
	n.t.Helper()
	n.await(func() error {
		_, err := n.Exec(n.t.Context(), "awk", "-v", "want="+strconv.Itoa(len(want)), "END {exit NR < want}", "/run/nvidia/log")
		return err
	})
	log := strings.NewReplacer("plugin", "dependent", "exporter", "dependent").Replace(n.exec("sh", "-c", "cat /run/nvidia/log; rm /run/nvidia/log"))
	n.expect("the stand-ins' log", strings.Split(log, "\n"), want)
}

func TestAVendorsStackIsInstalledUpgradedRestartedAndRemoved(t *testing.T) {
	const gpu, starts, stops = "nvidia.com/gpu", "dependent starts", "dependent stops"
	n := alone(t)
	n.importStandIns()
	// This is what the vendor's plugin would have the kubelet say.
	_, err := n.Client.CoreV1().Nodes().Patch(t.Context(), n.Name, types.MergePatchType, []byte(`{"status": {"capacity": {"`+gpu+`": "1"}}}`), metav1.PatchOptions{}, "status")
	lab.Check(t, err)
	n.putFile("vendor-stack", n.stackFile("1"))
	whole := n.record()

	n.turnOn("gpu-driver")
	n.awaitReady(vendorStack...)
	n.await(n.undisturbed)
	n.expectLog("driver1 starts", "toolkit starts", starts, starts)
	n.expectOrder(whole(), draining, has(label.RulePrefix+"gpu-driver"))

	n.userPod("training", gpu)
	n.awaitUserPods("training", 1)
	n.step("upgraded", func(n node) {
		history, former := n.record(), n.awaitPod("gpu-driver")
		n.putFile("vendor-stack", n.stackFile("2"))
		n.awaitPod("gpu-driver", former)
		n.awaitReady(vendorStack...)
		n.await(n.undisturbed)
		n.expect("the user's pods", len(n.pods(userNamespace, "app=training")), 0)
		n.expectLog(stops, stops, "toolkit stops", "driver1 stops", "driver2 starts", "toolkit starts", starts, starts)
		n.expectOrder(history(), draining, lacks(label.RulePrefix+"gpu-plugin"))
	})
	n.step("restarted", func(n node) {
		history, driver, plugin := n.record(), n.awaitPod("gpu-driver"), n.awaitPod("gpu-plugin")
		_, err := n.PodExec(n.t.Context(), driver.Namespace, driver.Name, "driver", "touch", "/crash")
		lab.Check(n.t, err)
		n.awaitReason("gpu-toolkit", state.Dependency)
		n.awaitPod("gpu-plugin", plugin)
		n.awaitReady(vendorStack...)
		n.expectLog("driver2 crashes", stops, stops, "driver2 starts", starts, starts)
		n.expect("whether the node took a slot", history().ever(draining), false)
	})

	n.change(func() { n.turnOff(vendorStack...) })
	n.expectLog(stops, stops, "toolkit stops", "driver2 stops")
	n.expectLoaded("eql", false)
	for _, dependent := range vendorStack[1:] {
		n.expect("whether "+dependent+" was ever ready without the driver", whole().ever(func(object *corev1.Node) bool {
			return has(label.ReadyPrefix+dependent)(object) && lacks(label.ReadyPrefix+"gpu-driver")(object)
		}), false)
	}
}
