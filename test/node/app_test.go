package node_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const (
	// startUp is how long after a container's start its device may reset with no eviction.
	startUp = time.Minute
	// recoveryTime is the 30 s that a program has to pick its device up again, and time for the report to travel.
	recoveryTime = 45 * time.Second
)

// deploy runs a real program in a restricted pod of a Deployment, with one of a resource, until the test ends.
func (n node) deploy(app string, request corev1.ResourceName, command ...string) {
	n.t.Helper()
	n.createRestrictedNamespace()
	labels := map[string]string{"app": app}
	spec := newPod(guest.ProgramsImage, restrictedUser()).Spec
	spec.Volumes = []corev1.Volume{{Name: "state", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}}}
	main := &spec.Containers[0]
	main.Command = command
	main.Resources.Limits = corev1.ResourceList{request: resource.MustParse("1")}
	// NUT keeps its sockets there, and the others use it for files.
	main.VolumeMounts = []corev1.VolumeMount{{Name: "state", MountPath: "/run/nut"}}
	main.WorkingDir = "/run/nut"
	_, err := n.Client.AppsV1().Deployments(restrictedNamespace).Create(context.Background(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	}, metav1.CreateOptions{})
	lab.Check(n.t, err)
	n.t.Cleanup(func() {
		if n.t.Failed() {
			log, _ := n.PodLogs(context.Background(), restrictedNamespace, app+"-*", 15)
			n.t.Logf("%s printed:\n%s", app, log)
		}
		n.undeploy(app)
	})
}

func (n node) undeploy(app string) {
	n.t.Helper()
	n.kubectl("delete", "deployment", "--ignore-not-found", "--cascade=foreground", "-n", restrictedNamespace, app)
}

// awaitApp waits until an app has a pod that runs and passes the check.
func (n node) awaitApp(app string, check func(corev1.Pod) error) (pod corev1.Pod) {
	n.t.Helper()
	n.await(func() error {
		pods := n.pods(restrictedNamespace, "app="+app)
		i := slices.IndexFunc(pods, podReady)
		if i < 0 {
			table, _ := n.Kubectl("get", "pods", "-n", restrictedNamespace, "-l", "app="+app)
			return fmt.Errorf("no pod of %s runs:\n%s", app, table)
		}
		pod = pods[i]
		return check(pod)
	})
	return pod
}

func runs(corev1.Pod) error { return nil }

// logOf returns what a pod printed in the run that its status tells of.
func (n node) logOf(pod corev1.Pod) (string, error) {
	return n.ReadFile(context.Background(), fmt.Sprintf("/var/log/pods/%s_%s_%s/main/%d.log",
		pod.Namespace, pod.Name, pod.UID, pod.Status.ContainerStatuses[0].RestartCount))
}

// outliveStartUp waits until the loss of a pod's device can no longer pass for a reset at its start.
func outliveStartUp(pod corev1.Pod) {
	// The guest's clock may be a little off.
	time.Sleep(time.Until(pod.Status.ContainerStatuses[0].State.Running.StartedAt.Add(startUp + 5*time.Second)))
}

// expectLeftAlone watches a pod for as long as an eviction would take to come.
func (n node) expectLeftAlone(pod corev1.Pod) {
	n.t.Helper()
	time.Sleep(recoveryTime)
	n.awaitRun(pod, pod.Status.ContainerStatuses[0].RestartCount)
	n.expect("the evictions of "+pod.Name, n.eventsOf(pod, "DeviceRecovery"), []string(nil))
}

func (n node) eventsOf(pod corev1.Pod, reason string) (messages []string) {
	n.t.Helper()
	events, err := n.Client.CoreV1().Events(pod.Namespace).List(context.Background(), metav1.ListOptions{
		FieldSelector: "involvedObject.name=" + pod.Name + ",reason=" + reason,
	})
	lab.Check(n.t, err)
	for _, event := range events.Items {
		messages = append(messages, event.Message)
	}
	return messages
}

// awaitEvent waits until a pod has an Event with all of these words.
func (n node) awaitEvent(pod corev1.Pod, reason string, words ...string) {
	n.t.Helper()
	n.await(func() error {
		messages := n.eventsOf(pod, reason)
		i := slices.IndexFunc(messages, func(message string) bool { return hasAll(message, words...) })
		if i < 0 {
			return fmt.Errorf("the %s Events of %s are %q, want one with %q", reason, pod.Name, messages, words)
		}
		n.t.Logf("%s: %s", reason, messages[i])
		return nil
	})
}

func hasAll(text string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func nameOf(pod corev1.Pod) string { return pod.Namespace + "/" + pod.Name }
