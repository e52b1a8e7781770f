package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/status"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout/stage"
)

// promotion says how and when one edit would reach one pool.
type promotion struct {
	status.WaitingEdit
	Pool string `json:"pool"`
	// Nodes counts the pool's nodes that would change, and Candidates names the canaries that would try the edit.
	Nodes      int      `json:"nodes"`
	Candidates []string `json:"candidates"`
	// When says in words when the edit goes on.
	When string `json:"when"`
}

// promotions returns the edits that wait or would, and warns of those that would wait for ever.
func (input *planInput) promotions() (all []promotion, warnings []string) {
	set := input.planner.Set()
	if !slices.ContainsFunc(set.Pools, func(pool *ruleset.Pool) bool { return len(pool.Spec.After) > 0 }) {
		return nil, nil
	}
	survey := input.survey()
	for _, name := range set.PoolsByStage() {
		pool, size := input.stages.Pools[name], 0
		for _, earlier := range stage.GateOf(set.Pool(name)).After {
			size += len(survey[earlier])
		}
		if least := set.Pool(name).Spec.MinCanaries; least != nil && input.allNodes && size < *least {
			warnings = append(warnings, fmt.Sprintf("pool %s has minCanaries %d, and the pools in its after have %s, so no edit is ever promoted to it",
				name, *least, display.Counted(size, "node")))
		}
		for _, edit := range status.WaitingEdits(pool, set) {
			outlook := input.stages.Outlook(name, edit.ID, set, survey)
			p := promotion{WaitingEdit: edit, Pool: name, Nodes: outlook.Changes, Candidates: []string{}}
			for _, canary := range outlook.Canaries {
				p.Candidates = append(p.Candidates, canary.Node)
			}
			// A RuleTest stands for any number of nodes, and a repository may have none that stands for the canaries.
			canariesUnknown := !input.allNodes && size == 0
			hasCanaries := len(p.Candidates) >= pool.MinCanaries || (!input.allNodes && len(p.Candidates) > 0)
			enough := canariesUnknown || (hasCanaries && outlook.UntriedLoss == "")
			alreadyWaits := pool.Waiting[edit.ID].Wait.Reason != ""
			switch {
			case alreadyWaits:
				p.When = edit.Why()
			case enough:
				p.When = fmt.Sprintf("once it has been ready for %s on %s of pool %s", pool.Soak, display.Counted(pool.MinCanaries, "node"), strings.Join(pool.After, " and "))
			default:
				p.When = "not until it has enough canaries"
			}
			if !enough && (p.Nodes > 0 || !input.allNodes) && !alreadyWaits {
				warnings = append(warnings, fmt.Sprintf("%s would not reach pool %s: %s", edit.Edition, name, pool.Shortage(edit.ID, outlook)))
			}
			all = append(all, p)
		}
	}
	return all, append(warnings, input.promoteWarnings()...)
}

// survey names a RuleTest's node by its test.
func (input *planInput) survey() stage.Survey {
	planner, survey := input.planner.WithStages(input.stages), stage.Survey{}
	for _, node := range input.nodes {
		// The plan of a node that cannot be planned says so.
		if standing, err := planner.Standing(input.inputOf(node)); err == nil {
			// What counts here is which nodes would try an edit once they have been scanned for it.
			standing.Node, standing.Rescanned = cmp.Or(input.titles[node], node.Name), true
			survey.Add(standing)
		}
	}
	return survey
}

// promoteWarnings names the entries that an edit adds to a Pool's promote, and that are no edition of the files.
func (input *planInput) promoteWarnings() (warnings []string) {
	if input.former == nil {
		return nil
	}
	set := input.planner.Set()
	for _, pool := range set.Pools {
		for _, edition := range pool.Spec.Promote {
			former := input.former.Pool(pool.Name)
			isInFiles := slices.ContainsFunc(set.Documents, func(d *ruleset.Document) bool { return ruleset.EditionName(d.ID, nil, d) == edition })
			if !isInFiles && !strings.Contains(edition, "@deleted") && (former == nil || !slices.Contains(former.Spec.Promote, edition)) {
				warnings = append(warnings, fmt.Sprintf("pool %s lists %s under promote, which is no edition of these files, so that does nothing", pool.Name, edition))
			}
		}
	}
	return warnings
}

func promotionRows(all []promotion) [][]string {
	rows := [][]string{{"EDITION", "WAITS FOR POOL", "TIED TO", "CANARIES", "GOES ON"}}
	for _, p := range all {
		rows = append(rows, []string{p.Edition, p.Pool, display.OrDash(display.FirstFew(p.TiedTo)), display.OrDash(display.FirstFew(p.Candidates)), p.When})
	}
	return rows
}

// poolNotes say which edits a node waits for, and when the windows of its pools open or close.
func (input *planInput) poolNotes(node *corev1.Node, pools []*ruleset.Pool) (notes []string) {
	for _, edit := range status.WaitingEdits(input.stages.Pools[input.planner.OnlyPoolOf(node)], input.planner.Set()) {
		wait := edit.Status
		wait.Message = edit.Why()
		notes = append(notes, "has yet to get "+edit.Edition+": "+status.Describe(wait, edit.Since))
	}
	for _, pool := range pools {
		notes = append(notes, status.PoolNotes(pool, input.stages.Pools[pool.Name], time.Now())...)
	}
	return notes
}
