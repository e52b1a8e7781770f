package rollout

import (
	"slices"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/revision"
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
}

// Outcome is what becomes of one rule on a node.
type Outcome struct {
	Rule string
	// From and To are revisions; "" is none.
	From, To string
	// Revision is To's content, if known.
	Revision *revision.Revision
	// Hold is set when the node keeps what it has, whatever the documents say.
	Hold state.Status
	// Slot means that the change needs one. MaybeSlot means that it will if the host has something in the way.
	Slot, MaybeSlot bool
	// Drain and MayReboot go with either.
	Drain     rule.Drain
	MayReboot bool
}

// Forecast runs the first half of a round: what Node would aim for, without the budgets that pace it.
func (p *Planner) Forecast(in Input) (Forecast, error) {
	r, err := p.newRound(in, nil)
	if err != nil {
		return Forecast{}, err
	}
	r.gather()
	r.markDisruptive()

	r.judgement.Verdicts = slices.Clone(r.judgement.Verdicts)
	forecast := Forecast{Evaluation: r.judgement, State: r.before}
	for _, it := range r.items {
		outcome := Outcome{Rule: it.name, Revision: it.want, Hold: it.hold, Slot: it.disruptive || r.committedTo(it)}
		outcome.From = in.Node.Labels[label.RulePrefix+it.name]
		if it.entry.Running() {
			outcome.From = it.entry.Revision
		}
		if it.aim == aimNothing {
			outcome.To = outcome.From
		}
		if want := it.want; want != nil {
			outcome.To = want.ID
			outcome.MaybeSlot = !outcome.Slot && mayDisplace(want) && want.HostState != it.entry.HostState
			outcome.MayReboot = want.Persist && (outcome.Slot || outcome.MaybeSlot)
		}
		if outcome.Slot || outcome.MaybeSlot {
			outcome.Drain = it.drain()
		}
		forecast.Outcomes = append(forecast.Outcomes, outcome)
	}
	return forecast, nil
}

// mayDisplace is false only where whatever the host has already will do: its own modules, as they are.
func mayDisplace(rev *revision.Revision) bool {
	driver := rev.Driver
	return rev.VFIO != nil || driver != nil && (driver.Image != "" || len(driver.Remove) > 0 ||
		slices.ContainsFunc(driver.Modules, func(m rule.Module) bool { return len(m.Parameters) > 0 }))
}
