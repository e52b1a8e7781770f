package status

import (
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
