package plan

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// These reasons are in the record of stages, and not in a node's state.
func TestExplainGivesTheReasonForWhichAnEditWaits(t *testing.T) {
	pools := []string{
		docs.Document("Pool", "canary", "nodeSelector: {matchLabels: {stage: canary}}"),
		docs.Document("Pool", "production", "nodeSelector: {}, after: canary"),
	}
	before, after := docs.Set(t, pools...), docs.Set(t, append(pools, docs.Rule("app", `when: "true"`, docs.Workload))...)
	input := &planInput{planner: newPlanner(after, ""), stages: stage.Record{}.WithEdits(before, after, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC))}
	waiting, id := input.stages.Pools["production"].Waiting, ruleset.ID{Kind: "Rule", Name: "app"}

	for _, reason := range []state.Reason{state.EarlierPool, state.Soaking, state.CanaryNotScanned, state.NoCanary} {
		edit := waiting[id]
		edit.Wait = state.NewStatus(reason, "the planner's words")
		waiting[id] = edit
		want := edit.Edition + ": Waiting " + string(reason) + " since 2026-01-02 03:04:05Z: the planner's words"
		if notes := input.poolNotes(&corev1.Node{}, nil); !slices.ContainsFunc(notes, func(note string) bool { return strings.HasSuffix(note, want) }) {
			t.Errorf("got %q, want %q", notes, want)
		}
	}
}
