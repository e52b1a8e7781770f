// Package evaluate decides what a node should have: its modes, its pools, and a verdict on every rule.
// It knows nothing of what the node has now; package rollout gets the node from there to here.
package evaluate

import (
	"fmt"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/revision"
)

// Reason says why a rule does or does not apply.
type Reason uint8

// The values of Reason. CELError and those after it mean that the rule is undecided, and the node keeps what it has.
const (
	Matches Reason = iota
	SelectorFalse
	WhenFalse
	OtherMode
	Outranked
	RequirementUnmet
	CannotRun
	NotTheFirst
	CELError
	Unresolved
	DependsOnUndecided
)

var reasons = [...]struct{ name, format string }{
	Matches:            {"Matches", "the rule matches%s"},
	SelectorFalse:      {"SelectorFalse", "nodeSelector does not match%s"},
	WhenFalse:          {"WhenFalse", "when is false%s"},
	OtherMode:          {"OtherMode", "the node is in another mode of %s"},
	Outranked:          {"Outranked", "%s wins the group"},
	RequirementUnmet:   {"RequirementUnmet", "it requires %s, which does not apply here"},
	CannotRun:          {"CannotRun", "its pod cannot run here: %s"},
	NotTheFirst:        {"NotTheFirst", "the rule is distinct and its first device was on another node, so this one waits for a Rule of its own%s"},
	CELError:           {"CELError", "%s"},
	Unresolved:         {"Unresolved", "%s"},
	DependsOnUndecided: {"DependsOnUndecided", "it depends on %s, which cannot be decided here"},
}

func (r Reason) String() string { return reasons[r].name }

// Verdict says whether a rule applies to a node, and why.
type Verdict struct {
	Rule   *ruleset.Rule
	Reason Reason
	// Detail completes the reason: a name, or an error.
	Detail string
	// SkippedBy is the label that skips the rule, whether or not it matches.
	SkippedBy string
	// Revision is set when the rule matches.
	Revision *revision.Revision
	// Needs are the rules that must be ready on this node first.
	Needs []string
	// AwaitsScan means that the rule matches only because a device is absent, on a node that the source has not scanned.
	AwaitsScan bool
	// MayMatchAfterScan means that the rule does not match, but may once the source has scanned the node.
	MayMatchAfterScan bool
	// DeviceLost means that a pod holds a device of the rule that is gone, and that only devices may keep the rule from matching.
	DeviceLost bool
	// Untrusted means that nodeSelector fails on a label which a kubelet cannot set.
	Untrusted bool
}

// Applies reports whether the node should run the rule.
func (v *Verdict) Applies() bool { return v.Reason == Matches && v.SkippedBy == "" }

// Undecided reports whether an error makes it impossible to tell if the rule applies.
func (v *Verdict) Undecided() bool { return v.Reason.undecided() }

func (r Reason) undecided() bool { return r >= CELError }

// Message gives the reason in words.
func (v *Verdict) Message() string {
	return fmt.Sprintf(reasons[v.Reason].format, v.Detail)
}

// Evaluation is what one node should have.
type Evaluation struct {
	// Verdicts follow the order of the set's rules: dependencies first.
	Verdicts []Verdict
	// Modes follow the order of the set's modes.
	Modes []Mode
	// Pools are all that select the node.
	Pools []*ruleset.Pool
}

// Verdict returns that of a rule, or nil.
func (e *Evaluation) Verdict(rule string) *Verdict {
	for i := range e.Verdicts {
		if e.Verdicts[i].Rule.Name == rule {
			return &e.Verdicts[i]
		}
	}
	return nil
}

// Mode returns the node's choice for a WorkloadMode of the set.
func (e *Evaluation) Mode(name string) *Mode {
	for i := range e.Modes {
		if e.Modes[i].Name == name {
			return &e.Modes[i]
		}
	}
	return nil
}
