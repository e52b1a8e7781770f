package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/cli/fielddiff"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/pkg/rule"
)

// ruleChange is what becomes of one rule on one node.
type ruleChange struct {
	Rule string `json:"rule"`
	// Change is gain, lose, update, or reapply for a revision that waits for a slot.
	Change    string     `json:"change"`
	From      string     `json:"from,omitempty"`
	To        string     `json:"to,omitempty"`
	Slot      string     `json:"slot"`
	Drain     rule.Drain `json:"drain,omitempty"`
	MayReboot bool       `json:"mayReboot"`
	Reboots   bool       `json:"reboots,omitempty"`
	// RunsTest says that the rule's test must pass before the slot is freed.
	RunsTest bool `json:"runsTest,omitempty"`
	// RetiredResource is the one that the rule offered, if it is to offer another.
	RetiredResource string `json:"retiredResource,omitempty"`

	FromVersion string `json:"fromVersion,omitempty"`
	ToVersion   string `json:"toVersion,omitempty"`
	// Differences are between the two revisions, so they have the node's variables filled in.
	Differences []fielddiff.Difference `json:"differences,omitempty"`
}

// The values of ruleChange.Slot.
const (
	slotNo    = "no"
	slotMaybe = "maybe"
	slotYes   = "yes"
)

func describeChange(outcome rollout.Outcome) ruleChange {
	change := ruleChange{Rule: outcome.Rule, Change: "update", From: outcome.From, To: outcome.To, Slot: slotNo, Drain: outcome.Drain, MayReboot: outcome.MayReboot, Reboots: outcome.Reboots}
	switch {
	case outcome.To == "":
		change.Change = "lose"
	case outcome.From == "":
		change.Change = "gain"
	case outcome.From == outcome.To:
		change.Change = "reapply"
	}
	if outcome.Former != nil {
		change.FromVersion = outcome.Former.Version()
	}
	if outcome.Revision != nil {
		change.ToVersion = outcome.Revision.Version()
		change.RunsTest = outcome.Revision.Test != nil && (outcome.Slot || outcome.MaybeSlot)
	}
	if change.Change == "update" && outcome.Former != nil && outcome.Revision != nil {
		change.Differences = fielddiff.Between(outcome.Former.Content, outcome.Revision.Content)
		if from, to := outcome.Former.Expose, outcome.Revision.Expose; from != nil && to != nil && ruleset.Resource(from) != ruleset.Resource(to) {
			change.RetiredResource = ruleset.Resource(from)
		}
	}
	if outcome.Slot {
		change.Slot = slotYes
	} else if outcome.MaybeSlot {
		change.Slot = slotMaybe
	}
	return change
}

// text says what an update is from and to: the rule's versions if they differ, or else a field that does.
func (c ruleChange) text() string {
	switch {
	case c.Change == "gain" || c.Change == "lose":
		return strings.TrimSpace(c.Change + " " + c.FromVersion + c.ToVersion)
	case c.FromVersion != c.ToVersion && c.FromVersion != "" && c.ToVersion != "":
		return c.FromVersion + " → " + c.ToVersion
	case len(c.Differences) == 0:
		return c.Change
	}
	// A value that has changed says more than one that has come or gone.
	shown := c.Differences[max(0, slices.IndexFunc(c.Differences, func(d fielddiff.Difference) bool { return d.From != nil && d.To != nil }))]
	text := shown.Field + ": " + shown.Values()
	if others := len(c.Differences) - 1; others > 0 {
		text += fmt.Sprintf(", and %d more", others)
	}
	return text
}

func (c ruleChange) drains() bool { return c.Slot == slotYes && c.Drain != rule.DrainNone }

func (c ruleChange) disruption() string {
	if c.Slot == slotNo && c.RetiredResource != "" {
		return "pods keep " + c.RetiredResource + " and its devices, but no new pod gets it"
	}
	if c.Slot == slotNo {
		return "none"
	}
	text := map[rule.Drain]string{
		rule.DrainNone: "takes a slot, evicts nothing", rule.DrainDeviceUsers: "drains the device's users", rule.DrainAll: "drains all pods",
	}[c.Drain]
	if c.Slot == slotMaybe {
		text += " if something is in the way"
	}
	if c.Reboots {
		text += ", reboots"
	} else if c.MayReboot {
		text += ", reboots if needed"
	}
	if c.RunsTest {
		text += ", runs its test"
	}
	return text
}
