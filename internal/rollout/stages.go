package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
)

// stageView is the documents as the nodes of a pool see them. Its Lag is empty for the pools that run those in force.
type stageView struct {
	stage.Lag
	pool string
	*viewer
}

// viewer evaluates one set of documents. Pools that run the same share it.
type viewer struct {
	evaluator *evaluate.Evaluator
	distinct  map[string]*distinctRule
	// ownDevices are the set's Devices that differ from those which DaemonSets are rendered with.
	ownDevices map[string]device.Spec
	// withOwnDevices remembers what a revision becomes with them, by its ID.
	withOwnDevices map[string]*revision.Revision
}

func newViewer(set *ruleset.Set, shared map[string]device.Spec) *viewer {
	own := maps.Clone(set.Devices)
	maps.DeleteFunc(own, func(name string, spec device.Spec) bool {
		return reflect.DeepEqual(spec.Match, shared[name].Match) && reflect.DeepEqual(spec.Health, shared[name].Health)
	})
	return &viewer{evaluator: evaluate.New(set), distinct: distinctRules(set), ownDevices: own, withOwnDevices: map[string]*revision.Revision{}}
}

// WithStages returns a planner under which the pools that wait for an edit run their earlier documents.
func (p *Planner) WithStages(record stage.Record) *Planner {
	staged, lags := New(p.set, p.options), record.Lags(p.set)
	staged.stamp = record.Stamp
	// A revision's DaemonSet serves every pool, so it gets an edited Device last.
	if outside, waits := lags[stage.NoPool]; waits {
		staged.options.Devices = maps.Clone(p.set.Devices)
		maps.Copy(staged.options.Devices, outside.Set.Devices)
		staged.latest.viewer = newViewer(p.set, staged.options.Devices)
	}
	viewers := map[*ruleset.Set]*viewer{}
	for pool, lag := range lags {
		if viewers[lag.Set] == nil {
			viewers[lag.Set] = newViewer(lag.Set, staged.options.Devices)
			maps.Copy(staged.distinct, viewers[lag.Set].distinct)
		}
		staged.lagging[pool] = &stageView{Lag: lag, pool: pool, viewer: viewers[lag.Set]}
		for _, earlier := range lag.After {
			staged.watchedBy[earlier] = append(staged.watchedBy[earlier], pool)
		}
		if record.Pools[pool].Deleted {
			staged.watchedBy[stage.NoPool] = append(staged.watchedBy[stage.NoPool], pool)
		}
	}
	maps.Copy(staged.distinct, staged.latest.distinct)
	return staged
}

// Promoted returns a planner that forecasts what a node would get if every edit were promoted to its pool.
func (p *Planner) Promoted() *Planner {
	promoted := *p
	promoted.lagging = nil
	return &promoted
}

// OnlyPoolOf names the pool that a node is in, or gives "" if it is in none or in several.
func (p *Planner) OnlyPoolOf(node *corev1.Node) string {
	return onlyPool(p.latest.evaluator.Pools(node))
}

func onlyPool(pools []*ruleset.Pool) string {
	if len(pools) == 1 {
		return pools[0].Name
	}
	return stage.NoPool
}

func (p *Planner) stageOf(pools []*ruleset.Pool) *stageView {
	return cmp.Or(p.lagging[onlyPool(pools)], p.latest)
}

// startingKey counts a pool that runs an earlier edition of a rule apart from the others.
// Otherwise canaries that fail with an edit would use up maxStarting, and keep the working edition from a new node.
func (v *stageView) startingKey(rule string) budget.Key {
	key := budget.Key{Kind: budget.RuleStarting, Name: rule}
	if v.Covers(rule) {
		key.Detail = cmp.Or(v.pool, "-")
	}
	return key
}

// maxRemembered bounds a viewer's memory when every node resolves differently.
const maxRemembered = 1024

// evaluate gives a rule whose Device differs a revision of its own, and so a DaemonSet of its own.
// A driver daemon is left out, since another revision would drain its node, and an edited Device never replaces its pod.
func (v *viewer) evaluate(node *corev1.Node, history evaluate.History) *evaluate.Evaluation {
	evaluation := v.evaluator.NodeWithHistory(node, history)
	if len(v.ownDevices) == 0 {
		return evaluation
	}
	if len(v.withOwnDevices) > maxRemembered {
		clear(v.withOwnDevices)
	}
	for i, verdict := range evaluation.Verdicts {
		rev := verdict.Revision
		if rev == nil || rev.HasDaemon() {
			continue
		}
		if v.withOwnDevices[rev.ID] == nil {
			own := maps.Clone(v.ownDevices)
			maps.DeleteFunc(own, func(name string, _ device.Spec) bool { return !slices.Contains(rev.DeviceNames(), name) })
			v.withOwnDevices[rev.ID] = rev.WithDevices(own)
		}
		evaluation.Verdicts[i].Revision = v.withOwnDevices[rev.ID]
	}
	return evaluation
}

// chooseVersions sets evaluation and kept for a node whose pool waits.
func (s *snapshot) chooseVersions(history evaluate.History) {
	isNew := !s.stored.Scanned && len(s.stored.Rules) == 0
	inDoubt := len(s.stage.Doubts)+len(s.stage.Rescans) > 0
	s.newcomer = inDoubt && (isNew || s.stored.Newcomer || s.startupTaint != "")
	choice := s.stage.Choose(stage.Node{
		State: s.stored, Kernel: kernelOf(s.Node.Node), Newcomer: s.newcomer, Rescanned: s.rescanned || !s.scanned,
		Earlier: s.stage.evaluate(s.Node.Node, history), Latest: s.latest,
		Runnable: func(rule, id string) *revision.Revision {
			if rev := s.knownRevision(rule, id); rev != nil && cmp.Or(rev.Effects().Kernel, s.kernel) == s.kernel {
				return rev
			}
			return nil
		},
	})
	s.evaluation, s.kept = choice.Evaluation, choice.Kept
}

func kernelOf(node *corev1.Node) string {
	return fmt.Sprintf("%.100s/%.20s", node.Status.NodeInfo.KernelVersion, node.Status.NodeInfo.Architecture)
}

// isRescanned reports whether the node's labels follow the users' Devices that are in force.
func (p *Planner) isRescanned(node *corev1.Node) bool {
	return p.devicesDigest == "" || slices.Contains(strings.Split(node.Labels[label.ScannedWith], "."), p.devicesDigest)
}

// stageHold is set if the node keeps what it has of a rule until an edit is promoted.
func (s *snapshot) stageHold(rule string) *cause {
	if why, kept := s.kept[rule]; kept && !s.skips(rule) {
		return &cause{why.Reason, why.Message}
	}
	return nil
}

// skips needs no document of the rule.
func (s *snapshot) skips(rule string) bool {
	return s.Node.Labels[label.Skip] == "true" || s.Node.Labels[label.SkipPrefix+rule] == "true"
}

// stampOf returns the stamp for a node's next state. A node that has nothing else to store keeps one that the record knows.
func (p *Planner) stampOf(node Node, next state.Node) state.Stamp {
	next.Stamp = node.State.Stamp
	isKnown := next.Stamp.Origin == p.stamp.Origin && next.Stamp.Staged == p.stamp.Staged && p.stamp.Knows(next.Stamp)
	if next.Stamp != p.stamp && isKnown && next.String() == node.Annotations[label.StateAnnotation] {
		return next.Stamp
	}
	return p.stamp
}
