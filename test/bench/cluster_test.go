package bench_test

import (
	"context"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	namespace = "hwrules"
	patience  = 10 * time.Minute
	// writers is as many as the controller has.
	writers = 16
)

// bench is a control plane with many nodes. Its controller manager and scheduler are stopped:
// making pods is no part of what is compared, and would take the same two cores.
type bench struct {
	*lab.Cluster
	b        *testing.B
	client   kubernetes.Interface
	identity *lab.Identity
	nodes    []*corev1.Node
}

func newBench(b *testing.B, nodes int) *bench { return newBenchOn(b, lab.New(b, lab.Options{}), nodes) }

func newBenchOn(b *testing.B, c *lab.Cluster, nodes int) *bench {
	identity, err := c.InstallRBAC(b.Context(), namespace)
	lab.Check(b, err)
	lab.Check(b, c.CreateNamespace(b.Context(), lab.NFDNamespace))
	c.ControllerManager.Stop()
	c.Scheduler.Stop()

	config := rest.CopyConfig(c.Config)
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	x := &bench{Cluster: c, b: b, client: kubernetes.NewForConfigOrDie(config), identity: identity, nodes: sampleNodes(nodes)}
	x.eachNode(func(ctx context.Context, node *corev1.Node) error {
		_, err := x.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		return err
	})
	return x
}

func (x *bench) eachNode(do func(context.Context, *corev1.Node) error) {
	group, ctx := errgroup.WithContext(x.b.Context())
	group.SetLimit(writers)
	for _, node := range x.nodes {
		group.Go(func() error { return do(ctx, node) })
	}
	lab.Check(x.b, group.Wait())
}

func (x *bench) startController() *lab.Controller {
	controller, err := x.StartController(x.identity.Kubeconfig, namespace)
	lab.Check(x.b, err)
	x.awaitQuiet(controller)
	return controller
}

// awaitQuiet returns once the controller has looked at every node, and then done nothing for two seconds.
func (x *bench) awaitQuiet(controller *lab.Controller) {
	for last, deadline := 0.0, time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(2 * time.Second) {
		count := x.metric(controller, reconciles)
		if count == last && count >= float64(len(x.nodes)) {
			return
		}
		last = count
	}
	x.b.Fatal("the controller does not come to rest")
}

const reconciles = "hwrules_reconcile_duration_seconds_count"

func (x *bench) metric(controller *lab.Controller, series string) float64 {
	value, err := controller.Metric(series)
	lab.Check(x.b, err)
	return value
}

// secondsToLabel times from the start of act until a watch has seen the label on every node.
func (x *bench) secondsToLabel(key string, act func()) float64 {
	ctx, cancel := context.WithTimeout(x.b.Context(), patience)
	defer cancel()
	// The API server ends a watch that falls behind, so this one resumes.
	source := cache.NewFilteredListWatchFromClient(x.client.CoreV1().RESTClient(), "nodes", "", func(o *metav1.ListOptions) { o.LabelSelector = key })
	present, err := x.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1})
	lab.Check(x.b, err)
	watch, err := watchtools.NewRetryWatcherWithContext(ctx, present.ResourceVersion, source)
	lab.Check(x.b, err)
	done := make(chan time.Time, 1)
	go func() {
		defer close(done)
		labelled := map[string]bool{}
		for event := range watch.ResultChan() {
			if node, ok := event.Object.(*corev1.Node); ok {
				if labelled[node.Name] = true; len(labelled) == len(x.nodes) {
					done <- time.Now()
					return
				}
			}
		}
	}()

	began := time.Now()
	act()
	ended, ok := <-done
	if !ok {
		x.b.Fatalf("the watch ended before every node had %s", key)
	}
	return ended.Sub(began).Seconds()
}
