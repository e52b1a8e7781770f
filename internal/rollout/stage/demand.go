package stage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/pkg/device"
)

// demand is what an edit asks of a pool's nodes, and so of a canary that is to stand for them.
type demand struct {
	pool  string
	rules []string
	// byLabels means that the edit is a Device's, so that the documents do not say what a node had before it.
	// earlierIsLost means that they do not because the pool's edition is Unknown.
	byLabels, earlierIsLost bool
	// needsRescan means that a node's labels count only once they follow the Devices in force, and awaitsRescan that some node's do not.
	needsRescan, awaitsRescan bool

	// from and to hold the revisions that nodes would exchange, and values what each changed variable would become.
	from, to map[string]bool
	values   map[variable][]string
	// losers names a node that would lose each rule.
	losers map[string]string
}

func newDemand(name string, pool Pool, id ruleset.ID, set *ruleset.Set) *demand {
	rules := pool.subjects(id, set)
	return &demand{
		pool: name, rules: rules, byLabels: id.Kind == device.Kind, earlierIsLost: pool.Waiting[id].Unknown,
		needsRescan: id.Kind == device.Kind || namesUsersDevice(rules, set),
		from:        map[string]bool{}, to: map[string]bool{}, values: map[variable][]string{}, losers: map[string]string{},
	}
}

func namesUsersDevice(rules []string, set *ruleset.Set) bool {
	return slices.ContainsFunc(rules, func(name string) bool {
		d := set.Document(ruleID(name))
		return d != nil && slices.ContainsFunc(set.Documents, func(other *ruleset.Document) bool { return other.Device != nil && d.Names(other) })
	})
}

// knowsEarlier reports whether a node's verdicts under the pool's documents are what it had before the edit.
func (d *demand) knowsEarlier() bool { return !d.byLabels && !d.earlierIsLost }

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
	labelsAreCurrent := node.Rescanned || !d.needsRescan
	d.awaitsRescan = d.awaitsRescan || (node.Up && node.Scanned && !labelsAreCurrent)
	for _, rule := range d.rules {
		earlier, latest := node.Earlier[d.pool][rule], node.Latest[rule]
		had := node.Rules[rule].Revision
		if d.knowsEarlier() {
			had = earlier.id()
		}
		if had == latest.id() || latest.Skipped || earlier.Skipped {
			continue
		}
		if changes = true; latest.Revision != nil {
			d.from[had], d.to[latest.id()] = true, true
			d.addValues(rule, earlier.Revision, latest.Revision)
		} else if labelsAreCurrent && !latest.AfterScan && !latest.Undecided {
			d.losers[rule] = cmp.Or(d.losers[rule], node.Node)
		}
	}
	return changes
}

func (d *demand) addValues(rule string, earlier, latest *revision.Revision) {
	changed := []variable{{rule, ""}}
	if d.knowsEarlier() && earlier != nil {
		changed = nil
		for name, value := range latest.Vars {
			if earlier.Vars[name] != value {
				changed = append(changed, variable{rule, name})
			}
		}
	}
	for _, v := range changed {
		if value := v.valueIn(latest); !slices.Contains(d.values[v], value) {
			d.values[v] = append(d.values[v], value)
		}
	}
}

// triedBy reports whether a canary's having the edit would say that it works. If not, pinned says that its own version is why.
func (d *demand) triedBy(node Standing) (tries, pinned bool) {
	for _, rule := range d.rules {
		earlier, latest := node.Earlier[d.pool][rule], node.Latest[rule]
		switch {
		case latest.Undecided:
			tries = tries || !d.knowsEarlier() || !earlier.Undecided
		case latest.Revision == nil:
			// That a rule can leave says nothing of a revision that others are to get.
			tries = tries || (d.isLostBy(node, rule) && !d.awaitsRescan && len(d.to) == 0)
		case d.keepsOwnVersion(rule, earlier, latest):
			pinned = true
		default:
			tries = tries || d.to[latest.id()] || !d.knowsEarlier() || earlier.id() != latest.id()
		}
	}
	return tries, pinned
}

func (d *demand) isLostBy(canary Standing, rule string) bool {
	latest := canary.Latest[rule]
	return d.knowsEarlier() && canary.Earlier[d.pool][rule].Revision != nil && latest.Revision == nil && !latest.Undecided
}

// untriedLoss says which node would lose a rule that no canary does, or gives "". A mistake in a condition looks just like that.
// With its earlier edition lost, it is enough that a canary has the present one.
func (d *demand) untriedLoss(canaries []Standing) string {
	for _, rule := range slices.Sorted(maps.Keys(d.losers)) {
		shows := func(canary Standing) bool {
			return d.isLostBy(canary, rule) || (d.earlierIsLost && canary.Latest[rule].Revision != nil)
		}
		if !slices.ContainsFunc(canaries, shows) {
			return d.losers[rule] + " would lose " + rule
		}
	}
	return ""
}

// keepsOwnVersion reports whether a canary would not run the version that the edit brings.
func (d *demand) keepsOwnVersion(rule string, earlier, latest Outcome) bool {
	compares := !d.earlierIsLost && earlier.Revision != nil
	switch {
	case compares && latest.isPinned() && latest.DefaultVersion != earlier.DefaultVersion:
		return true
	case d.to[latest.id()]:
		return false
	case d.earlierIsLost && d.from[latest.id()]:
		return true
	// With nothing to compare, only a node that takes the document's own version says anything of it.
	case !compares && latest.isPinned() && len(d.values[variable{rule, ""}]) == 0:
		return true
	}
	// Each variable that changes for the pool must change on the canary too, or have the new value there.
	for v, values := range d.values {
		changes := d.knowsEarlier() && earlier.Revision != nil && v.valueIn(earlier.Revision) != v.valueIn(latest.Revision)
		if v.rule == rule && !changes && !slices.Contains(values, v.valueIn(latest.Revision)) {
			return true
		}
	}
	return false
}
