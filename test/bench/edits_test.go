package bench_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/test/internal/figures"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const edits = 1000

// BenchmarkManyEdits changes one rule's image again and again, on ten nodes, and reads the controller's memory along the way.
func BenchmarkManyEdits(b *testing.B) {
	x := newBench(b, 10)
	defer x.Stop()
	controller := x.startController()
	var heapMiB, goroutines []float64
	for i := range edits {
		rule := docs.Rule("app", "nodeSelector: {}", fmt.Sprintf(`workload: {spec: {containers: [{name: main, image: "app:%d"}]}}`, i))
		lab.Check(b, x.PutRules(b.Context(), namespace, "rules", rule))
		x.awaitVersion(fmt.Sprint("app:", i))
		// After each collection, the next is due at twice the live heap.
		heapMiB = append(heapMiB, x.metric(controller, "go_memstats_next_gc_bytes")/2/(1<<20))
		goroutines = append(goroutines, x.metric(controller, "go_goroutines"))
	}
	early, late := figures.Median(heapMiB[100:200]), figures.Median(heapMiB[edits-100:])
	figures.Report(b, map[string]float64{
		"heap-MiB@200": early, "heap-MiB@1000": late, "late/early": late / early,
		"goroutines@200": figures.Median(goroutines[100:200]), "goroutines@1000": figures.Median(goroutines[edits-100:]),
	})
}

// awaitVersion waits until the rule has one DaemonSet, of this image.
func (x *bench) awaitVersion(image string) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		list, err := x.client.AppsV1().DaemonSets(namespace).List(x.b.Context(), metav1.ListOptions{})
		lab.Check(x.b, err)
		if len(list.Items) == 1 && list.Items[0].Spec.Template.Spec.Containers[0].Image == image {
			return
		}
	}
	x.b.Fatalf("the rule does not come to have one DaemonSet, of %s", image)
}
