package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/fielddiff"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/worstcase"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// documentChange is what an edit does to one document. It needs no nodes, so a review can show it without a cluster.
type documentChange struct {
	ruleset.ID
	// Change is add, edit or delete.
	Change      string                 `json:"change"`
	Differences []fielddiff.Difference `json:"differences,omitempty"`
	// Disruption is the most that the edit costs any node.
	Disruption string `json:"disruption,omitempty"`
}

// documentChanges takes the sets that are in force one after the other.
func documentChanges(sets ...*ruleset.Set) []documentChange {
	old, edited := specsOf(sets[0]), specsOf(sets[len(sets)-1])
	either := maps.Clone(old)
	maps.Copy(either, edited)
	var changes []documentChange
	var ids []ruleset.ID
	for _, id := range slices.SortedFunc(maps.Keys(either), ruleset.ID.Compare) {
		change := documentChange{ID: id, Change: "edit", Differences: fielddiff.Between(old[id], edited[id])}
		switch {
		case old[id] == nil:
			change.Change = "add"
		case edited[id] == nil:
			change.Change, change.Differences = "delete", nil
		case len(change.Differences) == 0:
			continue
		}
		changes, ids = append(changes, change), append(ids, id)
	}
	costs := worstcase.Of(ids, sets...)
	for i, id := range ids {
		changes[i].Disruption = describeCost(costs[id])
	}
	return changes
}

func describeCost(cost worstcase.Cost) string {
	known := describeChange(rollout.Outcome{Disturbance: cost.Disturbance}).disruption()
	switch disrupts := cost.Slot || cost.MaybeSlot; {
	case disrupts && cost.Unknown:
		return known + ", or more"
	case disrupts:
		return known
	case cost.Unknown:
		return "may drain"
	}
	return ""
}

func specsOf(set *ruleset.Set) map[ruleset.ID]json.RawMessage {
	specs := map[ruleset.ID]json.RawMessage{}
	for _, d := range set.UserDevices {
		specs[ruleset.ID{Kind: device.Kind, Name: d.Metadata.Name}] = jsonOf(d.Spec)
	}
	for _, r := range set.Rules {
		if r.Pool == "" {
			specs[ruleset.ID{Kind: rule.Kind, Name: r.Name}] = jsonOf(r.Spec)
		}
	}
	for _, mode := range set.Modes {
		specs[ruleset.ID{Kind: rule.WorkloadModeKind, Name: mode.Name}] = jsonOf(mode.Spec)
	}
	for _, pool := range set.Pools {
		specs[ruleset.ID{Kind: rule.PoolKind, Name: pool.Name}] = jsonOf(pool.Spec)
	}
	return specs
}

func jsonOf[Spec any](spec Spec) json.RawMessage {
	data, _ := json.Marshal(spec) // Every document in a set has been marshalled before, for its fingerprint.
	return data
}

// maxFieldRows is how many of one document's fields a table shows.
const maxFieldRows = 10

func documentRows(changes []documentChange) [][]string {
	rows := [][]string{{"DOCUMENT", "FIELD", "CHANGE", "AT WORST"}}
	for _, change := range changes {
		name, worst := change.Kind+" "+change.Name, cmp.Or(change.Disruption, "no drain")
		if change.Change != "edit" {
			rows = append(rows, []string{name, "-", change.Change, worst})
			continue
		}
		for i, d := range change.Differences {
			if i == maxFieldRows {
				rows = append(rows, []string{"", display.Counted(len(change.Differences)-i, "more field"), "-o json lists all", ""})
				break
			}
			rows = append(rows, []string{name, d.Field, d.Values(), worst})
			name, worst = "", ""
		}
	}
	return rows
}
