package apply

import (
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Refusal is why a node would not apply a rule.
type Refusal struct {
	Rule string
	Err  error
}

// Foresee runs a node's checks on its sysfs alone, which may be a copy: those of the hardware, and those of each rule against the ones
// before it. former are the rules that the node has until then. What needs the host's files, such as its modules, is not checked.
func Foresee(sys, node string, wanted, former []protocol.Spec) []Refusal {
	h, boot := Host{Sys: sys, Node: node}, records.NewBoot("")
	for _, spec := range slices.Concat(former, wanted) {
		h.assumeOwnVFs(spec, boot)
	}
	var refusals []Refusal
	var accepted []string
	for _, spec := range wanted {
		spec.Task.Incumbents = accepted
		if holding, err := h.foreseeHolding(spec, boot); err != nil {
			refusals = append(refusals, Refusal{spec.Rule, err})
		} else {
			boot.Holdings[spec.Rule], accepted = holding, append(accepted, spec.Rule)
		}
	}
	return refusals
}

// assumeOwnVFs takes a card's virtual functions for a rule's if it asks for just as many, since sysfs does not say who made them.
func (h Host) assumeOwnVFs(spec protocol.Spec, boot *records.Boot) {
	if spec.SRIOV == nil {
		return
	}
	found, _ := h.scan(&sysfs.Scanner{Root: h.Sys}, spec) // The rule's check scans again, and reports the error.
	made := map[string]int{}
	for _, card := range found[spec.SRIOV.Device] {
		if card.NumVFs == spec.SRIOV.NumVFs {
			boot.MadeVFs[card.Address], made[card.Address] = true, card.NumVFs
		}
	}
	if len(made) > 0 {
		boot.Holdings[spec.Rule] = records.Holding{NumVFs: made}
	}
}

func (h Host) foreseeHolding(spec protocol.Spec, boot *records.Boot) (records.Holding, error) {
	o, actions, err := h.checkHardware(spec, boot)
	if err != nil {
		return records.Holding{}, err
	}
	o.Persistent = &records.Persistent{}
	p := &change.Plan{}
	for _, a := range actions {
		if err := a.HoldUnobserved(p); err != nil {
			return records.Holding{}, err
		}
	}
	return p.Holding, conflictWithIncumbents(spec, p.Conflicts)
}
