package rollout

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/pkg/label"
)

// reachedModes returns the value that the node is labelled with, for each WorkloadMode in which it has one.
func reachedModes(node *snapshot, rules ruleList) map[string]string {
	var modes map[string]string
	for _, mode := range node.evaluation.Modes {
		value := reachedMode(node, rules, mode)
		if value == "" {
			continue
		}
		if modes == nil {
			modes = map[string]string{}
		}
		modes[mode.Name] = value
	}
	return modes
}

// pendingModes returns the value of each mode that the node has chosen, but is not labelled with.
func pendingModes(node *snapshot, reached map[string]string) map[string]string {
	var modes map[string]string
	for _, mode := range node.evaluation.Modes {
		value := cmp.Or(mode.Value, node.stored.PendingModes[mode.Name])
		if reached[mode.Name] != "" || value == "" || mode.AwaitsScan {
			continue
		}
		if modes == nil {
			modes = map[string]string{}
		}
		modes[mode.Name] = value
	}
	return modes
}

// reachedMode is "" between two modes: from when the old one's pods are told to leave until the new one's host state is verified.
func reachedMode(node *snapshot, rules ruleList, mode evaluate.Mode) string {
	former := cmp.Or(node.Node.Labels[label.ModePrefix+mode.Name], node.stored.Modes[mode.Name])
	if node.startupTaint != "" {
		// The label may be only a promise.
		former = node.stored.Modes[mode.Name]
	}
	if mode.SkippedBy != "" {
		return ""
	}
	if mode.Err != nil || node.labelsLost() || (mode.AwaitsScan && former == "") {
		return former
	}

	outgoing := rules.filter(func(r *ruleState) bool { return slices.Contains(r.formerModes, mode.Name) })
	incoming := rules.filter(func(r *ruleState) bool {
		return r.namesMode(mode.Name) && !slices.Contains(outgoing, r) && !r.beingRemoved() && !r.lingers()
	})
	outgoingGone := !outgoing.any(func(r *ruleState) bool { return !r.removed() })
	incomingVerified := !incoming.any(func(r *ruleState) bool { return !r.upToDate() || (r.progress.HostState != "" && !r.ready()) })
	if outgoingGone && incomingVerified {
		return mode.Value
	}

	if former == mode.Value {
		// The label stays through a restart or an update. But the mode may have been reached before the device was found,
		// when there was nothing to do, and then the label goes until the first host state is verified.
		firstHostState := incoming.any(func(r *ruleState) bool {
			return r.desired != nil && r.desired.HostState != "" && node.stored.Rules[r.name].Revision == ""
		})
		if firstHostState {
			return ""
		}
		return former
	}
	if outgoing.any(func(r *ruleState) bool { return r.progress.Running() && !r.mustStop }) {
		return former
	}
	return ""
}

// modeNotes returns the faults in choosing the node's modes.
func modeNotes(node *snapshot) []string {
	var notes []string
	for _, mode := range node.evaluation.Modes {
		if mode.Ignored != "" {
			notes = append(notes, mode.Ignored)
		}
		if mode.Err != nil {
			notes = append(notes, mode.Err.Error())
		}
	}
	return notes
}
