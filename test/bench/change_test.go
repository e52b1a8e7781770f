package bench_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/figures"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// BenchmarkDriverChange changes a driver's image on 1,000 nodes, a tenth of them at a time.
func BenchmarkDriverChange(b *testing.B) {
	x := &podBench{bench: newBenchOn(b, lab.New(b, lab.Options{}), 0)}
	x.start()
	controller := x.startController()
	x.secondsToChange(fleetSize, "'v1'")
	x.awaitQuiet(controller)

	var alone []float64
	for i := range rounds {
		alone = append(alone, x.secondsToChange(1, fmt.Sprintf("node.name == 'n-0000' ? 'alone%d' : 'v1'", i)))
		x.awaitQuiet(controller)
	}

	began := time.Now()
	ours := x.secondsToChange(fleetSize, "'v2'")
	x.awaitQuiet(controller)
	writes := x.writesPerNode(began)
	controller.Stop()
	bare := x.secondsToWrite(writes)

	b.Logf("one node: %.2f s; writes for each node: %+v", alone, writes)
	figures.Report(b, map[string]float64{"hwrules-s": ours, "one-node-s": figures.Median(alone), "bare-s": bare, "hwrules/ideal": ours / max(10*figures.Median(alone), bare)})
}

// secondsToChange times from an edit of the driver's image, which is given in CEL, until so many nodes are ready on a new revision.
func (x *podBench) secondsToChange(nodes int, image string) float64 {
	former := map[string]string{}
	for _, node := range x.seen.List() {
		former[node.(*corev1.Node).Name] = node.(*corev1.Node).Labels[label.RulePrefix+"driver"]
	}
	began := time.Now()
	lab.Check(x.b, x.PutRules(x.b.Context(), namespace, "rules", docs.Document("Pool", "all", "nodeSelector: {}", "maxUnavailable: 10%")+
		docs.Rule("driver", "nodeSelector: {}", `vars: {V: {expression: "`+image+`", pattern: ".+"}}`,
			`driver: {modules: [{name: accel}], kernelMappings: [{regexp: ., image: "$(V)"}]}`)))
	x.awaitNodes(nodes, func(node *corev1.Node) bool {
		return node.Labels[label.RulePrefix+"driver"] != former[node.Name] && node.Labels[label.ReadyPrefix+"driver"] != "" && !rollout.Tainted(node)
	})
	return time.Since(began).Seconds()
}

// nodeWrites counts the controller's writes for one node's change.
type nodeWrites struct{ Patches, DryRuns, OneShotPods, Events int }

// writesPerNode takes the mean of the writes that succeeded, from the audit log.
func (x *podBench) writesPerNode(since time.Time) nodeWrites {
	writes, err := x.Writes(x.identity.User, since)
	lab.Check(x.b, err)
	mean := func(verb, resource string, dryRun bool) int {
		count := 0
		for _, w := range writes {
			if w.Verb == verb && w.Resource == resource && w.DryRun == dryRun && w.Code < 300 {
				count++
			}
		}
		return int(math.Round(float64(count) / fleetSize))
	}
	return nodeWrites{
		Patches: mean("patch", "nodes", false), DryRuns: mean("create", "pods", true),
		OneShotPods: mean("create", "pods", false), Events: mean("create", "events", false),
	}
}

// secondsToWrite makes as many writes with no controller. The kubelets answer for each pod as before.
func (x *podBench) secondsToWrite(writes nodeWrites) float64 {
	sample, _, _ := x.seen.GetByKey(x.nodes[0].Name) // An in-memory store does not fail.
	daemonSet := render.DaemonSetName("driver", sample.(*corev1.Node).Labels[label.RulePrefix+"driver"])
	state := sample.(*corev1.Node).Annotations[label.StateAnnotation]
	pods := x.client.CoreV1().Pods(namespace)
	// One pod more than the one-shot ones stands for the DaemonSet's.
	podsPerNode := writes.OneShotPods + 1
	eachPod := func(ctx context.Context, node string, count int, do func(*corev1.Pod) error) error {
		for i := range count {
			pod, err := x.podOf(ctx, daemonSet, node)
			if err != nil {
				return err
			}
			pod.Name = fmt.Sprint("bare-", i, "-", node)
			if err := do(pod); err != nil {
				return err
			}
		}
		return nil
	}
	creating := func(ctx context.Context, dryRun ...string) func(*corev1.Pod) error {
		return func(pod *corev1.Pod) error {
			_, err := pods.Create(ctx, pod, metav1.CreateOptions{DryRun: dryRun})
			return err
		}
	}

	began := time.Now()
	x.eachNode(func(ctx context.Context, node *corev1.Node) error {
		errs := []error{eachPod(ctx, node.Name, writes.DryRuns, creating(ctx, metav1.DryRunAll)), eachPod(ctx, node.Name, podsPerNode, creating(ctx))}
		for i := range writes.Patches {
			patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"%sstate": %q}}}`, barePrefix, fmt.Sprint(state, i))
			_, err := x.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			errs = append(errs, err)
		}
		for range writes.Events {
			event := &corev1.Event{ObjectMeta: metav1.ObjectMeta{GenerateName: "bare-"}, InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: node.Name}}
			_, err := x.client.CoreV1().Events(metav1.NamespaceDefault).Create(ctx, event, metav1.CreateOptions{})
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	})
	x.awaitPods(func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
	x.eachNode(func(ctx context.Context, node *corev1.Node) error {
		return eachPod(ctx, node.Name, podsPerNode, func(pod *corev1.Pod) error { return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}) })
	})
	x.awaitPods(func(pod *corev1.Pod) bool { return !strings.HasPrefix(pod.Name, "bare-") })
	return time.Since(began).Seconds()
}

// awaitPods waits until every pod passes a test, as the kubelets see it.
func (x *podBench) awaitPods(test func(*corev1.Pod) bool) {
	lab.Eventually(x.b, patience, func() error {
		for _, pod := range x.kubelets.Pods() {
			if !test(pod) {
				return fmt.Errorf("pod %s is %s", pod.Name, pod.Status.Phase)
			}
		}
		return nil
	})
}
