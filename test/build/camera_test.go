package build_test

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const (
	cameraNode = "/dev/video7"
	// viewers is a namespace that admits only restricted pods.
	viewers = "viewers"
)

func (n node) camera() rule.Driver {
	return rule.Driver{
		Modules: []rule.Module{{Name: "v4l2loopback", Parameters: map[string]string{"video_nr": "7"}}},
		Build:   &rule.Build{Image: guest.BuilderImage, Source: n.source("v4l2loopback-dkms_*.deb")},
	}
}

func buildACamera(n node) {
	lab.Check(n.t, n.ImportHouseholdPrograms(n.t.Context()))
	lab.Check(n.t, n.CreateNamespace(n.t.Context(), viewers))
	_, err := n.Kubectl("label", "namespace", viewers, "pod-security.kubernetes.io/enforce=restricted")
	lab.Check(n.t, err)

	n.putDocument("Device", "loopback", map[string]any{"match": []any{map[string]any{"dev": map[string]string{"path": cameraNode}}}})
	n.putDocument("Rule", "camera", rule.Spec{When: "true", Driver: new(n.camera()), Expose: &rule.Expose{Device: "loopback"}, Rollout: rule.Rollout{Unload: true}})
	n.awaitReady("camera", "v4l2loopback/initstate", "live")
	n.readAFrame()
}

// loopAFrame keeps writing a text as frames of the default size, and has v4l2-ctl read one.
const loopAFrame = `
size=$((640 * 480 * 4))
yes picture | head -c $size >/dev/shm/sent
exec 3>$0
dd if=/dev/shm/sent bs=$size >&3
while sleep 0.2; do dd if=/dev/shm/sent bs=$size 2>/dev/null; done >&3 &
timeout 30 v4l2-ctl --device=$0 --stream-mmap --stream-count=1 --stream-to=/dev/shm/read
cmp /dev/shm/sent /dev/shm/read && echo the frame is the same`

func (n node) readAFrame() {
	n.t.Helper()
	pods := n.Client.CoreV1().Pods(viewers)
	pod, err := pods.Create(n.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "viewer-"},
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false), Containers: []corev1.Container{{
			Name: "viewer", Image: guest.HouseholdImage, Command: []string{"sh", "-ec", loopAFrame, cameraNode},
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"hwrules.io/loopback": resource.MustParse("1")}},
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(guest.ProgramsUser)), RunAsGroup: new(int64(guest.ProgramsUser)),
				AllowPrivilegeEscalation: new(false),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}}},
	}, metav1.CreateOptions{})
	lab.Check(n.t, err)
	n.await(func() error {
		now, err := pods.Get(n.t.Context(), pod.Name, metav1.GetOptions{})
		if err == nil && now.Status.Phase != corev1.PodSucceeded && now.Status.Phase != corev1.PodFailed {
			return fmt.Errorf("the viewer has not ended: %+v", now.Status)
		}
		return err
	})
	if log, err := n.PodLogs(n.t.Context(), viewers, pod.Name, 20); !strings.Contains(log, "the frame is the same") {
		n.t.Errorf("the viewer has not read a whole frame (%v):\n%s", err, log)
	}
	lab.Check(n.t, pods.Delete(n.t.Context(), pod.Name, metav1.DeleteOptions{}))
}
