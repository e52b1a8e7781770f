package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/rollout/budget"
)

func TestPlanWarnsOfARuleWithTooManyRevisions(t *testing.T) {
	var nodes []nodePlan
	for i := range budget.MaxRevisions + 1 {
		nodes = append(nodes, nodePlan{Revisions: map[string]string{"per-node": fmt.Sprint(i), "at-the-limit": fmt.Sprint(i % budget.MaxRevisions)}})
	}
	warnings := revisionWarnings(nodes)
	if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "rule per-node resolves in 65 ways") {
		t.Errorf("got %q", warnings)
	}
}
