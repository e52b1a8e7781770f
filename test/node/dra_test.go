package node_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const claimedTTY = "/dev/stick/tty"

func TestClaimsGetTheirDevicesThroughDRA(t *testing.T) {
	n := alone(t)
	wanted := guest.USB{Vendor: "1209", Product: "0005", Serial: "Wanted"}
	n.plug(guest.USB{Vendor: "1209", Product: "0005", Serial: "Another"})
	gadget, unplug := n.plug(wanted)
	t.Cleanup(func() { n.exec("modprobe", "-r", "brd") })
	n.turnOn("claimed")
	if !n.OS.Systemd {
		n.awaitWarning("claimed", state.Held, state.NoDRA, "which containerd 1.6")
		t.Skip("this guest's runtime has no CDI, as the rule's status says")
	}
	// containerd 2 needs no label.
	if n.OS != guest.Containerd2 {
		n.awaitWarning("claimed", state.Held, state.NoDRA, "set enable_cdi = true")
		n.set("labels", label.CDI, "true")
	}
	n.userPod("bystander")
	holder := n.claimingPod(wanted.Serial)
	n.awaitRun(holder, 0)

	n.step("a restricted pod gets the stick with its serial", func(n node) {
		n.expectBytesBothWays(holder, claimedTTY, gadget)
		n.expect("its ttys", n.deviceNodes(holder, "*/ttyACM*"), []string{"/dev/exposed/hwrules.io/claimed/serial-Wanted/" + n.ttyOf(gadget)})
		metadata, err := n.inPod(holder, "sh", "-c", "cat /var/run/kubernetes.io/dra-device-attributes/*/stick/stick/*")
		n.expect(fmt.Sprintf("whether its metadata has the serial (%v)", err), strings.Contains(metadata, `"Wanted"`), true)
	})
	n.step("the driver's token cannot write another node's slice", expectAConfinedToken)

	n.step("an unplugged stick leaves its slice, and is followed when it comes back", func(n node) {
		old := n.ttyOf(gadget)
		third := guest.USB{Vendor: "1209", Product: "0005", Serial: "Third"}
		_, unplugThird := n.plug(third)
		n.awaitSerials("Another", "Third", "Wanted")
		unplug()
		unplugThird()
		n.awaitSerials("Another")
		n.expectNoDeviceFor(n.claimingPod(third.Serial))
		stranger, _ := n.plug(modem)
		n.expect("the modem's tty", n.ttyOf(stranger), old)
		n.reloadSystemd()
		// This belongs to the whole test, so that it outlasts the step.
		gadget, _ = node{n.Guest, t}.plug(wanted)
		n.plug(third)
		n.awaitSerials("Another", "Third", "Wanted")
		n.expectBytesBothWays(holder, claimedTTY, gadget)
		n.awaitRun(holder, 0)
		n.awaitClaimingPods(2)
	})

	n.step("the claim outlasts restarts of the driver and the kubelet", func(n node) {
		n.restartPod("claimed")
		lab.Check(n.t, n.RestartKubelet(n.t.Context()))
		n.awaitRun(n.claimingPod("Another"), 0)
		// The command may itself be killed as the container ends.
		_, _ = n.inPod(holder, "kill", "1")
		n.awaitRun(holder, 1)
		n.expectBytesBothWays(holder, claimedTTY, gadget)
	})

	n.step("status knows that the runtime has given the device", func(n node) {
		_, err := n.hwrules("status", "--wait", "--timeout", patience.String())
		lab.Check(n.t, err)
	})

	n.step("after a reboot the same pod runs again", func(n node) {
		n.reboot()
		n.awaitRun(holder, 2)
		lab.Check(n.t, gadget.FindTTY(n.t.Context()))
		n.expectBytesBothWays(holder, claimedTTY, gadget)
	})

	n.step("a driver change evicts the holder, and nothing else", func(n node) {
		bystander, former := n.awaitUserPods("bystander", 1)[0], n.awaitPod("claimed")
		n.change(func() {
			n.set("annotations", "lab.test/claimed-disks", "2")
			n.awaitPod("claimed", former)
		})
		n.expect("rd_nr", n.parameter("brd", "rd_nr"), "2")
		n.awaitClaimingPods(0)
		n.expect("the bystander", n.awaitUserPods("bystander", 1)[0].UID, bystander.UID)
	})

	n.step("status fails for a container that a runtime without CDI has started", func(n node) {
		defer n.turnOffCDI()()
		n.restartPod("claimed")
		pod := n.claimingPod(wanted.Serial)
		n.awaitRun(pod, 0)
		n.expect("its ttys", n.deviceNodes(pod, "*/ttyACM*"), []string(nil))
		n.expect("whether status fails", n.awaitUser(pod, "NoCDI") != nil, true)
	})

	n.step("a rule that leaves sees its holders off first", func(n node) {
		n.awaitRun(n.claimingPod(wanted.Serial), 0)
		n.change(func() { n.turnOff("claimed") })
		n.expect("pods with claims", len(n.pods(restrictedNamespace, "app=claiming")), 0)
		n.expect("slices", len(n.resourceSlices()), 0)
	})
}

