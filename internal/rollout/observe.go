package rollout

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// snapshot is the result of phase 1: all that is known of a node. No later phase modifies it.
type snapshot struct {
	Input
	// stored is the node's state annotation as corrected by observe_state.go, and evaluation is what the documents say that the node should have.
	stored     state.Node
	evaluation *evaluate.Evaluation
	committed  commitment

	bootID, kernel string
	pools          []string
	up, tainted    bool
	hasHoldLabel   bool
	// scanned says that NFD publishes the source's labels.
	scanned bool
	// rescanned says that those follow the Devices in force.
	rescanned bool
	// startupTaint is that taint's key, if the node has it.
	startupTaint string
	// stage holds the documents that the node's pool runs.
	stage *stageView
	// latest is what the node would get if no edit waited for its pool, and kept says which rules it keeps as they are meanwhile.
	latest   *evaluate.Evaluation
	kept     map[string]state.Status
	newcomer bool
	history  evaluate.History
	// places has an entry for each distinct rule.
	places map[string]place
	// retry is the value of the retry annotation, or the last that it had.
	retry string

	// rules are those that the node has or should have. Dependencies come first, and deleted rules last.
	rules []observedRule
}

// observedRule is one rule as it is on the node.
type observedRule struct {
	name string
	// rule and verdict are nil for a rule whose document is deleted.
	rule    *ruleset.Rule
	verdict *evaluate.Verdict
	// formerModes names the WorkloadModes of the rule in which the node now has a value that is not the rule's.
	formerModes []string

	// progress is the rule's part of the node's state, brought up to date with its pod's reports.
	progress state.Rule
	// current is the revision that progress names. It is nil if that has no DaemonSet, because its content is then unknown.
	current *revision.Revision
	// pods are those of the rule's DaemonSets, of any revision. pod is that of the current one, and may be nil.
	pods    []*corev1.Pod
	pod     *corev1.Pod
	reports podstatus.Reports
	// owesReboot means that the current revision has rollout.reboot, and that the node has yet to go through that.
	owesReboot bool
}

// observe takes no ledger if nothing is to be decided.
func (p *Planner) observe(in Input, ledger *budget.Ledger) (*snapshot, error) {
	// Any other unreadable state counts as absent, and is rebuilt from the node's labels.
	if errors.Is(in.Node.StateErr, state.ErrNewer) {
		return nil, in.Node.StateErr
	}
	in.Node = p.withLostLabels(in.Node)
	node := &snapshot{
		Input:        in,
		stage:        p.stageOf(p.latest.evaluator.Pools(in.Node.Node)),
		bootID:       in.Node.Status.NodeInfo.BootID,
		kernel:       in.Node.Status.NodeInfo.KernelVersion,
		up:           Up(in.Node.Node),
		tainted:      Tainted(in.Node.Node),
		hasHoldLabel: in.Node.Labels[label.Hold] == "true",
		scanned:      in.Node.Labels[label.Scanned] == "true",
		rescanned:    p.isRescanned(in.Node.Node),
		startupTaint: startupTaintOf(in.Node.Node, p.options.StartupTaint),
		retry:        cmp.Or(in.Node.Annotations[label.RetryAnnotation], in.Node.State.Retry),
	}
	node.stored = node.correctedState()
	node.committed = commitmentOf(node.stored.Disruption)
	node.evaluate(p.latest, ledger)

	byRule := maps.Clone(node.stored.Rules)
	if node.stored.Disruption != nil {
		for name := range node.stored.Disruption.Targets {
			byRule[name] = node.stored.Rules[name]
		}
	}
	// A pod that is still stopping counts, even if the state has forgotten its rule.
	for _, pod := range in.ManagedPods {
		if name := pod.Labels[render.RuleLabel]; !isTask(pod) && pod.Labels[render.RevisionLabel] != "" {
			byRule[name] = node.stored.Rules[name]
		}
	}
	for i := range node.evaluation.Verdicts {
		verdict := &node.evaluation.Verdicts[i]
		name := verdict.Rule.Name
		if progress, onNode := byRule[name]; onNode || verdict.Reason == evaluate.Matches || verdict.Reason == evaluate.NotTheFirst || verdict.Undecided() {
			node.rules = append(node.rules, node.observeRule(name, progress, verdict))
			delete(byRule, name)
		}
	}
	for _, deleted := range slices.Sorted(maps.Keys(byRule)) {
		node.rules = append(node.rules, node.observeRule(deleted, byRule[deleted], nil))
	}
	return node, nil
}

