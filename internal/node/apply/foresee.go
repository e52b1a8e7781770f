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
		if claim, err := h.foreseeClaim(spec, boot); err != nil {
			refusals = append(refusals, Refusal{spec.Rule, err})
		} else {
			boot.Claims[spec.Rule], accepted = claim, append(accepted, spec.Rule)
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
		boot.Claims[spec.Rule] = records.Claim{NumVFs: made}
	}
}

func (h Host) foreseeClaim(spec protocol.Spec, boot *records.Boot) (records.Claim, error) {
	o, actions, err := h.checkHardware(spec, boot)
	if err != nil {
		return records.Claim{}, err
	}
	o.Persistent = &records.Persistent{}
	p := &change.Plan{}
	for _, a := range actions {
		if err := a.ClaimUnobserved(p); err != nil {
			return records.Claim{}, err
		}
	}
	return p.Claim, conflictWithIncumbents(spec, p.Conflicts)
}
