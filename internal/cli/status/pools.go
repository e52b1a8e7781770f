package status

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

const defaultPoolName = "(default)"

type poolStatus struct {
	// Name is "" for the default pool.
	Name    string   `json:"name"`
	Nodes   int      `json:"nodes"`
	Slots   int      `json:"slots"`
	Holders []string `json:"holders"`
	// Out are the NotReady and cordoned nodes, by which Slots is lower than MaxUnavailable.
	Out            []string `json:"out,omitempty"`
	MaxUnavailable int      `json:"maxUnavailable"`
	// Window is the one that is open, or else the next.
	Window *ruleset.Opening `json:"window,omitempty"`
	// WaitingEdits have yet to be promoted to the pool. SoakEnds is the first of theirs.
	WaitingEdits []WaitingEdit `json:"waitingEdits,omitempty"`
	SoakEnds     time.Time     `json:"soakEnds,omitzero"`
	Notes        []string      `json:"notes,omitempty"`
}

func poolStatuses(w *view, stages stage.Record, now time.Time) []poolStatus {
	ledger, holders, out := budget.NewLedger(), map[string][]string{}, map[string][]string{}
	for _, node := range w.nodes {
		usage := w.planner.Usage(rollout.Read(node))
		ledger.Set(node.Name, usage)
		for _, resource := range usage {
			if resource.Kind == budget.PoolSlot {
				holders[resource.Name] = append(holders[resource.Name], node.Name)
			}
			if resource.Kind == budget.PoolOut {
				out[resource.Name] = append(out[resource.Name], node.Name)
			}
		}
	}
	var pools []poolStatus
	for _, name := range w.planner.PoolNames() {
		pool := poolStatus{
			Name: name, Nodes: ledger.Count(budget.Key{Kind: budget.PoolMember, Name: name}),
			Slots: ledger.Limit(w.planner.Set(), budget.Key{Kind: budget.PoolSlot, Name: name}), Holders: append([]string{}, holders[name]...),
			Out: out[name], MaxUnavailable: ledger.MaxUnavailable(w.planner.Set(), name),
		}
		pool.WaitingEdits, pool.SoakEnds = WaitingEdits(stages.Pools[name], w.planner.Set()), stages.Pools[name].NextSoakEnd()
		if spec := w.planner.Set().Pool(name); spec != nil {
			pool.Window, pool.Notes = spec.NextOpening(now), PoolNotes(spec, stages.Pools[name], now)
		}
		if pool.Slots < pool.MaxUnavailable {
			pool.Notes = append(pool.Notes, fmt.Sprintf("has %d of its %d slots while these nodes are NotReady or cordoned: %s", pool.Slots, pool.MaxUnavailable, display.FirstFew(pool.Out)))
		}
		pools = append(pools, pool)
	}
	return pools
}

// PoolNotes say what is amiss with a pool's promote, and when its window opens or closes.
func PoolNotes(pool *ruleset.Pool, progress stage.Pool, now time.Time) []string {
	notes := promoteNotes(pool, progress)
	if window := pool.NextOpening(now); window.ClosedAt(now) {
		notes = append(notes, "has its next window at "+window.Opens.Format(state.TimeLayout))
	} else if window != nil {
		notes = append(notes, "has a window open until "+window.Closes.Format(state.TimeLayout))
	}
	return notes
}

// poolsText stays silent for a cluster that has no pools and no disruption.
func (s *Report) poolsText() string {
	rows, notes := [][]string{{"POOL", "NODES", "SLOTS", "HELD BY"}}, ""
	for _, pool := range s.Pools {
		if pool.Name == "" && len(pool.Holders) == 0 {
			continue
		}
		slots := fmt.Sprintf("%d/%d", len(pool.Holders), pool.Slots)
		rows = append(rows, []string{cmp.Or(pool.Name, defaultPoolName), strconv.Itoa(pool.Nodes), slots, display.OrDash(display.FirstFew(pool.Holders))})
		for _, note := range pool.Notes {
			notes += display.Printable("Pool "+pool.Name+" "+note+".") + "\n"
		}
	}
	if len(rows) == 1 {
		return ""
	}
	return display.Table(rows) + notes
}
