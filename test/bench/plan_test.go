package bench_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/expr"
	"github.com/hwrules/hwrules/internal/judge"
	"github.com/hwrules/hwrules/internal/plan"
	"github.com/hwrules/hwrules/internal/render"
	"github.com/hwrules/hwrules/internal/ruleset"
	docs "github.com/hwrules/hwrules/internal/ruleset/rulesettest"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// There are two rules for each kind of device, a driver and a workload that requires it; a node has two kinds.
const deviceKinds = 50

func hundredRules() []string {
	var documents []string
	for i := range deviceKinds {
		when := fmt.Sprintf(`when: "hasDevice('kind-%d') && kernelAtLeast('5.10')"`, i)
		documents = append(documents,
			docs.Rule(fmt.Sprint("driver-", i), when, fmt.Sprintf(`driver: {modules: [{name: m%d}]}, rollout: {maxStarting: 100%%}`, i)),
			docs.Rule(fmt.Sprint("plugin-", i), when, fmt.Sprint("requires: driver-", i), docs.Workload))
	}
	return documents
}

// sampleNode has about as many labels as NFD gives a server.
func sampleNode(i int) *corev1.Node {
	labels := map[string]string{label.Scanned: "true"}
	for _, kind := range []int{i % deviceKinds, (i + 7) % deviceKinds} {
		labels[fmt.Sprint(label.DevicePrefix, "kind-", kind)] = "true"
	}
	for feature := range 50 {
		labels[fmt.Sprint("feature.node.kubernetes.io/cpu-cpuid.F", feature)] = "true"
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

// planAll decides each node's next step and keeps the ledger, as the controller does after a change of documents.
// With store, it returns the nodes as the controller would then write them.
func planAll(b *testing.B, set *ruleset.Set, nodes []*corev1.Node, store bool) (stored []*corev1.Node) {
	planner, ledger, started := plan.New(set, render.Options{}), plan.NewLedger(), 0
	for _, node := range nodes {
		decision, err := planner.Node(plan.Input{Node: plan.Read(node)}, ledger)
		if err != nil {
			b.Fatal(err)
		}
		ledger.Charge(node.Name, planner.UsageAfter(node, decision.State))
		started += len(decision.Revisions)
		if store {
			stored = append(stored, plan.WithState(node, decision.State))
		}
	}
	if started < len(nodes) {
		b.Fatalf("only %d rules started on %d nodes", started, len(nodes))
	}
	return stored
}

// evaluateAll is the reference: the same compiled conditions on the same nodes, and nothing else.
func evaluateAll(b *testing.B, set *ruleset.Set, nodes []*expr.Node) {
	matches := 0
	for _, node := range nodes {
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
	set, nodes := docs.Set(b, hundredRules()...), sampleNodes(5000)
	var facts []*expr.Node
	for _, node := range nodes {
		facts = append(facts, judge.Facts(node))
	}

	stored := planAll(b, set, nodes, true)

	var bare, large, small, again []float64
	var largeMiB, smallMiB float64
	for range 15 {
		seconds, _ := cost(func() { evaluateAll(b, set, facts) })
		bare = append(bare, seconds)
		seconds, largeMiB = cost(func() { planAll(b, set, nodes, false) })
		large = append(large, seconds)
		seconds, _ = cost(func() { planAll(b, set, stored, false) })
		again = append(again, seconds)
		// All ten tenths, so that the small runs do not have a warmer processor cache.
		seconds, smallMiB = cost(func() {
			for tenth := range slices.Chunk(nodes, len(nodes)/10) {
				planAll(b, set, tenth, false)
			}
		})
		small = append(small, seconds/10)
	}
	report(b, map[string]float64{
		"plan-ms": 1000 * median(large), "cel-ms": 1000 * median(bare), "plan/cel": median(large) / median(bare),
		"replan/cel":    median(again) / median(bare),
		"time-5000/500": median(large) / median(small), "alloc-MiB": largeMiB, "alloc-5000/500": largeMiB / (smallMiB / 10),
	})
}