// turnOffCDI returns a function that puts the runtime's configuration back.
func (n node) turnOffCDI() (restore func()) {
	n.t.Helper()
	configure := func(text string) {
		n.write(containerdConfig, text+"\n")
		n.exec("systemctl", "restart", "containerd")
	}
	before := n.exec("cat", containerdConfig)
	if n.OS == guest.Containerd2 {
		configure(before + "\n[plugins.\"io.containerd.cri.v1.runtime\"]\nenable_cdi = false")
	} else {
		configure(strings.Replace(before, "enable_cdi = true", "enable_cdi = false", 1))
	}
	return func() { configure(before) }
}

// claimingPod makes a restricted pod that claims the stick with a serial, until the test ends.
func (n node) claimingPod(serial string) corev1.Pod {
	n.t.Helper()
	n.createRestrictedNamespace()
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{GenerateName: "stick-"}}
	template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "stick", Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: "claimed.hwrules.io",
		Selectors:       []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf(`device.attributes["hwrules.io"].serial == %q`, serial)}}},
	}}}
	template, err := n.Client.ResourceV1().ResourceClaimTemplates(restrictedNamespace).Create(context.Background(), template, metav1.CreateOptions{})
	lab.Check(n.t, err)

	pod := newPod(guest.BusyboxImage, restrictedUser())
	pod.Labels = map[string]string{"app": "claiming"}
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "stick", ResourceClaimTemplateName: &template.Name}}
	pod.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "stick"}}
	return n.createPod(restrictedNamespace, pod)
}

func (n node) awaitClaimingPods(count int) {
	n.t.Helper()
	n.await(func() error {
		pods := n.pods(restrictedNamespace, "app=claiming")
		if len(pods) != count || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !podReady(pod) }) {
			return fmt.Errorf("%d pods have claims, want %d that are ready", len(pods), count)
		}
		return nil
	})
}

func (n node) expectNoDeviceFor(pod corev1.Pod) {
	n.t.Helper()
	n.await(func() error {
		now, err := n.Client.CoreV1().Pods(pod.Namespace).Get(context.Background(), pod.Name, metav1.GetOptions{})
		if err == nil && !slices.ContainsFunc(now.Status.Conditions, func(c corev1.PodCondition) bool { return strings.Contains(c.Message, "cannot allocate all claims") }) {
			return fmt.Errorf("the scheduler says %+v", now.Status.Conditions)
		}
		return err
	})
}

func (n node) resourceSlices() []resourcev1.ResourceSlice {
	n.t.Helper()
	list, err := n.Client.ResourceV1().ResourceSlices().List(context.Background(), metav1.ListOptions{})
	lab.Check(n.t, err)
	return list.Items
}

func (n node) awaitSerials(want ...string) {
	n.t.Helper()
	n.await(func() error {
		var serials []string
		for _, slice := range n.resourceSlices() {
			for _, d := range slice.Spec.Devices {
				serials = append(serials, *d.Attributes["hwrules.io/serial"].StringValue)
			}
		}
		if slices.Sort(serials); !slices.Equal(serials, want) {
			return fmt.Errorf("the slices have %q, want %q", serials, want)
		}
		return nil
	})
}

// expectAConfinedToken tries the very token that the kubelet has given the driver.
func expectAConfinedToken(n node) {
	pod := n.awaitPod("claimed")
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		hasToken := slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return strings.HasSuffix(m.MountPath, "/serviceaccount") })
		n.expect("whether "+c.Name+" has a token", hasToken, c.Name == render.DRAContainer)
	}
	config := rest.AnonymousClientConfig(n.Config)
	config.BearerToken = n.exec("cat", "/var/lib/kubelet/pods/"+string(pod.UID)+"/volumes/kubernetes.io~projected/hwrules-token/token")
	client, err := kubernetes.NewForConfig(config)
	lab.Check(n.t, err)
	create := func(node string) error {
		slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "copy"}, Spec: n.resourceSlices()[0].Spec}
		slice.Spec.NodeName, slice.Spec.Pool.Name = &node, node
		_, err := client.ResourceV1().ResourceSlices().Create(n.t.Context(), slice, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	lab.Check(n.t, create(n.Name))
	if err := create("another-node"); !apierrors.IsForbidden(err) {
		lab.Check(n.t, errors.Join(errors.New("a slice for another node is not refused"), err))
	}
}
