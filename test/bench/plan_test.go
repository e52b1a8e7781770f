package bench_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// There are two rules for each kind of device, a driver and a workload that requires it; a node has two kinds.
const deviceKinds = 50

// The planner evaluates a condition of the first form only on nodes that have the device, and one of the second on all.
const (
	byDevice = `hasDevice('kind-%d')`
	byLabel  = `label('` + label.DevicePrefix + `kind-%d') == 'true'`
)

func hundredRules(condition string) []string {
	var documents []string
	for i := range deviceKinds {
		when := fmt.Sprintf(`when: "`+condition+` && kernelAtLeast('5.10')"`, i)
		documents = append(documents,
			docs.Rule(fmt.Sprint("driver-", i), when, fmt.Sprintf(`driver: {modules: [{name: m%d}]}, rollout: {maxStarting: 100%%}`, i)),
			docs.Rule(fmt.Sprint("plugin-", i), when, fmt.Sprint("requires: driver-", i), docs.Workload))
	}
	return documents
}

var featureLabels = func() (keys []string) {
	for feature := range 50 {
		keys = append(keys, fmt.Sprint("feature.node.kubernetes.io/cpu-cpuid.F", feature))
	}
	return keys
}()

// sampleNode has about as many labels as NFD gives a server. Nodes share their keys' text, as in the controller.
func sampleNode(i int) *corev1.Node {
	labels := map[string]string{label.Scanned: "true"}
	for _, kind := range []int{i % deviceKinds, (i + 7) % deviceKinds} {
		labels[fmt.Sprint(label.DevicePrefix, "kind-", kind)] = "true"
	}
	for _, key := range featureLabels {
		labels[key] = "true"
	}
	return lab.NewNode(fmt.Sprintf("node-%04d", i), labels)
}

func sampleNodes(count int) []*corev1.Node {
	nodes := make([]*corev1.Node, count)
	for i := range nodes {
		nodes[i] = sampleNode(i)
	}
	return nodes
}

// planAll decides each node's next step and keeps the ledger. Decoding and encoding nodes is not part of that.
func planAll(b *testing.B, set *ruleset.Set, inputs []rollout.Input) {
	planner, ledger, running := rollout.New(set, render.Options{}), budget.NewLedger(), 0
	for _, in := range inputs {
		decision, err := planner.Plan(in, ledger)
		if err != nil {
			b.Fatal(err)
		}
		ledger.Set(in.Node.Name, planner.UsageAfter(in.Node.Node, decision.State))
		running += len(decision.Revisions)
	}
	if running < len(inputs) {
		b.Fatalf("only %d rules run on %d nodes", running, len(inputs))
	}
}

// settle returns a node as it ends up, with its drivers verified and every pod ready.
func settle(b *testing.B, planner *rollout.Planner, revisions map[string]*revision.Revision, node *corev1.Node) rollout.Input {
	in := rollout.Input{Node: rollout.Read(node), Revisions: revisions}
	var decision rollout.Decision
	for range 3 {
		var err error
		decision, err = planner.Plan(in, budget.NewLedger())
		lab.Check(b, err)
		in.Node, in.ManagedPods = rollout.Read(rollout.WithState(node, decision.State)), nil
		for _, rev := range decision.Revisions {
			revisions[render.DaemonSetName(rev.Rule, rev.ID)] = rev
			in.ManagedPods = append(in.ManagedPods, readyPod(planner.DaemonSet(rev).Spec.Template, node))
		}
	}
	if labels := decision.State.Labels(); len(labels) != 8 {
		b.Fatalf("%s settled with %v; expected four ready rules", node.Name, labels)
	}
	return in
}

func readyPod(template corev1.PodTemplateSpec, node *corev1.Node) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: *template.ObjectMeta.DeepCopy()}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	for _, container := range template.Spec.InitContainers {
		exit := &corev1.ContainerStateTerminated{Message: string(protocol.Report{BootID: node.Status.NodeInfo.BootID, Outcome: protocol.Done}.Encode())}
		pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, corev1.ContainerStatus{Name: container.Name, State: corev1.ContainerState{Terminated: exit}})
	}
	for _, container := range template.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: container.Name, Ready: true})
	}
	return pod
}

// evaluateAll is the reference: the same compiled conditions on the same nodes, and nothing else.
func evaluateAll(b *testing.B, set *ruleset.Set, nodes []rollout.Input) {
	matches := 0
	for _, in := range nodes {
		node := evaluate.Facts(in.Node.Node)
		for _, rule := range set.Rules {
			if match, _ := rule.When.Eval(node); match {
				matches++
			}
		}
	}
	if matches != 4*len(nodes) {
		b.Fatalf("%d matches on %d nodes", matches, len(nodes))
	}
}

func cost(work func()) (seconds, allocatedMiB float64) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	began := time.Now()
	work()
	seconds = time.Since(began).Seconds()
	runtime.ReadMemStats(&after)
	return seconds, float64(after.TotalAlloc-before.TotalAlloc) / (1 << 20)
}

func BenchmarkPlanning(b *testing.B) {
	b.Run("hasDevice", func(b *testing.B) { measurePlanning(b, docs.Set(b, hundredRules(byDevice)...)) })
	b.Run("label", func(b *testing.B) { measurePlanning(b, docs.Set(b, hundredRules(byLabel)...)) })
}

func measurePlanning(b *testing.B, set *ruleset.Set) {
	planner, revisions := rollout.New(set, render.Options{}), map[string]*revision.Revision{}
	var fresh, settled []rollout.Input
	for _, node := range sampleNodes(5000) {
		fresh = append(fresh, rollout.Input{Node: rollout.Read(node)})
		settled = append(settled, settle(b, planner, revisions, node))
	}

	var bare, large, small, bareAgain, again, decoding []float64
	var largeMiB, smallMiB float64
	for range 15 {
		seconds, _ := cost(func() { evaluateAll(b, set, fresh) })
		bare = append(bare, seconds)
		seconds, largeMiB = cost(func() { planAll(b, set, fresh) })
		large = append(large, seconds)
		seconds, _ = cost(func() { evaluateAll(b, set, settled) })
		bareAgain = append(bareAgain, seconds)
		seconds, _ = cost(func() { planAll(b, set, settled) })
		again = append(again, seconds)
		seconds, _ = cost(func() {
			for _, in := range settled {
				lab.Check(b, rollout.Read(in.Node.Node).StateErr)
			}
		})
		decoding = append(decoding, seconds)
		// All ten tenths, so that the small runs do not have a warmer processor cache.
		seconds, smallMiB = cost(func() {
			for tenth := range slices.Chunk(fresh, len(fresh)/10) {
				planAll(b, set, tenth)
			}
		})
		small = append(small, seconds/10)
	}
	report(b, map[string]float64{
		"new-cel-ms": 1000 * median(bare), "new-ms": 1000 * median(large),
		"settled-cel-ms": 1000 * median(bareAgain), "settled-ms": 1000 * median(again), "decode-ms": 1000 * median(decoding),
		"new/cel": median(large) / median(bare), "settled/cel": median(again) / median(bareAgain),
		"time-5000/500": median(large) / median(small), "alloc-MiB": largeMiB, "alloc-5000/500": largeMiB / (smallMiB / 10),
	})
}
