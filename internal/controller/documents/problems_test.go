package documents

import (
	"slices"
	"testing"

	"github.com/hwrules/hwrules/internal/config/diag"
)

func TestNoisyFilesDoNotHideAnotherFilesError(t *testing.T) {
	var all diag.List
	for range maxProblems {
		all.Warnf(diag.Position{File: "a.yaml"}, "blank")
		all.Errorf(diag.Position{File: "b.yaml"}, "unknown field")
	}
	all.Errorf(diag.Position{File: "c.yaml"}, "unknown field")
	if kept := truncateDiagnostics(all); len(kept) != maxProblems || !slices.Contains(kept, all[len(all)-1]) {
		t.Errorf("kept %d problems: %v", len(kept), kept)
	}
}
