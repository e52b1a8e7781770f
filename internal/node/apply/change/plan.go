package change

import (
	"fmt"

	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// Plan is what the actions decide together: what the rule will hold, and what is in the way.
// Each action keeps its own steps.
type Plan struct {
	Holding records.Holding

	// KeepEarlier tells PlanRelease to add what the rule no longer needs to the new holding, rather than release it.
	// That way an unplugged device or an edited Device does not cause a drain.
	KeepEarlier bool
	// KeepDriver tells PlanRelease to leave the rule's driver on the host. It is set for an undo without unload.
	KeepDriver bool

	// Displaced describes each thing that the plan takes from whoever may be using it. Any entry needs a slot or a grant.
	Displaced []string
	// ExceedsGrant is set by an action that displaces something which the rule's grant does not cover.
	ExceedsGrant bool
	Conflicts    []Conflict
	// Busy is set if the plan is known to fail because something is in use.
	Busy *BusyError
}

// BusyError says that something cannot be released because it is in use.
type BusyError struct {
	Err error
	// RebootHelps is true if it only had to go in order to come back with other settings, which a reboot also achieves.
	RebootHelps bool
}

func (e *BusyError) Error() string { return e.Err.Error() }

// Displaces notes something that the plan takes away.
func (p *Plan) Displaces(format string, args ...any) {
	p.Displaced = append(p.Displaced, fmt.Sprintf(format, args...))
}

// MarkBusy keeps the first error, except that one which a reboot cannot fix replaces one which it can.
func (p *Plan) MarkBusy(err error, rebootHelps bool) {
	if p.Busy == nil || p.Busy.RebootHelps && !rebootHelps {
		p.Busy = &BusyError{err, rebootHelps}
	}
}

// Conflict is something that another rule holds, and that is in the way of a plan.
type Conflict struct {
	Rule string
	// Reason completes a sentence that starts with the other rule's name.
	Reason string
	Kind   ConflictKind
	// Drop deletes the contested item from the other rule's records, in memory.
	Drop func()
}

// ConflictKind says where the other rule's hold is recorded. Of one rule's conflicts, the lowest kind is reported.
type ConflictKind int

const (
	WithHolding ConflictKind = iota
	WithGrant
	WithPersistedParameters
	WithFirmware
	// Temporary means that the two rules agree, but that something which the other holds must be taken away for now.
	Temporary
)
