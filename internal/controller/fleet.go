package controller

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

// fleet is the leader's view of the nodes. It includes the leader's own writes, and those still in flight,
// so a budget is judged on what the cluster may hold rather than on what a lagging watch has shown.
type fleet struct {
	replan, recheckDaemonSet func(name string)

	mu      sync.Mutex
	planner *rollout.Planner
	ledger  *budget.Ledger
	members map[string]*member
	// revisions and rejections are by DaemonSet name.
	revisions  map[string]*revision.Revision
	rejections map[string]string
	// waiters are the nodes to plan again when a resource has room.
	waiters map[budget.Key]map[string]struct{}
}

type member struct {
	packed *packedNode
	// progress and unreadable are its decoded state.
	progress   state.Node
	unreadable error
	// stored is what the node takes as it is.
	stored budget.Usage
	// claims are states that were sent against its resourceVersion, and may land. A newer version settles that either way.
	claims    []state.Node
	claimedAt time.Time
	refusals  map[types.UID]string
	// cacheLags means that the last list of its pods was newer than the cache.
	cacheLags bool
}

func (m *member) node() rollout.Node {
	return rollout.Node{Node: m.packed.unpack(), State: m.progress, StateErr: m.unreadable}
}

func newFleet(replan, recheckDaemonSet func(string)) *fleet {
	return &fleet{
		replan: replan, recheckDaemonSet: recheckDaemonSet,
		planner:    rollout.New(&ruleset.Set{}, render.Options{}),
		ledger:     budget.NewLedger(),
		members:    map[string]*member{},
		revisions:  map[string]*revision.Revision{},
		rejections: map[string]string{},
		waiters:    map[budget.Key]map[string]struct{}{},
	}
}

// observe takes a node from the watch.
func (f *fleet) observe(node *packedNode) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.members[node.Name] == nil {
		f.members[node.Name] = &member{}
	}
	f.update(f.members[node.Name], node)
}

// confirm takes a node from a response, which may arrive after the watch has reported its deletion.
func (f *fleet) confirm(node *corev1.Node) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.members[node.Name]; m != nil {
		f.update(m, pack(node))
	}
}

func (f *fleet) update(m *member, packed *packedNode) {
	old := m.packed
	if old != nil && older(packed, old) {
		return
	}
	// The watch's copy of a version replaces the response's, so that only one is kept.
	m.packed = packed
	if old != nil && (old.ResourceVersion == packed.ResourceVersion || old.samePlan(packed) && m.claims == nil) {
		return
	}
	node := rollout.Read(packed.unpack())
	m.progress, m.unreadable = node.State, node.StateErr
	m.stored, m.claims = f.planner.Usage(node), nil
	f.charge(m)
	f.replan(node.Name)
}

func older(a, b *packedNode) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err == nil && order < 0
}

func (f *fleet) forget(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.members, name)
	f.release(f.ledger.Set(name, nil))
	f.wake()
}

// use switches to other documents, under which every node must be planned again.
func (f *fleet) use(planner *rollout.Planner) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.planner = planner
	clear(f.waiters)
	for name, m := range f.members {
		m.stored = planner.Usage(m.node())
		f.charge(m)
		f.replan(name)
	}
	for name := range f.revisions {
		f.recheckDaemonSet(name)
	}
}

func (f *fleet) charge(m *member) {
	usage := m.stored
	for _, claim := range m.claims {
		usage = usage.Union(f.planner.UsageAfter(m.packed.unpack(), claim))
	}
	f.release(f.ledger.Set(m.packed.Name, usage))
}

func (f *fleet) release(unused []budget.Key) {
	for _, rev := range unused {
		f.recheckDaemonSet(render.DaemonSetName(rev.Name, rev.Detail))
	}
}

// wake replans only as many waiters as there is room for, or a rollout would cost the square of the fleet.
// A revision, once made, has room for all.
func (f *fleet) wake() {
	for resource, names := range f.waiters {
		room := f.ledger.Room(f.planner.Set(), resource)
		if room > 0 && resource.Kind == budget.RuleRevision {
			room = len(names)
		}
		for name := range names {
			if room <= 0 {
				break
			}
			delete(names, name)
			if f.members[name] != nil {
				f.replan(name)
				room--
			}
		}
		if len(names) == 0 {
			delete(f.waiters, resource)
		}
	}
}

// runs reports whether any node needs a DaemonSet of the rule.
func (f *fleet) runs(rule string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ledger.Count(budget.Key{Kind: budget.RuleRevision, Name: rule}) > 0
}
