package rollout

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Evidence says whether some rules are ready on every node of a pool that should have them, and gone from the others.
// It goes by the pods, since a node's stored state may be stale, as after a restart of the controller. nodes must be the pool's.
func (p *Planner) Evidence(pool string, rules []string, nodes iter.Seq[Input]) stage.Evidence {
	found := findings{served: map[string]bool{}, wanted: map[string]bool{}}
	for in := range nodes {
		if err := p.examine(in, rules, &found); err != nil {
			found.faults = append(found.faults, fmt.Sprintf("node %s of pool %s cannot be planned", in.Node.Name, pool))
		}
	}
	return stage.Evidence{Blocker: found.blocker(pool), ReadySince: found.readySince, Wanted: slices.Sorted(maps.Keys(found.wanted))}
}

// findings is what the nodes of a pool have shown so far.
type findings struct {
	nodes      int
	readySince time.Time
	// faults describe the nodes that will not get ready by themselves.
	faults []string
	// unready names the rules that are on their way somewhere.
	unready []string
	// wanted holds the rules that match some node, even a skipped one, and served those that are ready on some node.
	wanted, served map[string]bool
}

func (p *Planner) examine(in Input, names []string, found *findings) (err error) {
	defer recoverAs(&err)
	node, err := p.observe(in, nil)
	if err != nil {
		return err
	}
	found.nodes++
	for _, verdict := range node.evaluation.Verdicts {
		switch name := verdict.Rule.Name; {
		case !slices.Contains(names, name):
		case verdict.Reason == evaluate.Matches:
			found.wanted[name] = true
		case verdict.MayMatchAfterScan && verdict.SkippedBy == "":
			found.addFault(node, name, state.NotScanned)
		}
	}
	for _, r := range chooseIntents(node).filter(func(r *ruleState) bool { return slices.Contains(names, r.name) }) {
		switch {
		case r.intent == intentSkip || r.removed() || r.lingers():
		case isProven(node, r):
			found.served[r.name] = true
			if since := podstatus.ReadySince(r.pod); since.After(found.readySince) {
				found.readySince = since
			}
		case lastingFault(node, r) != "":
			found.addFault(node, r.name, lastingFault(node, r))
		default:
			found.unready = append(found.unready, r.name)
		}
	}
	return nil
}

func (f *findings) addFault(node *snapshot, rule string, reason state.Reason) {
	f.faults = append(f.faults, fmt.Sprintf("%s is not ready on %s of pool %s: %s", rule, node.Node.Name, node.pools[0], reason))
}

// isProven reports whether the node runs just what the documents say of a rule, and has finished getting there.
func isProven(node *snapshot, r *ruleState) bool {
	asWritten := r.upToDate() && r.verdict.Revision != nil && r.verdict.Revision.ID == r.desired.ID
	return asWritten && r.ready() && node.up && !node.committed.covers(r.name)
}

// lastingFault says why a rule will not become ready unless something is mended, or gives "".
func lastingFault(node *snapshot, r *ruleState) state.Reason {
	switch stored := node.stored.Rules[r.name]; {
	case r.hold != nil:
		return r.hold.reason
	case stored.Alert() == state.NeedsPerson || stored.Reason == state.ClaimInUse:
		return stored.Reason
	case !node.up:
		return state.NodeDown
	}
	return ""
}

// blocker takes the first finding by name, so that it stays the same while nodes come and go. Each change of it is a write.
func (f *findings) blocker(pool string) string {
	untried := slices.DeleteFunc(slices.Collect(maps.Keys(f.wanted)), func(rule string) bool { return f.served[rule] })
	switch {
	case len(f.faults) > 0:
		return slices.Min(f.faults)
	case len(f.unready) > 0:
		return fmt.Sprintf("%s is still rolling out in pool %s", slices.Min(f.unready), pool)
	// In these two cases nothing has tried the edit. It may even be why the nodes were deleted or skipped.
	case f.nodes == 0:
		return fmt.Sprintf("pool %s has no node of its own to try the edit on; give it one, or take it out of after", pool)
	case len(untried) > 0:
		return fmt.Sprintf("%s is skipped on every node of pool %s that could try it", slices.Min(untried), pool)
	}
	return ""
}

// OnlyPoolOf names the pool that a node is in, or gives "" if it is in none or in several.
func (p *Planner) OnlyPoolOf(node *corev1.Node) string {
	if pools := p.latest.evaluator.Pools(node); len(pools) == 1 {
		return pools[0].Name
	}
	return ""
}
