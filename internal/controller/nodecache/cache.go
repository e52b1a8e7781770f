// Package nodecache is the leader's view of the nodes, and of what they take of each budget. It does no I/O.
//
// The view includes the leader's own writes, even those still in flight. So a budget is judged on what the cluster
// may hold, rather than on what a lagging watch has shown. Start reading at Cache.Decide.
package nodecache

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Cache holds the nodes for one term of leadership. It is safe for concurrent use.
type Cache struct {
	now                           func() time.Time
	enqueueNode, enqueueDaemonSet func(name string)

	mu      sync.Mutex
	planner *rollout.Planner
	ledger  *budget.Ledger
	entries map[string]*entry
	// revisions and rejections are keyed by the name of the DaemonSet.
	revisions  map[string]*revision.Revision
	rejections map[string]rejection
	// inherited names the DaemonSets that were made before this leader began.
	inherited map[string]bool
	began     time.Time
	// podErrors repeats the refusals among podAnswers, as the planner reads them.
	podAnswers map[rollout.PodKind]podAnswer
	podErrors  map[rollout.PodKind]string
	// nodeErrors says, by node, why it cannot be planned or written.
	nodeErrors map[string]string
	// recovering is set once one node's recovery has queued the others, so that each further recovery does not queue them again.
	recovering bool
	// waiters are the nodes to plan again when a budget has room.
	waiters map[budget.Key]*waitList
}

// entry is what is known of one node.
type entry struct {
	// node is the newest version seen, trimmed. The object is shared with the informer, and is never modified.
	node rollout.Node
	// storedUsage is what that version takes of the budgets.
	storedUsage budget.Usage
	// assumedWrites are the states that were sent against that version, and may yet be stored. See pending.go.
	assumedWrites []state.Node
	lastWriteAt   time.Time
	// keptDaemonSets were made for a write that was then refused. See RefuseWrite.
	keptDaemonSets budget.Usage
	// placeInLine is the node's claim to its pool's next slot. It lasts until the next plan, so a node that cannot be written blocks no other.
	placeInLine budget.Usage
	// reserved is kept for the node while its pods are listed. Otherwise each waiting node would be woken meanwhile, and list its own.
	reserved budget.Usage

	standing *standing

	// lostDevices have yet to be reported.
	lostDevices []rollout.Event

	evictionErrors map[types.UID]string
	claimDrivers   map[types.UID][]string
	podCacheLags   bool
	// obstacles stand in for a list of the node's pods, for as long as they keep it from a slot.
	obstacles []*corev1.Pod
}

// New returns an empty cache without documents. It calls enqueueNode when a node must be planned, and enqueueDaemonSet
// when a DaemonSet may have to be created, updated or deleted. Both run under the cache's lock, so they must not call it.
func New(now func() time.Time, enqueueNode, enqueueDaemonSet func(name string)) *Cache {
	return &Cache{
		now:              now,
		enqueueNode:      enqueueNode,
		enqueueDaemonSet: enqueueDaemonSet,
		planner:          rollout.New(&ruleset.Set{}, render.Options{}),
		ledger:           budget.NewLedger(),
		entries:          map[string]*entry{},
		revisions:        map[string]*revision.Revision{},
		rejections:       map[string]rejection{},
		inherited:        map[string]bool{},
		began:            now(),
		podAnswers:       map[rollout.PodKind]podAnswer{},
		podErrors:        map[rollout.PodKind]string{},
		nodeErrors:       map[string]string{},
		waiters:          map[budget.Key]*waitList{},
	}
}

// Node returns a node as last seen. The result must not be modified.
func (c *Cache) Node(name string) (node rollout.Node, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil {
		return e.node, true
	}
	return rollout.Node{}, false
}

// Observe takes a node from the watch. It must be a result of Trim, and is kept without being copied.
func (c *Cache) Observe(node *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[node.Name] == nil {
		c.entries[node.Name] = &entry{}
	}
	c.update(c.entries[node.Name], node)
}

// Confirm takes a whole node from the response to a request.
// It ignores an unknown node, because the response may arrive after the watch has reported the node's deletion.
func (c *Cache) Confirm(node *corev1.Node) {
	trimmed := Trim(node)
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[node.Name]; e != nil {
		c.update(e, trimmed)
	}
}

// Forget removes a deleted node, and frees what it took of the budgets.
func (c *Cache) Forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, name)
	c.setUsage(name, nil)
	if c.nodeErrors[name] != "" {
		// Syncing a node that is gone clears its error.
		c.enqueueNode(name)
	}
	c.wakeWaiters()
}

// TakeLostDevices returns an event for each loss of a device that has been seen on a node since the last call.
func (c *Cache) TakeLostDevices(name string) (lost []rollout.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil {
		lost, e.lostDevices = e.lostDevices, nil
	}
	return lost
}

// Set returns the documents in force. The result must not be modified.
func (c *Cache) Set() *ruleset.Set {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.planner.Set()
}

// SetPlanner switches to other documents, under which every node must be planned again.
func (c *Cache) SetPlanner(planner *rollout.Planner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.planner = planner
	clear(c.waiters)
	// The same kind of pod may now be rendered differently.
	clear(c.podAnswers)
	clear(c.podErrors)
	var inService []string
	for name, e := range c.entries {
		e.storedUsage, e.standing = planner.Usage(e.node), nil
		c.charge(e)
		// Cordoned nodes get the first chance at a slot.
		if rollout.Cordoned(e.node.Node) {
			c.enqueueNode(name)
		} else {
			inService = append(inService, name)
		}
	}
	for _, name := range inService {
		c.enqueueNode(name)
	}
	for name := range c.revisions {
		c.enqueueDaemonSet(name)
	}
}

func (c *Cache) update(e *entry, node *corev1.Node) {
	if old := e.node.Node; old != nil {
		if isOlder(node, old) {
			return
		}
		sameVersion := node.ResourceVersion == old.ResourceVersion
		// Even a heartbeat makes a pending write fail, so a node that has one must be planned again.
		irrelevant := samePlanInput(node, old) && !e.hasPendingWrite()
		if sameVersion || irrelevant {
			// The watch's copy of a version replaces the response's, so that only one copy stays in memory.
			e.node.Node = node
			return
		}
		e.lostDevices = append(e.lostDevices, c.planner.LostDevices(old, node)...)
	}
	e.node, e.standing = rollout.Read(node), nil
	e.storedUsage = c.planner.Usage(e.node)
	// Each write was conditional on the former version, so it either shows in this one or can no longer succeed.
	e.assumedWrites = nil
	c.charge(e)
	c.enqueueNode(node.Name)
}

func isOlder(a, b *corev1.Node) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err == nil && order < 0
}
