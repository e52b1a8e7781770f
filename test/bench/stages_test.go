package bench_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/figures"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const waitingEdits = 20

// BenchmarkWaitingEdits watches a settled minute of 1,000 nodes in four pools, with 100 rules of which 20 have an edit in its soak.
func BenchmarkWaitingEdits(b *testing.B) {
	x := &podBench{bench: newBenchOn(b, lab.New(b, lab.Options{}), 0)}
	x.start()
	x.eachNode(func(ctx context.Context, node *corev1.Node) error {
		i := slices.Index(x.nodes, node)
		patch := fmt.Appendf(nil, `{"metadata": {"labels": {"pool": "p%d", "kind": "k%d"}}}`, i*4/fleetSize, i%deviceKinds)
		_, err := x.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	controller := x.startController()
	lab.Check(b, x.PutRules(b.Context(), namespace, "rules", stagedRules(0, "0s")))
	x.awaitNodes(fleetSize, func(node *corev1.Node) bool {
		return node.Labels[label.ReadyPrefix+"plugin-"+node.Labels["kind"]] != ""
	})

	lab.Check(b, x.PutRules(b.Context(), namespace, "rules", stagedRules(waitingEdits, "24h")))
	lab.Eventually(b, patience, func() error {
		if soaking, err := controller.Metric(`hwrules_pool_waiting_edits{pool="p1",reason="Soaking"}`); soaking != waitingEdits {
			return fmt.Errorf("%v edits soak: %w", soaking, err)
		}
		return nil
	})
	x.awaitQuiet(controller)

	// The nodes' heartbeats must not count as news.
	began, cpu := time.Now(), x.metric(controller, "process_cpu_seconds_total")
	for _, node := range x.nodes {
		heartbeat := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, time.Now().UTC().Format(time.RFC3339))
		_, err := x.client.CoreV1().Nodes().PatchStatus(b.Context(), node.Name, heartbeat)
		lab.Check(b, err)
	}
	time.Sleep(time.Until(began.Add(time.Minute)))
	cpu = x.metric(controller, "process_cpu_seconds_total") - cpu
	lastGood, err := x.client.CoreV1().ConfigMaps(namespace).Get(b.Context(), objects.LastGood, metav1.GetOptions{})
	lab.Check(b, err)
	figures.Report(b, map[string]float64{
		"writes": x.writesButTheLease(began), "cpu-s": cpu, "record-KiB": float64(len(lastGood.BinaryData[objects.StagesKey])) / 1024,
	})
}

// stagedRules has a chain of four pools, and a driver and a plugin for each kind of node. So many plugins have a second image.
func stagedRules(edited int, soak string) string {
	text := docs.Document("Pool", "p0", "nodeSelector: {matchLabels: {pool: p0}}")
	for i := 1; i < 4; i++ {
		text += docs.Document("Pool", fmt.Sprint("p", i), fmt.Sprintf("nodeSelector: {matchLabels: {pool: p%d}}, after: p%d, soak: %s", i, i-1, soak))
	}
	for i := range deviceKinds {
		when, workload := fmt.Sprintf(`when: "label('kind') == 'k%d'"`, i), docs.Workload
		if i < edited {
			workload = strings.Replace(workload, "image: app", "image: next", 1)
		}
		text += docs.Rule(fmt.Sprint("driver-k", i), when, fmt.Sprintf(`driver: {modules: [{name: m%d}]}, rollout: {maxStarting: 100%%}`, i)) +
			docs.Rule(fmt.Sprint("plugin-k", i), when, fmt.Sprint("requires: driver-k", i), workload)
	}
	return text
}
