package bench_test

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// installedPods are the controller's and NFD's.
const installedPods = 2

// userPod runs a command with one of a resource.
func userPod(name corev1.ResourceName, image string, command ...string) corev1.PodSpec {
	return corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		Containers: []corev1.Container{{
			Name: "main", Image: image, Command: command,
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{name: resource.MustParse("1")}},
		}},
	}
}

// createPod makes a pod that runs a script with one of a resource, and that stops at once when it is deleted.
func (g guestBench) createPod(name corev1.ResourceName, script string) *corev1.Pod {
	return g.create("user-", userPod(name, guest.BusyboxImage, "sh", "-c", "trap 'exit 0' TERM\n"+script))
}

func (g guestBench) create(prefix string, spec corev1.PodSpec) *corev1.Pod {
	pod, err := g.Client.CoreV1().Pods("default").Create(g.b.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: prefix}, Spec: spec,
	}, metav1.CreateOptions{})
	lab.Check(g.b, err)
	return pod
}

func (g guestBench) awaitRunning(pod *corev1.Pod) {
	lab.Eventually(g.b, patience, func() error {
		now, err := g.Client.CoreV1().Pods(pod.Namespace).Get(g.b.Context(), pod.Name, metav1.GetOptions{})
		if err == nil && now.Status.Phase != corev1.PodRunning {
			return fmt.Errorf("pod %s is %s", pod.Name, now.Status.Phase)
		}
		return err
	})
}

// deletePod returns once the pod is gone, and its device free.
func (g guestBench) deletePod(pod *corev1.Pod) {
	_, err := g.Kubectl("delete", "pod", "-n", pod.Namespace, pod.Name)
	lab.Check(g.b, err)
}

func (g guestBench) countPods() int {
	pods, err := g.Client.CoreV1().Pods("").List(context.Background(), metav1.ListOptions{})
	lab.Check(g.b, err)
	return len(pods.Items)
}

// awaitPods waits until the cluster is down to so many pods.
func (g guestBench) awaitPods(want int) {
	lab.Eventually(g.b, patience, func() error {
		if left := g.countPods(); left > want {
			return fmt.Errorf("%d pods are left, want %d", left, want)
		}
		return nil
	})
}

// uptimeOfOpening waits for a pod to log that it has opened a node whose name ends so.
func (g guestBench) uptimeOfOpening(pod *corev1.Pod, node string) (uptime float64) {
	lab.Eventually(g.b, patience, func() (err error) {
		uptime, err = g.uptimeLogged(pod, node)
		return err
	})
	return uptime
}

// uptimeLogged reads "WORD at UPTIME" from the log of the run that a pod's status tells of.
func (g guestBench) uptimeLogged(pod *corev1.Pod, word string) (uptime float64, err error) {
	var run int32
	for _, status := range pod.Status.ContainerStatuses {
		run = status.RestartCount
	}
	log, err := g.ReadFile(g.b.Context(), fmt.Sprintf("/var/log/pods/%s_%s_%s/main/%d.log", pod.Namespace, pod.Name, pod.UID, run))
	if err != nil {
		return 0, err
	}
	last := lab.Tail(log, 1)
	_, number, _ := strings.Cut(last, word+" at ")
	if _, err := fmt.Sscan(number, &uptime); err != nil {
		return 0, fmt.Errorf("pod %s has logged %q, want %q", pod.Name, last, word)
	}
	return uptime, nil
}

// uptimeOfLastPlug reads the kernel's log, whose clock a mark ties to /proc/uptime.
func (g guestBench) uptimeOfLastPlug() float64 {
	const mark = "uptime mark"
	var uptime float64
	_, err := fmt.Sscan(g.exec("sh", "-c", "read -r uptime _ </proc/uptime; echo "+mark+" >/dev/kmsg; echo $uptime"), &uptime)
	lab.Check(g.b, err)
	log := g.exec("dmesg")
	return uptime - (g.lastTime(log, mark) - g.lastTime(log, "New USB device found"))
}

func (g guestBench) allocatable(name corev1.ResourceName) int64 {
	node, err := g.Node(g.b.Context())
	lab.Check(g.b, err)
	return node.Status.Allocatable.Name(name, resource.DecimalSI).Value()
}

func (g guestBench) awaitAllocatable(name corev1.ResourceName, want int64) {
	lab.Eventually(g.b, patience, func() error {
		if units := g.allocatable(name); units != want {
			return fmt.Errorf("%d of %s are allocatable, want %d", units, name, want)
		}
		return nil
	})
}
