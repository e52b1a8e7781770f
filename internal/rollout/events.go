package rollout

import (
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Event is something about a node that its admin should be told once.
type Event struct {
	Warning bool
	Reason  string
	Message string
}

// alarming are the waits that will not end by themselves.
var alarming = []state.Reason{state.Conflict, state.SeveralPools, state.DrainTimedOut, state.TooManyRevisions, state.Drifted}

// events compares states, so that whatever stays the same is not told again.
func events(before, after state.Node) []Event {
	var told []Event
	for name, rule := range after.Rules {
		warn := rule.Phase == state.Failed || slices.Contains(alarming, rule.Reason) || (rule.Phase == state.Held && rule.Reason != state.HoldLabel)
		if warn && rule.Status != before.Rules[name].Status {
			told = append(told, Event{Warning: true, Reason: string(rule.Reason), Message: "rule " + name + ": " + rule.Message})
		}
	}
	slices.SortFunc(told, func(a, b Event) int { return strings.Compare(a.Message, b.Message) })
	for _, note := range after.Notes {
		if !slices.Contains(before.Notes, note) {
			told = append(told, Event{Warning: true, Reason: "InvalidMode", Message: note})
		}
	}

	switch old, now := before.Change, after.Change; {
	case old == nil && now != nil:
		told = append(told, Event{Reason: "SlotTaken", Message: "tainted the node to change " + targetNames(now)})
	case old != nil && now == nil:
		told = append(told, Event{Reason: "SlotFreed", Message: "untainted the node after working on " + targetNames(old)})
	case old != nil && old.Step != state.StepReboot && now.Step == state.StepReboot:
		told = append(told, Event{Reason: string(state.Rebooting), Message: "rebooting the node for rule " + now.RebootRule})
	}
	return told
}

func targetNames(change *state.Change) string {
	return strings.Join(slices.Sorted(maps.Keys(change.Targets)), ", ")
}
