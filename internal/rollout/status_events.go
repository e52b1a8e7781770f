package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// Event is something about a node that its admin should be told once.
type Event struct {
	Warning bool
	Reason  string
	Message string
}

// events compares states, so that whatever stays the same is not reported again.
func events(node Node, after state.Node, liftedTaint string) []Event {
	before := node.State
	var all []Event
	for name, rule := range after.Rules {
		warn := func(status state.Status, about string) {
			if former := before.Rules[name]; status.Alert() >= state.Warns && status != former.Status && status != former.Health.Status {
				all = append(all, Event{Warning: true, Reason: string(status.Reason), Message: "rule " + name + ": " + status.Message + about})
			}
		}
		if rule.Wanted.Revision == "" {
			warn(rule.Status, "")
		} else {
			warn(rule.Status, " (on the way to "+cmp.Or(rule.Wanted.Version, rule.Wanted.Revision)+")")
		}
		warn(rule.Health.Status, " (in the running revision "+rule.Revision+")")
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

	if event, ended := resetEvent(before.Reset, after.Reset); ended {
		all = append(all, event)
	}
	if liftedTaint != "" {
		all = append(all, Event{Reason: "StartedUp", Message: "removed the taint " + liftedTaint + ", because the node's rules are ready"})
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
	if change.Step == state.StepReset {
		return "a device"
	}
	return strings.Join(slices.Sorted(maps.Keys(change.Targets)), ", ")
}

// LostDevices compares two versions of a node, and returns an event for each Device of which it now has fewer.
// Labels that have gone with NFD or the source say nothing of devices.
func (p *Planner) LostDevices(before, after *corev1.Node) []Event {
	if before.Labels[label.Scanned] != "true" || after.Labels[label.Scanned] != "true" {
		return nil
	}
	var lost []Event
	for key := range before.Labels {
		name, isDevice := strings.CutPrefix(key, label.DevicePrefix)
		if _, defined := p.set.Devices[name]; !isDevice || !defined {
			continue
		}
		if had, has := deviceCount(before, key), deviceCount(after, key); has < had {
			lost = append(lost, Event{Warning: true, Reason: "DeviceLost", Message: fmt.Sprintf("the node had %d of Device %s, and now has %d", had, name, has)})
		}
	}
	slices.SortFunc(lost, func(a, b Event) int { return strings.Compare(a.Message, b.Message) })
	return lost
}

func deviceCount(node *corev1.Node, key string) int {
	if node.Labels[key] == "" {
		return 0
	}
	count, _ := strconv.Atoi(node.Labels[key+".count"]) // A label of NFD's own rules has no count.
	return max(1, count)
}
