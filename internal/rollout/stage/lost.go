package stage

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/device"
)

// lostPool stands for Pools that are lost together with the record. No real Pool can have this name.
const lostPool = "(lost)"

// Running is what a cluster shows of the record that it runs by.
type Running struct {
	Rules []string
	// Devices are those that DaemonSets give their pods. They have only the fields that decide a match.
	Devices map[string]device.Spec
	// Staged says that the nodes' stamps are from a cluster with stages, so Pools may have yet to come back.
	Staged bool
}

// Lost returns the record of a cluster that runs rules by a record which is gone, or is not the stored one.
func Lost(set *ruleset.Set, running Running, now time.Time) Record {
	unknown := Pool{Gate: Gate{MinCanaries: 1}}.clone()
	add := func(id ruleset.ID, earlier *ruleset.Document) {
		edition := ruleset.EditionName(id, nil, set.Document(id))
		unknown.Waiting[id] = Edit{Edition: edition, Since: now.UTC().Truncate(time.Second), Earlier: earlier, Unknown: earlier == nil}
	}
	names := slices.Clone(running.Rules)
	for _, r := range set.Rules {
		names = append(names, r.Name)
	}
	for _, name := range slices.DeleteFunc(names, ruleset.IsPoolsRule) {
		add(ruleID(name), nil)
	}
	for _, d := range set.UserDevices {
		id := ruleset.ID{Kind: device.Kind, Name: d.Metadata.Name}
		unknown.Rescans = append(unknown.Rescans, id.Name)
		if spec, runs := running.Devices[id.Name]; runs && !reflect.DeepEqual(render.MatchOnly(spec), render.MatchOnly(d.Spec)) {
			earlier := *d
			earlier.Spec.Match, earlier.Spec.Health = spec.Match, spec.Health
			text, _ := json.Marshal(earlier) // It was read from JSON.
			add(id, find(parseEarlier(set.Document(id).Pos.File, text), id))
		}
	}
	record := Record{Pools: map[string]Pool{}}
	for _, pool := range set.Pools {
		if len(pool.Spec.After) > 0 {
			record.Pools[pool.Name] = unknown
		}
	}
	if len(record.Pools) == 0 && running.Staged {
		record.Pools[lostPool] = unknown
	}
	return record.WithEdits(set, set, now)
}

// Restamped returns the record with a stamp that no node has yet. It is for each change of what a node is to get.
func (r Record) Restamped(now time.Time) Record {
	_, staged := r.Pools[NoPool]
	r.Stamp = state.Stamp{Origin: cmp.Or(r.Stamp.Origin, now.UnixMilli()), Serial: r.Stamp.Serial + 1, Staged: staged}
	return r
}

// maxRevisions keeps the record small if a rule resolves in many ways.
const maxRevisions = 16

// modelNodes returns the nodes whose revisions a newcomer to a pool may take.
// For NoPool those are the last pools', since its own may be canaries whose Pool is mistyped.
func (r Record) modelNodes(name string, survey Survey) (nodes []Standing) {
	if name != NoPool {
		return survey[name]
	}
	pools := slices.Collect(maps.Values(r.Pools))
	for name, pool := range r.Pools {
		if len(pool.After) > 0 && !slices.ContainsFunc(pools, func(other Pool) bool { return slices.Contains(other.After, name) }) {
			nodes = append(nodes, survey[name]...)
		}
	}
	return nodes
}

// revisionsOf returns the revisions of a rule that are ready on some of the nodes.
func revisionsOf(rule string, nodes []Standing) []KernelRevision {
	counts := map[KernelRevision]int{}
	for _, node := range nodes {
		if runs := node.Rules[rule]; runs.Ready {
			counts[KernelRevision{node.Kernel, runs.Revision}]++
		}
	}
	sorted := slices.SortedFunc(maps.Keys(counts), func(a, b KernelRevision) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a.Kernel, b.Kernel), cmp.Compare(a.Revision, b.Revision))
	})
	return sorted[:min(len(sorted), maxRevisions)]
}

// lacksEdition reports whether no node has a rule as the files give it.
func lacksEdition(id ruleset.ID, nodes []Standing, set *ruleset.Set) bool {
	return set.Document(id) != nil && !slices.ContainsFunc(nodes, func(node Standing) bool {
		has := node.Rules[id.Name].Revision
		return has != "" && has == node.Latest[id.Name].id()
	})
}

// showsEdition reports whether a pool's nodes, none of which an edit would change, can be seen to have it.
// A deletion shows only on all nodes together, since a pool's own may be out of it for the moment.
func showsEdition(id ruleset.ID, nodes []Standing, set *ruleset.Set, survey Survey) bool {
	if set.Document(id) == nil {
		all := slices.Concat(slices.Collect(maps.Values(survey))...)
		return !slices.ContainsFunc(all, func(node Standing) bool { return node.Rules[id.Name].Revision != "" })
	}
	return slices.ContainsFunc(nodes, func(node Standing) bool {
		return node.Rules[id.Name].Ready && !node.Latest[id.Name].isPinned() && !node.Latest[id.Name].Skipped
	})
}
