package node_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// restrictedNamespace is one in which the API server enforces the restricted Pod Security level.
const restrictedNamespace = "restricted"

// restrictedPod starts a pod of a user without privilege or groups.
func (n node) restrictedPod(image string, resources ...corev1.ResourceName) corev1.Pod {
	n.t.Helper()
	n.createRestrictedNamespace()
	return n.startPod(restrictedNamespace, image, restrictedUser(), resources...)
}

func (n node) createRestrictedNamespace() {
	n.t.Helper()
	lab.Check(n.t, n.CreateNamespace(context.Background(), restrictedNamespace))
	n.kubectl("label", "namespace", restrictedNamespace, "pod-security.kubernetes.io/enforce=restricted")
}

func restrictedUser() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsNonRoot: new(true), RunAsUser: new(int64(guest.ProgramsUser)), RunAsGroup: new(int64(guest.ProgramsUser)),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// startPod runs a pod until the test ends. It asks for a resource as often as that is listed.
func (n node) startPod(namespace, image string, security *corev1.SecurityContext, resources ...corev1.ResourceName) corev1.Pod {
	n.t.Helper()
	limits := corev1.ResourceList{}
	for _, name := range resources {
		count := limits[name]
		count.Add(resource.MustParse("1"))
		limits[name] = count
	}
	pod := newPod(image, security)
	pod.Spec.Containers[0].Resources.Limits = limits
	created := n.createPod(namespace, pod)
	n.awaitRun(created, 0)
	return created
}

func newPod(image string, security *corev1.SecurityContext) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "user-"},
		Spec: corev1.PodSpec{
			AutomountServiceAccountToken:  new(false),
			TerminationGracePeriodSeconds: new(int64(1)),
			Containers:                    []corev1.Container{{Name: "main", Image: image, SecurityContext: security}},
		},
	}
}

// createPod makes a pod that lasts until the test ends.
func (n node) createPod(namespace string, pod *corev1.Pod) corev1.Pod {
	n.t.Helper()
	pod, err := n.Client.CoreV1().Pods(namespace).Create(context.Background(), pod, metav1.CreateOptions{})
	lab.Check(n.t, err)
	n.t.Cleanup(func() { n.deletePod(*pod) })
	return *pod
}

func (n node) deletePod(pod corev1.Pod) {
	n.t.Helper()
	n.kubectl("delete", "pod", "--ignore-not-found", "-n", pod.Namespace, pod.Name)
}

// awaitRun waits until a pod's container is running after exactly so many restarts.
func (n node) awaitRun(pod corev1.Pod, restarts int32) {
	n.t.Helper()
	n.await(func() error {
		now, err := n.Client.CoreV1().Pods(pod.Namespace).Get(context.Background(), pod.Name, metav1.GetOptions{})
		if err == nil && !slices.ContainsFunc(now.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Running != nil && c.RestartCount == restarts
		}) {
			return fmt.Errorf("pod %s is not running after %d restarts: %+v", pod.Name, restarts, now.Status.ContainerStatuses)
		}
		return err
	})
}

// shippedRules returns a file of rules/.
func (n node) shippedRules(name string) string {
	n.t.Helper()
	text, err := os.ReadFile(lab.Root("rules", name+".yaml"))
	lab.Check(n.t, err)
	return string(text)
}

// addRule puts a file with one Rule in force, and turns it on. As with those of testdata, its nodeSelector is its switch.
func (n node) addRule(name, file string) {
	n.t.Helper()
	n.writeRule(name, file)
	n.turnOn(name)
}

// writeRule adds or edits the file of addRule.
func (n node) writeRule(name, file string) {
	n.t.Helper()
	head, rule, _ := strings.Cut(file, "kind: Rule\n")
	rule = strings.Replace(rule, "spec:\n", fmt.Sprintf("spec:\n  nodeSelector: {matchLabels: {%s: \"on\"}}\n", switchPrefix+name), 1)
	configMap := applycorev1.ConfigMap("rule-"+name, install.Namespace).
		WithLabels(map[string]string{label.Rules: "true"}).
		WithData(map[string]string{name + ".yaml": head + "kind: Rule\n" + rule})
	_, err := n.Client.CoreV1().ConfigMaps(install.Namespace).Apply(context.Background(), configMap, metav1.ApplyOptions{FieldManager: "test"})
	lab.Check(n.t, err)
}

// deviceNodes lists the nodes of a pod that fit a pattern, by the names that lead to them. It leaves out links that lead nowhere.
func (n node) deviceNodes(pod corev1.Pod, pattern string) []string {
	n.t.Helper()
	// Those two lead on to /proc and /sys, whose links have no end.
	out, err := n.inPod(pod, "find", "-L", "/dev", "(", "-path", "/dev/fd", "-o", "-name", ".sysfs", ")", "-prune", "-o", "-type", "c", "-path", pattern, "-print")
	lab.Check(n.t, err)
	return slices.Sorted(strings.FieldsSeq(out))
}
