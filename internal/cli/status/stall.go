package status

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
	// claimPatience is longer than the controller takes to look again for the pods that hold claims, or are in the way.
	claimPatience = 45 * time.Second
	// startPatience gives a node time to pull an image and start it: the source's, or the controller's.
	startPatience = 5 * time.Minute
	// controllerPatience gives a controller time to come back, or to act on a change.
	controllerPatience = 2 * time.Minute
)

// stallClock times how long a rollout has waited for the same thing, with nothing moving.
type stallClock struct {
	wait  awaited
	since time.Time
}

// awaited tells one wait from the next. A controller that is only busy changes the number of stale nodes.
type awaited struct {
	patience   time.Duration
	staleNodes int
}

func (c *stallClock) hasRunOut(report *Report, now time.Time) bool {
	if wait := (awaited{report.patience(), report.staleNodes()}); wait != c.wait {
		c.wait, c.since = wait, now
	}
	return c.wait.patience > 0 && now.Sub(c.since) > c.wait.patience
}

func (s *Report) staleNodes() (count int) {
	for _, node := range s.Nodes {
		if node.stale && node.counts() {
			count++
		}
	}
	return count
}

// patience is how long `status --wait` bears this state of things. It is 0 while something moves by itself.
func (s *Report) patience() time.Duration {
	waitsFor := func(reasons ...state.Reason) bool {
		return s.hasRule(func(r ruleStatus) bool { return slices.Contains(reasons, r.Reason) })
	}
	switch {
	case s.neverRan:
		return startPatience
	case s.NoController != "" || len(s.Unread) > 0:
		return controllerPatience
	case s.onlyLacksCanary:
		return stallPatience
	case s.Result != resultProgressing || s.moves():
		return 0
	case s.awaitsScan() || waitsFor(state.NotScanned, state.CanaryNotScanned, state.LabelsLost):
		return startPatience
	case s.staleNodes() > 0:
		return controllerPatience
	case s.hasUser(lacksDevice):
		return devicePatience
	case waitsFor(state.ClaimInUse, state.PodInTheWay):
		return claimPatience
	case waitsFor(state.EarlierPool, state.Soaking):
		return stagePatience
	}
	return stallPatience
}

// moves reports whether any part of the rollout goes on without a person.
func (s *Report) moves() bool {
	soaks := slices.ContainsFunc(s.Pools, func(pool poolStatus) bool { return slices.ContainsFunc(pool.WaitingEdits, WaitingEdit.soaks) })
	recovers := s.hasUser(func(u User) bool { return lacksDevice(u) && !u.stalls() })
	disrupts := slices.ContainsFunc(s.Nodes, nodeStatus.isBusy)
	return soaks || recovers || disrupts || s.hasRule(func(r ruleStatus) bool {
		return !r.isSettled() && !r.onlyForUser && r.Status != notSeenYet && r.Reason != state.Soaking && !slices.Contains(state.Stalls, r.Reason)
	})
}
