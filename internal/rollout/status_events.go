package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Event is something about a node that its admin should be told once.
type Event struct {
	Warning bool
	Reason  string
	Message string
}

// events compares states, so that whatever stays the same is not reported again.
func events(node Node, after state.Node) []Event {
	before := node.State
	var all []Event
	for name, rule := range after.Rules {
		if rule.Alert() >= state.Warns && rule.Status != before.Rules[name].Status {
			all = append(all, Event{Warning: true, Reason: string(rule.Reason), Message: "rule " + name + ": " + rule.Message})
		}
	}
	slices.SortFunc(all, func(a, b Event) int { return strings.Compare(a.Message, b.Message) })
	for _, note := range after.Notes {
		if !slices.Contains(before.Notes, note) {
			all = append(all, Event{Warning: true, Reason: "InvalidMode", Message: note})
		}
	}

	if node.StateErr != nil {
		all = append(all, Event{Warning: true, Reason: "DamagedState", Message: fmt.Sprintf("%.300s; it was rebuilt from the node's labels", node.StateErr)})
	}
	if after.Disruption != nil {
		for _, pod := range after.Disruption.Staying {
			if before.Disruption == nil || !slices.Contains(before.Disruption.Staying, pod) {
				all = append(all, Event{Warning: true, Reason: "PodStays", Message: drain.DescribeStaying(pod)})
			}
		}
	}

	switch old, now := before.Disruption, after.Disruption; {
	case old == nil && now != nil:
		all = append(all, Event{Reason: "SlotTaken", Message: "tainted the node to change " + targetNames(now)})
	case old != nil && now == nil:
		all = append(all, Event{Reason: "SlotFreed", Message: "untainted the node after working on " + targetNames(old)})
	case old != nil && old.Step != state.StepReboot && now.Step == state.StepReboot:
		all = append(all, Event{Reason: string(state.Rebooting), Message: "rebooting the node for rule " + now.RebootRule})
	}
	return all
}

func targetNames(change *state.Disruption) string {
	return strings.Join(slices.Sorted(maps.Keys(change.Targets)), ", ")
}
