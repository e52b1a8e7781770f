package status

import (
	"slices"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

func TestHowLongAWaitIsBorne(t *testing.T) {
	const forEver = time.Duration(0)
	for reason, want := range map[state.Reason]time.Duration{
		state.Conflict: stallPatience, state.SeveralPools: stallPatience, state.TooManyRevisions: stallPatience,
		state.NotScanned: startPatience, state.LabelsLost: startPatience, state.Draining: forEver, state.NoSlot: forEver,
	} {
		waiting := ruleStatus{Status: state.Status{Phase: state.Waiting, Reason: reason}}
		report := &Report{Result: resultProgressing, Nodes: []nodeStatus{{Rules: []ruleStatus{waiting}}}}
		if got := report.patience(); got != want {
			t.Errorf("%s is borne for %s; want %s", reason, got, want)
		}
	}
}

func TestEachWaitHasItsOwnClock(t *testing.T) {
	var clock stallClock
	began := time.Now()
	unread := &Report{Unread: []string{"rules.yaml"}}
	stale := func(nodes int) *Report {
		node := nodeStatus{stale: true, Rules: []ruleStatus{{Status: notSeenYet}}}
		return &Report{Result: resultProgressing, Nodes: slices.Repeat([]nodeStatus{node}, nodes)}
	}
	for _, look := range []struct {
		minute int
		report *Report
		runOut bool
	}{
		{0, &Report{neverRan: true}, false}, {4, &Report{neverRan: true}, false}, {4, unread, false}, {7, unread, true},
		{7, stale(2), false}, {10, stale(1), false}, {13, stale(1), true},
	} {
		if got := clock.hasRunOut(look.report, began.Add(time.Duration(look.minute)*time.Minute)); got != look.runOut {
			t.Errorf("at minute %d with %+v: run out is %t", look.minute, look.report, got)
		}
	}
}
