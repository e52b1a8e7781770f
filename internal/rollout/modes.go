package rollout

import "github.com/hwrules/hwrules/internal/desired/evaluate"

// publishModes records the mode that the node has reached for each WorkloadMode.
func (r *round) publishModes() {
	for i := range r.judgement.Modes {
		mode := &r.judgement.Modes[i]
		if mode.Ignored != "" {
			r.after.Notes = append(r.after.Notes, mode.Ignored)
		}
		if mode.Err != nil {
			r.after.Notes = append(r.after.Notes, mode.Err.Error())
		}
		if value := r.reachedMode(mode); value != "" {
			if r.after.Modes == nil {
				r.after.Modes = map[string]string{}
			}
			r.after.Modes[mode.Name] = value
		}
	}
}

// reachedMode is "" between modes: from when the old one's pods are told to leave until the new one's host state is verified.
func (r *round) reachedMode(mode *evaluate.Mode) string {
	former := r.before.Modes[mode.Name]
	switch {
	case mode.SkippedBy != "":
		return ""
	case mode.Err != nil || r.labelsLost:
		return former
	}

	reached, formerRuns, arrival := true, false, false
	for _, it := range r.items {
		if it.rule == nil || it.rule.Spec.Mode[mode.Name] == nil {
			continue
		}
		if r.outOfMode(it, mode.Name) {
			reached = reached && it.finished()
			formerRuns = formerRuns || (it.entry.Running() && !it.stopping)
		} else if !it.departing() {
			reached = reached && it.current() && (it.entry.Ready || it.entry.HostState == "")
			// The mode may have been reached before the device was found, when there was nothing to do.
			arrival = arrival || (it.want != nil && it.want.HostState != "" && r.before.Rules[it.name].Revision == "")
		}
	}
	switch {
	case reached || (former == mode.Value && !arrival):
		return mode.Value
	case formerRuns && former != mode.Value:
		return former
	}
	return ""
}
