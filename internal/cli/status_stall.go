package cli

import (
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

const (
	// stallPatience gives the controller time to act on an edit that has just ended a wait.
	stallPatience = 5 * time.Second
	// stagePatience gives a busy controller time to see that the canaries are ready.
	stagePatience = 30 * time.Second
	// devicePatience gives a device time to come back, and the kubelet time to offer one.
	devicePatience = time.Minute
	// claimPatience is longer than the controller takes to look again for the pods that hold claims.
	claimPatience = 45 * time.Second
	// scanPatience gives a node time to pull the source's image and start it.
	scanPatience = 5 * time.Minute
)

// stalled reports whether a rollout is unfinished, and all that is left of it waits for a person.
func (s *statusReport) stalled() bool {
	soaks := slices.ContainsFunc(s.Pools, func(pool poolStatus) bool { return !pool.SoakEnds.IsZero() })
	recovers := s.hasUser(func(u userStatus) bool { return lacksDevice(u) && !u.stalls() })
	if s.Result != resultProgressing || len(s.Unread) > 0 || soaks || recovers {
		return false
	}
	for _, node := range s.Nodes {
		moves := slices.ContainsFunc(node.Rules, func(r ruleStatus) bool {
			return !r.isSettled() && !r.onlyForUser && !slices.Contains(state.Stalls, r.Reason)
		})
		if node.Step != "" || (moves && !node.down) {
			return false
		}
	}
	return true
}

// patience is how long a rollout may stay stalled before `status --wait` gives up.
func (s *statusReport) patience() time.Duration {
	for _, node := range s.Nodes {
		if !node.down && slices.ContainsFunc(node.Rules, func(r ruleStatus) bool { return r.Reason == state.NotScanned || r.Reason == state.LabelsLost }) {
			return scanPatience
		}
	}
	if s.hasUser(lacksDevice) {
		return devicePatience
	}
	for _, node := range s.Nodes {
		if slices.ContainsFunc(node.Rules, func(r ruleStatus) bool { return r.Reason == state.ClaimInUse }) {
			return claimPatience
		}
	}
	if slices.ContainsFunc(s.Pools, func(pool poolStatus) bool { return len(pool.WaitingEdits) > 0 }) {
		return stagePatience
	}
	return stallPatience
}
