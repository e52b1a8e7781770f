package arm64_test

import (
	"path"
	"strings"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/test/internal/lab"
)

func TestApplyLoadsAModuleAndNoticesItsRemoval(t *testing.T) {
	b := booted(t)
	spec := protocol.Spec{Rule: "disks", State: protocol.State{
		HostState: "first", Kernel: b.Kernel,
		Modules: []protocol.Module{{Name: "nbd", Parameters: map[string]string{"nbds_max": "3"}}},
	}}
	b.expectOutcome(b.apply(protocol.CommandConverge, spec), protocol.Done, "")
	if got := b.exec("cat", "/sys/module/nbd/parameters/nbds_max"); got != "3" {
		t.Errorf("nbds_max is %s, want 3", got)
	}

	watch := b.apply(protocol.CommandWatch, spec)
	// A dependent's wait ends only once the watcher has verified the module.
	b.expectOutcome(b.apply(protocol.CommandWait, protocol.Spec{Rule: "dependent", StartsAfter: []string{spec.Rule}}), protocol.Done, "")
	b.exec("rmmod", "nbd")
	b.expectOutcome(watch, protocol.Drifted, "nbd")
}

func (b board) apply(command protocol.Command, spec protocol.Spec) <-chan error {
	return b.start([]string{protocol.SpecEnv + "=" + spec.Encode(), protocol.NodeEnv + "=" + b.Name}, protocol.Binary, string(command))
}

// expectOutcome waits for hwrules-apply to exit, and checks its report.
func (b board) expectOutcome(exited <-chan error, outcome protocol.Outcome, word string) {
	b.t.Helper()
	select {
	case err := <-exited:
		if (err == nil) != (outcome == protocol.Done) {
			b.t.Fatalf("hwrules-apply exited with %v, want the outcome %s", err, outcome)
		}
	case <-time.After(patience):
		b.t.Fatalf("hwrules-apply is still running, want the outcome %s", outcome)
	}
	message, err := b.ReadFile(b.t.Context(), path.Join(imageDir, protocol.ReportFile))
	lab.Check(b.t, err)
	if report, _ := protocol.ParseReport(message); report.Outcome != outcome || !strings.Contains(report.Message, word) {
		b.t.Fatalf("the report is %s, want the outcome %s and %q", message, outcome, word)
	}
}
