// Package cachetest builds a node cache in which nodes compete for one slot, for the tests of the cache and the controller.
package cachetest

import (
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Cache is a real cache whose clock and queue belong to the test.
type Cache struct {
	*nodecache.Cache
	Now time.Time
	// Enqueued lists the nodes that the cache has asked to have planned.
	Enqueued []string
	t        *testing.T
}

// New returns a cache with DriverPlanner, and an OutdatedNode for each name.
func New(t *testing.T, names ...string) *Cache {
	c := &Cache{t: t, Now: time.Now()}
	enqueue := func(name string) { c.Enqueued = append(c.Enqueued, name) }
	c.Cache = nodecache.New(func() time.Time { return c.Now }, enqueue, func(string) {})
	c.SetPlanner(DriverPlanner(t))
	for _, name := range names {
		c.Observe(nodecache.Trim(OutdatedNode(name)))
	}
	c.Enqueued = nil
	return c
}

// Plan plans a node that has no pods.
func (c *Cache) Plan(name string) *nodecache.Plan {
	c.t.Helper()
	node, _ := c.Node(name)
	plan, err := c.Decide(rollout.Input{Node: node, PodsListed: true, Now: c.Now})
	if err != nil {
		c.t.Fatal(err)
	}
	return plan
}

// WantSlot plans a node, and checks whether it gets the slot.
func (c *Cache) WantSlot(name string, want bool) *nodecache.Plan {
	c.t.Helper()
	plan := c.Plan(name)
	if got := plan.State.Disruption != nil; got != want {
		c.t.Fatalf("%s has the slot: %t, want %t; its state is %s", name, got, want, plan.State)
	}
	return plan
}

// DriverPlanner has one rule, and no pool: all nodes share one slot.
func DriverPlanner(t *testing.T) *rollout.Planner {
	set, diags := ruleset.Load([]yamldoc.File{{Name: "rules.yaml", Data: []byte(`
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: driver}
spec: {nodeSelector: {}, driver: {modules: [{name: accel}]}}`)}})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return rollout.New(set, render.Options{Namespace: "hwrules", Image: "hwrules"})
}

// OutdatedNode has another driver loaded, so it wants the slot.
func OutdatedNode(name string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: "1"}}
	node.Status.NodeInfo.BootID = "boot"
	return rollout.WithState(node, state.Node{Rules: map[string]state.Rule{
		"driver": {Status: state.Status{Phase: state.Ready}, Revision: "old", HostState: "old", AppliedIn: "boot"},
	}})
}

// NextVersion returns the node's next version.
func NextVersion(node *corev1.Node) *corev1.Node {
	next := node.DeepCopy()
	version, _ := strconv.Atoi(node.ResourceVersion)
	next.ResourceVersion = strconv.Itoa(version + 1)
	return next
}
