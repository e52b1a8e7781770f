package node_test

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// userNamespace holds the pods that stand for a user's own.
const userNamespace = "default"

func (n node) pods(namespace, selector string) []corev1.Pod {
	n.t.Helper()
	list, err := n.Client.CoreV1().Pods(namespace).List(context.Background(), metav1.ListOptions{LabelSelector: selector})
	lab.Check(n.t, err)
	return list.Items
}

// rulePods leaves out one-shot pods.
func (n node) rulePods(rule string) []corev1.Pod {
	n.t.Helper()
	return n.pods(install.Namespace, render.RuleLabel+"="+rule+","+render.RevisionLabel)
}

// awaitPod waits until a rule has one pod, which is ready and none of the former ones.
func (n node) awaitPod(rule string, former ...corev1.Pod) (pod corev1.Pod) {
	n.t.Helper()
	n.await(func() error {
		pods := n.rulePods(rule)
		if len(pods) != 1 || !podReady(pods[0]) || slices.ContainsFunc(former, func(old corev1.Pod) bool { return old.UID == pods[0].UID }) {
			return fmt.Errorf("rule %s has %d pods, want one that is new and ready: %+v", rule, len(pods), n.progress().Rules[rule])
		}
		pod = pods[0]
		return nil
	})
	n.awaitReady(rule)
	return pod
}

func (n node) restartPod(rule string) {
	n.t.Helper()
	old := n.awaitPod(rule)
	lab.Check(n.t, n.Client.CoreV1().Pods(old.Namespace).Delete(context.Background(), old.Name, metav1.DeleteOptions{}))
	n.awaitPod(rule, old)
}

func podReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// userPod creates an unprivileged pod that asks for one of each resource, and is labelled app=<app>.
func (n node) userPod(app string, resources ...corev1.ResourceName) {
	n.t.Helper()
	limits := corev1.ResourceList{}
	for _, name := range resources {
		limits[name] = resource.MustParse("1")
	}
	pods := n.Client.CoreV1().Pods(userNamespace)
	_, err := pods.Create(context.Background(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: app + "-", Labels: map[string]string{"app": app}},
		Spec: corev1.PodSpec{
			AutomountServiceAccountToken: new(false),
			Containers:                   []corev1.Container{{Name: "main", Image: guest.BusyboxImage, Resources: corev1.ResourceRequirements{Limits: limits}}},
		},
	}, metav1.CreateOptions{})
	lab.Check(n.t, err)
	n.t.Cleanup(func() {
		lab.Check(n.t, pods.DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "app=" + app}))
	})
}

// awaitUserPods waits until exactly so many of an app's pods are ready, and returns those.
func (n node) awaitUserPods(app string, count int) (ready []corev1.Pod) {
	n.t.Helper()
	n.await(func() error {
		ready = slices.DeleteFunc(n.pods(userNamespace, "app="+app), func(pod corev1.Pod) bool { return !podReady(pod) })
		if len(ready) != count {
			return fmt.Errorf("%d pods of %s are ready, want %d", len(ready), app, count)
		}
		return nil
	})
	return ready
}

// inPod runs a command in the container "main".
func (n node) inPod(pod corev1.Pod, argv ...string) (string, error) {
	return n.PodExec(context.Background(), pod.Namespace, pod.Name, "main", argv...)
}
