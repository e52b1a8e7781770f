package cluster_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/pkg/label"
)

// judgeDisruptions ends every test. Whatever else happened, no host may have changed under its users.
func (r *rig) judgeDisruptions() {
	for _, node := range r.nodes {
		for _, d := range r.kubelets.Host(node).Disruptions {
			if !d.Tainted {
				r.t.Errorf("%s: %s of %s ran without the taint", node, d.Command, d.Rule)
			}
			for _, pod := range d.Pods {
				rule := pod.Labels[render.RuleLabel]
				if pod.Namespace == r.apps && pod.Labels["app"] == "user" || pod.Namespace == r.namespace && (rule == d.Rule || rule == "plugin") {
					r.t.Errorf("%s: %s of %s ran beside pod %s", node, d.Command, d.Rule, pod.Name)
				}
			}
		}
	}
}

// loaded checks the driver image on hosts, by the model rather than by what the controller says.
func (r *rig) loaded(image string, nodes ...string) func() error {
	return func() error {
		for _, node := range nodes {
			if err := same("the driver on "+node, r.kubelets.Host(node).Applied["driver"].Image, image); err != nil {
				return err
			}
		}
		return nil
	}
}

// suffered checks all that has disrupted each of the hosts.
func (r *rig) suffered(want []protocol.Command, nodes ...string) func() error {
	return func() error {
		for _, node := range nodes {
			var got []protocol.Command
			for _, d := range r.kubelets.Host(node).Disruptions {
				got = append(got, d.Command)
			}
			if err := same("disruptions of "+node, got, want); err != nil {
				return err
			}
		}
		return nil
	}
}

var oneDisplacement = []protocol.Command{protocol.CommandDisplace}

// budgetWatch counts disrupted nodes after every change of any node.
type budgetWatch struct {
	mu    sync.Mutex
	nodes map[string]*corev1.Node
	// worst is the most nodes of each pool that were disrupted at once; "" is all nodes, for tests without pools.
	worst map[string][]string
}

// watchBudgets fails the test if a pool ever has more nodes than its limit tainted or without a verified driver.
// It fails too if a pool never reaches its limit, since the test has then shown nothing about it.
func (r *rig) watchBudgets(limits map[string]int) {
	r.t.Helper()
	w := &budgetWatch{worst: map[string][]string{}}
	for name := range limits {
		w.worst[name] = nil
	}
	version, err := w.list(r)
	r.check(err)
	go func() {
		for ctx := r.t.Context(); ctx.Err() == nil; version, err = w.list(r) {
			if err != nil || w.follow(ctx, r, version) != nil {
				time.Sleep(100 * time.Millisecond)
			}
		}
	}()
	r.t.Cleanup(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for name, limit := range limits {
			if len(w.worst[name]) != limit {
				r.t.Errorf("%s allows %d disrupted nodes, and at the worst had %q", rollout.PoolTitle(name), limit, w.worst[name])
			}
		}
	})
}

// list replaces all nodes at once. An informer would mix old and new ones, and count what never was.
func (w *budgetWatch) list(r *rig) (version string, err error) {
	list, err := r.Client.CoreV1().Nodes().List(r.t.Context(), metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	w.nodes = map[string]*corev1.Node{}
	for i, node := range list.Items {
		w.nodes[node.Name] = &list.Items[i]
	}
	w.count()
	return list.ResourceVersion, nil
}

func (w *budgetWatch) follow(ctx context.Context, r *rig, version string) error {
	watcher, err := r.Client.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{ResourceVersion: version})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		node, ok := event.Object.(*corev1.Node)
		if !ok {
			return fmt.Errorf("watching nodes: %v", event.Object)
		}
		if w.nodes[node.Name] = node; event.Type == watch.Deleted {
			delete(w.nodes, node.Name)
		}
		w.count()
	}
	return nil
}

func (w *budgetWatch) count() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for pool, worst := range w.worst {
		var disrupted []string
		for name, node := range w.nodes {
			member := pool == "" || node.Labels["pool/"+pool] != ""
			if member && (rollout.Tainted(node) || node.Labels[label.ReadyPrefix+"driver"] == "") {
				disrupted = append(disrupted, fmt.Sprintf("%s (tainted: %t)", name, rollout.Tainted(node)))
			}
		}
		if len(disrupted) > len(worst) {
			w.worst[pool] = slices.Sorted(slices.Values(disrupted))
		}
	}
}