// evaluate sets places, pools and the evaluations.
func (s *snapshot) evaluate(latest *stageView, ledger *budget.Ledger) {
	history := evaluate.History{PendingModes: s.Node.State.PendingModes}
	s.places = map[string]place{}
	distinct := maps.Clone(latest.distinct)
	maps.Copy(distinct, s.stage.distinct)
	for name, expose := range distinct {
		s.places[name] = s.findPlace(name, expose, ledger)
		if s.places[name].refused {
			history.PassedOver = append(history.PassedOver, name)
		}
	}
	s.history, s.latest = history, latest.evaluate(s.Node.Node, history)
	if s.evaluation = s.latest; s.stage != latest {
		s.chooseVersions(history)
	}
	s.pools = poolNames(s.evaluation.Pools)
}

func (s *snapshot) observeRule(name string, progress state.Rule, verdict *evaluate.Verdict) observedRule {
	r := observedRule{name: name, progress: progress, verdict: verdict, current: s.knownRevision(name, progress.Revision)}
	if verdict != nil {
		r.rule = verdict.Rule
		if verdict.Revision != nil && verdict.Revision.ID == progress.Revision {
			// This is how the content is known when the DaemonSet is gone.
			r.current = verdict.Revision
		}
		for modeName, values := range r.rule.Spec.Mode {
			if mode := s.evaluation.Mode(modeName); mode.Err == nil && !slices.Contains(values, mode.Value) {
				r.formerModes = append(r.formerModes, modeName)
			}
		}
	}
	if progress.Running() && r.current != nil {
		// What the revision does to the host follows from its content, whatever is stored.
		r.progress = withRevision(progress, r.current)
	}
	for _, pod := range s.ManagedPods {
		id := pod.Labels[render.RevisionLabel]
		if pod.Labels[render.RuleLabel] != name || id == "" {
			continue
		}
		r.pods = append(r.pods, pod)
		if r.pod == nil && progress.Running() && id == progress.Revision && pod.DeletionTimestamp == nil {
			r.pod, r.reports = pod, podstatus.Read(pod, s.bootID, r.progress.HostState != "")
		}
	}

	if reboot := r.progress.Reboot; reboot.For != "" && r.current != nil {
		r.owesReboot = reboot.For == r.current.SlotKey && cmp.Or(reboot.From, s.bootID) == s.bootID
	}
	r.progress.Ready = r.reports.Ready && !r.owesReboot
	if r.progress.Ready {
		r.progress.Unproven = false
	}
	if r.reports.Apply.Outcome == protocol.Done && !r.changesNothing() {
		r.progress.AppliedIn = s.bootID
	}
	return r
}

// changesNothing reports whether the revision that the node has is known only to verify the host.
func (r *observedRule) changesNothing() bool {
	return r.current != nil && r.current.HostState != "" && !r.current.Effects().ChangesHost
}

// knownRevision returns the content of a revision that has, or had, a DaemonSet.
func (s *snapshot) knownRevision(rule, id string) *revision.Revision {
	if id == "" {
		return nil
	}
	return s.Revisions[render.DaemonSetName(rule, id)]
}

// retried reports whether the retry annotation has a value that has not been acted on. That is true for one plan only.
func (s *snapshot) retried() bool { return s.retry != s.stored.Retry }

// labelsLost reports whether NFD has published the source's labels, and no longer does.
func (s *snapshot) labelsLost() bool { return s.stored.Scanned && !s.scanned }

// hasSlotFor reports whether the node already holds a slot for the rule's desired revision.
func (s *snapshot) hasSlotFor(r *ruleState) bool {
	return s.stored.Disruption != nil && s.stored.Disruption.Targets[r.name] == r.desired.ID
}

// stoppedAsDependent reports whether the node's disruption has stopped a ready rule only because it depends on one that changes.
func (s *snapshot) stoppedAsDependent(rule string) bool {
	return s.stored.Disruption != nil && slices.Contains(s.stored.Disruption.Dependents, rule)
}

// timestamp is the present time as the annotation keeps it.
func (s *snapshot) timestamp() time.Time { return s.Now.UTC().Truncate(time.Second) }
