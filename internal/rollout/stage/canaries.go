package stage

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/device"
)

// Outlook says what an edit would change in a pool, and which canaries could show that it works.
type Outlook struct {
	// Changes counts the pool's nodes that the edit would change.
	Changes int
	// Canaries are those that the edit concerns, whatever has become of it there.
	Canaries []Canary
	// Pinned names a node that has the rule, but keeps a version of its own. Unscanned names one that may yet turn out to be a canary.
	Pinned, Unscanned string

	// contingent means that the pool's nodes might change if the edits that are tied to this one went on without it.
	contingent bool
}

// Canary is a node that an edit concerns, with the least fit of the rules that the edit affects there.
type Canary struct {
	Node, Pool, Rule string
	RuleStanding
}

// Outlook looks at one of a pool's waiting edits.
func (r Record) Outlook(name string, id ruleset.ID, set *ruleset.Set, survey Survey) Outlook {
	pool := r.Pools[name]
	edit, subjects := pool.Waiting[id], pool.subjects(id, set)
	affected := pool.affected(subjects, set)
	asked := demand{
		pool: name, rules: subjects, blind: edit.Unknown || id.Kind == device.Kind, unknown: edit.Unknown,
		from: map[string]bool{}, to: map[string]bool{}, values: map[variable][]string{},
	}
	needsRescan := id.Kind == device.Kind || namesUsersDevice(subjects, set)
	var outlook Outlook
	for _, node := range survey.nodesOf(name, pool) {
		if asked.add(node) {
			outlook.Changes++
		}
		asked.unsure = asked.unsure || (needsRescan && node.Up && node.Scanned && !node.Rescanned)
		outlook.contingent = outlook.contingent || slices.ContainsFunc(subjects, func(rule string) bool {
			return node.Earlier[name][rule].Contingent != node.Latest[rule].Contingent && node.Earlier[name][rule].Contingent
		})
	}
	for _, earlier := range pool.After {
		for _, node := range survey[earlier] {
			onTrial := slices.ContainsFunc(edit.Trials, func(trial Trial) bool { return trial.Node == node.Node })
			mayMatch := slices.ContainsFunc(subjects, func(rule string) bool { return node.Latest[rule].AfterScan && !node.Latest[rule].Skipped })
			tries, pinned := asked.triedBy(node)
			// The edit of any Device has every node scanned again, which must not end the trials of other edits.
			awaitsScan := mayMatch || (needsRescan && !node.Rescanned && !onTrial)
			if awaitsScan && node.Up {
				outlook.Unscanned = cmp.Or(outlook.Unscanned, node.Node)
			}
			if tries {
				outlook.Canaries = append(outlook.Canaries, asCanary(node, earlier, subjects, affected, awaitsScan))
			} else if pinned {
				outlook.Pinned = cmp.Or(outlook.Pinned, node.Node)
			}
		}
	}
	return outlook
}

func namesUsersDevice(rules []string, set *ruleset.Set) bool {
	return slices.ContainsFunc(rules, func(name string) bool {
		d := set.Document(ruleID(name))
		return d != nil && slices.ContainsFunc(set.Documents, func(other *ruleset.Document) bool { return other.Device != nil && d.Names(other) })
	})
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

// demand is what an edit asks of a pool's nodes, and so of a canary that is to stand for them.
type demand struct {
	pool  string
	rules []string
	// blind means that the pool's documents do not say what a node had before the edit, and unknown that they are lost.
	blind, unknown bool
	// unsure means that some node's labels are about to change.
	unsure bool
	// from and to hold the revisions that nodes would exchange, and values what each changed variable would become.
	from, to map[string]bool
	values   map[variable][]string
}

// variable is one of a rule's. Without a name, it is the one that holds the version.
type variable struct{ rule, name string }

func (v variable) valueIn(rev *revision.Revision) string {
	if v.name == "" {
		return rev.VarVersion
	}
	return rev.Vars[v.name]
}

// add takes one of the pool's nodes, and reports whether the edit would change it.
func (d *demand) add(node Standing) (changes bool) {
	for _, rule := range d.rules {
		earlier, latest := node.Earlier[d.pool][rule], node.Latest[rule]
		had := earlier.id()
		if d.blind {
			had = node.Rules[rule].Revision
		}
		if had == latest.id() || latest.Skipped || earlier.Skipped {
			continue
		}
		if changes = true; latest.Revision == nil {
			continue
		}
		d.from[had], d.to[latest.id()] = true, true
		changed := []variable{{rule, ""}}
		if !d.blind && earlier.Revision != nil {
			changed = nil
			for name, value := range latest.Revision.Vars {
				if earlier.Revision.Vars[name] != value {
					changed = append(changed, variable{rule, name})
				}
			}
		}
		for _, v := range changed {
			if value := v.valueIn(latest.Revision); !slices.Contains(d.values[v], value) {
				d.values[v] = append(d.values[v], value)
			}
		}
	}
	return changes
}

// triedBy reports whether a canary's having the edit would say that it works. If not, pinned says that its own version is why.
func (d *demand) triedBy(node Standing) (tries, pinned bool) {
	for _, rule := range d.rules {
		earlier, latest := node.Earlier[d.pool][rule], node.Latest[rule]
		switch {
		case latest.Undecided:
			tries = tries || d.blind || !earlier.Undecided
		case latest.Revision == nil:
			// That a rule can leave says nothing of a revision that others are to get.
			tries = tries || (earlier.Revision != nil && !d.blind && !d.unsure && len(d.to) == 0)
		case d.to[latest.id()]:
			tries = true
		case (d.unknown && d.from[latest.id()]) || d.keepsOwnVersion(rule, earlier.Revision, latest):
			pinned = true
		default:
			tries = tries || d.blind || earlier.id() != latest.id()
		}
	}
	return tries, pinned
}

// keepsOwnVersion reports whether a variable that the edit changes for the pool neither changes on a canary, nor has the new value there.
func (d *demand) keepsOwnVersion(rule string, earlier *revision.Revision, outcome Outcome) bool {
	latest := outcome.Revision
	// With nothing to compare, only a node that takes the document's own version says anything of it.
	if (d.unknown || earlier == nil) && outcome.Pinned && len(d.values[variable{rule, ""}]) == 0 {
		return true
	}
	for v, values := range d.values {
		changes := !d.blind && earlier != nil && v.valueIn(earlier) != v.valueIn(latest)
		if v.rule == rule && !changes && !slices.Contains(values, v.valueIn(latest)) {
			return true
		}
	}
	return false
}
