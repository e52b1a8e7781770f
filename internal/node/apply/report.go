package apply

import (
	"errors"
	"fmt"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// outcomeError ends a command with a given outcome. Any other error is reported as Failed.
type outcomeError struct {
	outcome protocol.Outcome
	message string
	holders []string
}

func (e *outcomeError) Error() string { return e.message }

func outcomef(outcome protocol.Outcome, format string, args ...any) error {
	return &outcomeError{outcome: outcome, message: fmt.Sprintf(format, args...)}
}

var errStopped = errors.New("stopped before anything was changed")

// Report turns the result of a command into its termination message.
func (h Host) Report(err error) protocol.Report {
	report := protocol.Report{BootID: h.Records.BootID, Outcome: protocol.Done}
	if err != nil {
		report.Outcome, report.Message = protocol.Failed, err.Error()
	}
	if known, ok := errors.AsType[*outcomeError](err); ok {
		report.Outcome, report.Holders = known.outcome, known.holders
	}
	return report
}
