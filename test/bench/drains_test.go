package bench_test

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/figures"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	fleetSize, drains, usersPerNode = 1000, 250, 4
	drainWindow                     = time.Minute
	joins                           = 9
)

// BenchmarkBlockedDrains has three pods of rules on each node. A quarter of the nodes then drain, against a budget that never yields.
func BenchmarkBlockedDrains(b *testing.B) {
	x := &podBench{bench: newBench(b, 0)}
	x.start()
	controller := x.startRelease()
	x.putRules("v1")
	x.awaitNodes(fleetSize, func(node *corev1.Node) bool {
		return node.Labels[label.ReadyPrefix+"plugin"] != "" && node.Labels[label.ReadyPrefix+"app"] != ""
	})
	x.awaitQuiet(controller)
	resident := figures.MemoryOf(b, controller.Process).Resident
	x.addProtectedUsers()
	idle := x.secondsToJoin("idle")

	x.putRules("v2")
	x.awaitNodes(drains, func(node *corev1.Node) bool {
		return strings.Contains(node.Annotations[label.StateAnnotation], "PodDisruptionBudget")
	})
	// The first minute has the joins, while the controller is still busiest. The second gives the lasting cost.
	blockedAt := time.Now()
	busy := x.secondsToJoin("busy")
	time.Sleep(drainWindow - time.Since(blockedAt))
	before, since := x.drainRequests(), time.Now()
	time.Sleep(drainWindow)
	figures.Report(b, map[string]float64{
		"idle-join-s": idle, "busy-join-s": busy, "busy/idle": busy / idle, "MiB": resident,
		"drain-requests/s": (x.drainRequests() - before) / time.Since(since).Seconds(),
	})
}

// startRelease runs this controller, or that of the commit in lab.FromEnv.
func (x *podBench) startRelease() *lab.Controller {
	from := os.Getenv(lab.FromEnv)
	if from == "" {
		return x.startController()
	}
	binary, err := lab.BuildAt(from, "./cmd/hwrules-controller")
	lab.Check(x.b, err)
	controller, err := x.StartControllerBinary(binary, x.identity.Kubeconfig, namespace, "--lease-duration", "60s")
	lab.Check(x.b, err)
	return controller
}

// putRules gives the driver's image to the nodes that are to drain. The others always have v1.
func (x *podBench) putRules(image string) {
	lab.Check(x.b, x.PutRules(x.b.Context(), namespace, "rules", strings.Join([]string{
		docs.Document("Pool", "all", "nodeSelector: {}", fmt.Sprint("maxUnavailable: ", drains)),
		docs.Rule("driver", "nodeSelector: {matchExpressions: [{key: drains, operator: Exists}]}", "rollout: {drain: All, force: true, maxStarting: 100%, timeout: 1h}",
			`vars: {V: {expression: "label('drains') == 'true' ? '`+image+`' : 'v1'", pattern: v.}}`,
			`driver: {modules: [{name: accel}], kernelMappings: [{regexp: ., image: "$(V)"}]}`),
		docs.Rule("plugin", "nodeSelector: {}", "requires: driver", docs.Workload),
		docs.Rule("app", "nodeSelector: {}", docs.Workload),
	}, "")))
}

func (x *podBench) addProtectedUsers() {
	const apps = lab.NFDNamespace
	ctx, selected := x.b.Context(), map[string]string{"app": "user"}
	x.eachNode(func(ctx context.Context, node *corev1.Node) error {
		for i := 0; i < usersPerNode && node.Labels["drains"] == "true"; i++ {
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(node.Name, "-", i), Labels: selected},
				Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "main", Image: "user"}}},
			}
			if _, err := x.client.CoreV1().Pods(apps).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
	budgets := x.client.PolicyV1().PodDisruptionBudgets(apps)
	budget, err := budgets.Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "keep"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(0)), Selector: &metav1.LabelSelector{MatchLabels: selected}},
	}, metav1.CreateOptions{})
	lab.Check(x.b, err)
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, CurrentHealthy: drains * usersPerNode, DesiredHealthy: drains * usersPerNode}
	_, err = budgets.UpdateStatus(ctx, budget, metav1.UpdateOptions{})
	lab.Check(x.b, err)

	// A pending pod may be evicted whatever its budget says.
	lab.Eventually(x.b, patience, func() error {
		pending, err := x.client.CoreV1().Pods(apps).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending", Limit: 1})
		if err == nil && len(pending.Items) > 0 {
			return fmt.Errorf("pod %s is pending", pending.Items[0].Name)
		}
		return err
	})
}

// secondsToJoin is the median time from registering a node until it has the ready label of the rule "app".
func (x *podBench) secondsToJoin(prefix string) float64 {
	var samples []float64
	for i := range joins {
		name, began := fmt.Sprint(prefix, "-", i), time.Now()
		lab.Check(x.b, x.kubelets.AddNode(x.b.Context(), name, nil))
		for {
			node, known, _ := x.seen.GetByKey(name) // An in-memory store does not fail.
			if known && node.(*corev1.Node).Labels[label.ReadyPrefix+"app"] != "" {
				break
			}
			if time.Since(began) > patience {
				x.b.Fatalf("node %s never gets ready", name)
			}
			time.Sleep(time.Millisecond)
		}
		samples = append(samples, time.Since(began).Seconds())
		time.Sleep(2 * time.Second)
	}
	x.b.Logf("%s joins: %.3f", prefix, samples)
	return figures.Median(samples)
}

// drainRequests counts the lists of pods, evictions and reads of Leases that the API server has served.
func (x *podBench) drainRequests() (total float64) {
	metrics, err := x.client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(x.b.Context())
	lab.Check(x.b, err)
	for line := range strings.Lines(string(metrics)) {
		has := func(part string) bool { return strings.Contains(line, part) }
		ofADrain := has(`subresource="eviction"`) || (has(`resource="pods"`) && has(`verb="LIST"`)) || (has(`resource="leases"`) && has(`verb="GET"`))
		if strings.HasPrefix(line, "apiserver_request_total{") && ofADrain {
			count, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			lab.Check(x.b, err)
			total += count
		}
	}
	return total
}
