package rollout

import (
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/rule"
)

// stageView is the documents as the nodes of a pool see them. Its Lag is empty for the pools that run those in force.
type stageView struct {
	stage.Lag
	pool      string
	evaluator *evaluate.Evaluator
	distinct  map[string]*rule.Expose
}

// WithLags returns a planner under which the pools that wait for an edit run their earlier documents.
func (p *Planner) WithLags(lags map[string]stage.Lag) *Planner {
	staged := New(p.set, p.options)
	for pool, lag := range lags {
		view := &stageView{Lag: lag, pool: pool, evaluator: staged.latest.evaluator, distinct: staged.latest.distinct}
		if lag.Set != nil {
			view.evaluator, view.distinct = evaluate.New(lag.Set), distinctRules(lag.Set)
		}
		staged.lagging[pool] = view
		maps.Copy(staged.distinct, view.distinct)
	}
	maps.Copy(staged.distinct, staged.latest.distinct)
	return staged
}

// stageOf gives a node that is in several pools the documents of the first one that waits.
func (p *Planner) stageOf(pools []*ruleset.Pool) *stageView {
	for _, pool := range pools {
		if view := p.lagging[pool.Name]; view != nil {
			return view
		}
	}
	return p.latest
}

// startingKey counts a pool that runs an earlier edition of a rule apart from the others.
// Otherwise canaries that fail with an edit would use up maxStarting, and keep the working edition from a new node.
func (v *stageView) startingKey(rule string) budget.Key {
	key := budget.Key{Kind: budget.RuleStarting, Name: rule}
	if slices.Contains(v.Rules, rule) {
		key.Detail = v.pool
	}
	return key
}

// hold is set if the pool can run neither its earlier edition of a rule nor, yet, the new one.
func (v *stageView) hold(rule string) *cause {
	if v.Problem == "" || !slices.Contains(v.Rules, rule) {
		return nil
	}
	return new(because(state.EarlierPool, "pool %s keeps what it has until the edit is promoted, because its earlier rules are no longer valid: %.300s", v.pool, v.Problem))
}
