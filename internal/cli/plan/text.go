package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/cli/display"
)

// addTo lays a plan out. compares says that there is a former state, in files or in a cluster.
func (r *planReport) addTo(p *display.Page, compares bool) {
	var results, holds, changes display.NodeTable
	for _, node := range r.Nodes {
		var modes []string
		for _, name := range slices.Sorted(maps.Keys(node.Modes)) {
			modes = append(modes, name+"="+node.Modes[name])
		}
		results.Add(node.Name, display.OrDash(strings.Join(node.Rules, ",")), display.OrDash(strings.Join(modes, ",")), display.OrDash(strings.Join(node.Pools, ",")))
		for _, hold := range node.holds {
			holds.Add(node.Name, hold.Rule, hold.Message)
		}
		for _, change := range node.Changes {
			changes.Add(node.Name, change.Rule, change.text(), change.disruption())
		}
	}

	p.Table("", documentRows(r.Documents))
	p.Table("", promotionRows(r.Promotions))
	p.Table("", results.Under("NODE", "RULES", "MODES", "POOL"))
	for _, node := range r.Nodes {
		p.Table("", resourceRows(node.Resources))
	}
	p.Table("Held as they are:", holds.Under("NODE", "RULE", "WHY"))
	switch {
	case compares && len(r.Nodes)+len(r.Documents) == 0:
		p.Sentence("No document would change.")
	case len(r.Nodes) == 0:
		p.Sentence("To see what each node would get, add `--nodes` or a RuleTest.")
	case compares:
		p.Table("", changes.Under("NODE", "RULE", "CHANGE", "DISRUPTION"))
		p.Table("Pods that the drains would evict:", evictionRows(r.Nodes))
		p.Sentence(changeSummary(r.Nodes))
	case len(r.DaemonSets) == 0:
		p.Sentence("No rule applies. `hwrules explain NODE` with the same flags says why.")
	}
	if r.Drivers != nil {
		r.Drivers.addTo(p)
	}
	p.Warnings(r.Warnings)
}

func changeSummary(nodes []nodePlan) string {
	count := func(test func(ruleChange) bool) (n int) {
		for _, node := range nodes {
			if slices.ContainsFunc(node.Changes, test) {
				n++
			}
		}
		return n
	}
	changed := count(func(ruleChange) bool { return true })
	if changed == 0 {
		return "No node would change."
	}
	return fmt.Sprintf("%s would change: %d drained, %d drained only if something is in the way, %d rebooted if needed.",
		display.Counted(changed, "node"), count(ruleChange.drains), count(func(c ruleChange) bool { return c.Slot == slotMaybe }),
		count(func(c ruleChange) bool { return c.MayReboot }))
}
