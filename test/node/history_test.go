package node_test

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// history is every version of the Node, so that a test can speak of order and of what never happened.
type history []*corev1.Node

// record starts a history, and returns a function that gives it up to the present.
func (n node) record() func() history {
	n.t.Helper()
	var (
		mu       sync.Mutex
		versions = history{n.object()}
	)
	watcher, err := n.Client.CoreV1().Nodes().Watch(context.Background(), metav1.ListOptions{
		FieldSelector: "metadata.name=" + n.Name, ResourceVersion: versions[0].ResourceVersion,
	})
	lab.Check(n.t, err)
	n.t.Cleanup(watcher.Stop)
	go func() {
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(*corev1.Node); ok {
				mu.Lock()
				versions = append(versions, object)
				mu.Unlock()
			}
		}
	}()
	return func() (h history) {
		n.t.Helper()
		present := n.object().ResourceVersion
		n.await(func() error {
			mu.Lock()
			defer mu.Unlock()
			h = slices.Clone(versions)
			if !h.ever(func(object *corev1.Node) bool { return object.ResourceVersion == present }) {
				return fmt.Errorf("the watch has not reached version %s", present)
			}
			return nil
		})
		return h
	}
}

func (h history) ever(test func(*corev1.Node) bool) bool { return slices.ContainsFunc(h, test) }

// reboots counts the changes of boot id.
func (h history) reboots() int {
	sameBoot := func(a, b *corev1.Node) bool { return a.Status.NodeInfo.BootID == b.Status.NodeInfo.BootID }
	return len(slices.CompactFunc(slices.Clone(h), sameBoot)) - 1
}

func has(key string) func(*corev1.Node) bool {
	return func(object *corev1.Node) bool { return object.Labels[key] != "" }
}

func lacks(key string) func(*corev1.Node) bool {
	return func(object *corev1.Node) bool { return object.Labels[key] == "" }
}

// expectOrder requires that each condition first held no earlier than the one before it.
func (n node) expectOrder(h history, conditions ...func(*corev1.Node) bool) {
	n.t.Helper()
	var moments []int
	for _, condition := range conditions {
		moments = append(moments, slices.IndexFunc(h, condition))
	}
	if moments[0] < 0 || !slices.IsSorted(moments) {
		n.t.Errorf("the conditions first held in versions %v of the node, where -1 is never", moments)
	}
}

func bootedSince(bootID string) func(*corev1.Node) bool {
	return func(object *corev1.Node) bool { return object.Status.NodeInfo.BootID != bootID }
}
