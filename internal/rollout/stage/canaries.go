package stage

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Outlook says what an edit would change in a pool, and which canaries could show that it works.
type Outlook struct {
	// Changes counts the pool's nodes that the edit would change.
	Changes int
	// Canaries are those that the edit concerns, whatever has become of it there.
	Canaries []Canary
	// Pinned names a node that has the rule, but keeps a version of its own. Unscanned names one that may yet turn out to be a canary.
	Pinned, Unscanned string

	// UntriedLoss says which of the pool's nodes would lose a rule that no canary does.
	UntriedLoss string

	// dependsOnTies means that the pool's nodes might change if the edits that are tied to this one went on without it.
	dependsOnTies bool
}

// Canary is a node that an edit concerns, with the least fit of the rules that the edit affects there.
type Canary struct {
	Node, Pool, Rule string
	RuleStanding
}

// Outlook looks at one of a pool's waiting edits.
func (r Record) Outlook(name string, id ruleset.ID, set *ruleset.Set, survey Survey) Outlook {
	pool := r.Pools[name]
	edit, asked := pool.Waiting[id], newDemand(name, pool, id, set)
	subjects, affected := asked.rules, pool.affected(asked.rules, set)
	var outlook Outlook
	for _, node := range survey.nodesOf(name, pool) {
		if asked.add(node) {
			outlook.Changes++
		}
		outlook.dependsOnTies = outlook.dependsOnTies || slices.ContainsFunc(subjects, func(rule string) bool {
			return node.Earlier[name][rule].KeptOffByOther && !node.Latest[rule].KeptOffByOther
		})
	}
	var scanned []Standing
	for _, earlier := range pool.After {
		for _, node := range survey[earlier] {
			onTrial := slices.ContainsFunc(edit.Trials, func(trial Trial) bool { return trial.Node == node.Node })
			mayMatch := slices.ContainsFunc(subjects, func(rule string) bool { return node.Latest[rule].AfterScan && !node.Latest[rule].Skipped })
			tries, pinned := asked.triedBy(node)
			// The edit of any Device has every node scanned again, which must not end the trials of other edits.
			awaitsScan := mayMatch || (asked.needsRescan && !node.Rescanned && !onTrial)
			if awaitsScan && node.Up {
				outlook.Unscanned = cmp.Or(outlook.Unscanned, node.Node)
			}
			if !awaitsScan {
				scanned = append(scanned, node)
			}
			if tries {
				outlook.Canaries = append(outlook.Canaries, asCanary(node, earlier, subjects, affected, awaitsScan))
			} else if pinned {
				outlook.Pinned = cmp.Or(outlook.Pinned, node.Node)
			}
		}
	}
	outlook.UntriedLoss = asked.untriedLoss(scanned)
	return outlook
}

func asCanary(node Standing, pool string, subjects, affected []string, awaitsScan bool) Canary {
	canary, marks := Canary{Node: node.Node, Pool: pool, Rule: subjects[0]}, ""
	for _, name := range affected {
		standing := node.Rules[name]
		if standing.Reason == state.SkipLabel && !slices.Contains(subjects, name) {
			continue
		}
		// Of two that are as fit, an edited rule says more.
		if standing.Fitness > canary.Fitness || (standing.Fitness == canary.Fitness && name == subjects[0]) {
			canary.Rule, canary.RuleStanding = name, standing
		}
		marks += standing.Mark
	}
	switch {
	case canary.Fitness == Failing:
	case awaitsScan:
		canary.Fitness, canary.Reason = Excused, state.NotScanned
	case !node.Up && canary.Fitness == Proven:
		canary.Fitness, canary.Reason = Excused, state.NodeDown
	}
	canary.Mark = protocol.Checksum([]byte(marks))
	return canary
}
