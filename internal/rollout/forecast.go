package rollout

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Forecast is where a node ends up, and what getting there disturbs.
type Forecast struct {
	*evaluate.Evaluation
	// State is the node's progress as stored.
	State state.Node
	// Outcomes cover the rules that the node has or matches, dependencies first.
	Outcomes []Outcome
	// Scope is what getting there would drain.
	Scope drain.Scope
}

// Outcome is what becomes of one rule on a node.
type Outcome struct {
	Rule string
	// From and To are revisions; "" is none.
	From, To string
	// Former and Revision are the contents of From and To, if known.
	Former, Revision *revision.Revision
	// Hold is set when the node keeps what it has, whatever the documents say.
	Hold state.Status
	// Stale means that the controller has yet to write a status for what is now asked of the rule.
	Stale bool
	// Wanted is what that is.
	Wanted state.Wanted
	Disturbance
}

// Disturbance is what a change costs a node.
type Disturbance struct {
	// Slot means that the change needs one. MaybeSlot means that it will if the host has something in the way.
	Slot, MaybeSlot bool
	// Drain and MayReboot go with either. Reboots means that the reboot is certain.
	Drain              rule.Drain
	MayReboot, Reboots bool
}

// Or returns the worst of both.
func (d Disturbance) Or(other Disturbance) Disturbance {
	drains := []rule.Drain{"", rule.DrainNone, rule.DrainDeviceUsers, rule.DrainAll}
	worst := Disturbance{Slot: d.Slot || other.Slot, MayReboot: d.MayReboot || other.MayReboot, Reboots: d.Reboots || other.Reboots}
	worst.MaybeSlot = !worst.Slot && (d.MaybeSlot || other.MaybeSlot)
	worst.Drain = drains[max(slices.Index(drains, d.Drain), slices.Index(drains, other.Drain))]
	return worst
}

// Outcome returns that of a rule, or zero.
func (f Forecast) Outcome(rule string) Outcome {
	for _, outcome := range f.Outcomes {
		if outcome.Rule == rule {
			return outcome
		}
	}
	return Outcome{}
}

// After returns the forecast for a node that heads for other documents first, and so also suffers what those cost.
func (f Forecast) After(first Forecast) Forecast {
	f.Outcomes = slices.Clone(f.Outcomes)
	for _, outcome := range first.Outcomes {
		if i := slices.IndexFunc(f.Outcomes, func(o Outcome) bool { return o.Rule == outcome.Rule }); i >= 0 {
			f.Outcomes[i].Disturbance = f.Outcomes[i].Or(outcome.Disturbance)
		} else if outcome.Slot || outcome.MaybeSlot {
			outcome.To, outcome.Revision = "", nil
			f.Outcomes = append(f.Outcomes, outcome)
		}
	}
	f.Scope = f.Scope.Union(first.Scope)
	return f
}

// AwaitsScan reports whether the node's rules are in doubt, because NFD has not published the source's labels.
func (f Forecast) AwaitsScan() bool {
	return slices.ContainsFunc(f.Verdicts, func(v evaluate.Verdict) bool { return (v.MayMatchAfterScan || v.AwaitsScan) && v.SkippedBy == "" })
}

// Forecast runs the first two phases of Plan. It shows what the node is heading for, without the gates that pace it.
func (p *Planner) Forecast(in Input) (_ Forecast, err error) {
	defer recoverAs(&err)
	node, err := p.observe(in, nil)
	if err != nil {
		return Forecast{}, err
	}
	forecast := Forecast{Evaluation: node.evaluation, State: in.Node.State}
	rules := chooseIntents(node)
	var disrupted ruleList
	for _, r := range rules {
		outcome := forecastRule(node, rules, r, disrupted)
		forecast.Outcomes = append(forecast.Outcomes, outcome)
		if outcome.Slot || outcome.MaybeSlot {
			disrupted = append(disrupted, r)
		}
	}
	forecast.Scope = drainScope(node, rules, disrupted)
	return forecast, nil
}

// Settled returns the input of a node once it has all that the documents say, whatever it has now.
// A later Forecast of that, with other documents, shows what the edit would do.
func (p *Planner) Settled(node *corev1.Node, now time.Time) (Input, error) {
	bare := WithState(node, state.Node{})
	info := &bare.Status.NodeInfo
	info.BootID = cmp.Or(info.BootID, "this-boot")
	forecast, err := p.Forecast(Input{Node: Read(bare), Now: now})
	if err != nil {
		return Input{}, err
	}
	stored := state.Node{Rules: map[string]state.Rule{}, Modes: map[string]string{}}
	revisions := map[string]*revision.Revision{}
	for _, outcome := range forecast.Outcomes {
		if rev := outcome.Revision; rev != nil {
			progress := withRevision(state.Rule{Status: state.NewStatus(state.Verified, ""), Kernel: info.KernelVersion}, rev)
			progress.Ready, progress.Unproven, progress.AppliedIn = true, false, info.BootID
			stored.Rules[outcome.Rule], revisions[render.DaemonSetName(rev.Rule, rev.ID)] = progress, rev
		}
	}
	for _, mode := range forecast.Modes {
		if mode.Value != "" && mode.SkippedBy == "" {
			stored.Modes[mode.Name] = mode.Value
		}
	}
	return Input{Node: Read(WithState(bare, stored)), Revisions: revisions, Now: now}, nil
}

// forecastRule is given the rules before this one that may need a slot.
func forecastRule(node *snapshot, rules ruleList, r *ruleState, disrupted ruleList) Outcome {
	outcome := Outcome{Rule: r.name, From: node.Node.Labels[label.RulePrefix+r.name], Revision: r.desired}
	outcome.Slot, outcome.Stale, outcome.Wanted = node.disrupts(r), !statusIsCurrent(node, r), wantedOf(node, r)
	if r.progress.Running() {
		outcome.From, outcome.Former = r.progress.Revision, r.current
	}
	if r.hold != nil {
		outcome.Hold = r.hold.status()
	}
	switch r.intent {
	case intentHold:
		outcome.To = outcome.From
	case intentRun:
		outcome.To = r.desired.ID
		mayDisplace := r.desired.Effects().MayDisplace && r.desired.HostState != r.progress.HostState
		daemonMayStop := r.daemonMayRun(node) && slices.Contains(rules.dependentsOf(disrupted), r)
		outcome.MaybeSlot = !outcome.Slot && (mayDisplace || daemonMayStop)
		outcome.Reboots = r.desired.Reboot && (r.owesReboot || node.takesDeclaredSlot(r))
		outcome.MayReboot = outcome.Reboots || (r.desired.Persist && (outcome.Slot || outcome.MaybeSlot))
	}
	if outcome.Slot || outcome.MaybeSlot {
		outcome.Drain = rules.drainPolicy(r)
	}
	return outcome
}
