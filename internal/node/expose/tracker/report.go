package tracker

import (
	"errors"
	"log/slog"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
)

// reporter writes the rule's report. Devices are served whether or not it can.
type reporter struct {
	writer *reportdir.Writer
	// failing keeps one fault from being logged at each scan.
	failing bool
}

// report says what the rule serves now. retired are the devices of its former resources.
func (t *Tracker) report(retired []protocol.ServedDevice) {
	report := protocol.RuleReport{Rule: t.Resource.Rule(), BootID: t.options.BootID, Device: t.Resource.Device}
	if t.options.SpecUnreadSince != nil {
		report.SpecUnreadSince = t.options.SpecUnreadSince().UTC()
	}
	if t.holdings.Err != nil {
		report.HoldersUnknown = protocol.Text(t.holdings.Err.Error())
	}
	inventory, _ := t.Current()
	report.Devices = append(t.Resource.Report(inventory, !report.SpecUnreadSince.IsZero()), retired...)
	t.reporter.put(report, t.Resource.Spec())
}

func (r *reporter) put(report protocol.RuleReport, spec protocol.Spec) {
	if r.writer == nil {
		return
	}
	err := errors.Join(r.writer.Put(report), r.writer.PutTakeOver(spec))
	if err != nil && !r.failing {
		slog.Warn("the cluster is not told of lost devices, nor other rules of a takeOver", "error", err)
	}
	r.failing = err != nil
}

func (r *reporter) close() {
	if r.writer != nil {
		_ = r.writer.Close() // The process's exit would drop the lock too.
	}
}
