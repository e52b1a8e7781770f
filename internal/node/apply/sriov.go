package apply

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"syscall"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/apply/vfio"
)

// sriovAction makes virtual functions (VFs) on the physical functions that a Device matches.
type sriovAction struct {
	host Host
	*change.Observation
	// functions is the whole PCI bus, and selected the physical functions that the rule wants VFs on.
	functions, selected []sysfs.Device
}

var _ deviceAction = (*sriovAction)(nil)

func (a *sriovAction) DeviceNames() []string {
	if a.Spec.SRIOV == nil {
		return nil
	}
	return []string{a.Spec.SRIOV.Device}
}

func (a *sriovAction) Observe() error { return a.CheckHardware() }

func (a *sriovAction) CheckHardware() error {
	if err := a.readCards(); err != nil {
		return err
	}
	return a.checkPorts()
}

// readCards reads the bus as it is now, and fails if a card does not suit the rule.
func (a *sriovAction) readCards() error {
	if a.Spec.SRIOV == nil && len(a.Boot.MadeVFs) == 0 {
		return nil
	}
	var err error
	if a.functions, err = a.host.pciNow(); err != nil {
		return err
	}
	a.selected = a.matchedAmong(a.functions)
	for _, d := range a.selected {
		if err := a.checkCard(d); err != nil {
			return err
		}
	}
	if a.BeforeDrain {
		return a.checkIncumbents()
	}
	return nil
}

// matchedAmong leaves out VFs, which a Device that goes by the vendor matches too.
func (a *sriovAction) matchedAmong(functions []sysfs.Device) []sysfs.Device {
	if a.Spec.SRIOV == nil {
		return nil
	}
	return slices.DeleteFunc(among(functions, a.Matched[a.Spec.SRIOV.Device]), func(d sysfs.Device) bool { return d.Bus != sysfs.PCI || d.PhysFn != "" })
}

const raiseTheLimit = "The limit is set in the card's firmware, or by a parameter of its driver; set such a parameter in another rule, which this one requires"

func (a *sriovAction) checkCard(d sysfs.Device) error {
	switch want := a.Spec.SRIOV.NumVFs; {
	case d.TotalVFs == 0:
		return fmt.Errorf("%s cannot make virtual functions; to leave it out, add sriov: true to the Device. %s", d.Address, raiseTheLimit)
	case d.TotalVFs < want:
		return fmt.Errorf("%s can make %d virtual functions, and the rule asks for %d. %s", d.Address, d.TotalVFs, want, raiseTheLimit)
	case d.NumVFs > 0 && !a.Boot.MadeVFs[d.Address]:
		return fmt.Errorf("%s has %d virtual functions that hwrules did not make; stop the tool that makes them, and write 0 to its sriov_numvfs", d.Address, d.NumVFs)
	case a.Spec.VFIO != nil && hasAddress(a.Matched[a.Spec.VFIO.Device], d.Address):
		return fmt.Errorf("%s is to make virtual functions, but the Device of vfio matches it too; add virtualFunction: true to that", d.Address)
	// vfio cannot find this by itself while the card has no VFs.
	case a.Spec.VFIO != nil && d.IOMMUGroup == "":
		return vfio.NoIOMMU(d.Address)
	}
	return nil
}

func (a *sriovAction) Hold(p *change.Plan) error {
	p.Holding.NumVFs, a.CardsLosingVFs = map[string]int{}, nil
	for _, d := range a.selected {
		p.Holding.NumVFs[d.Address] = a.Spec.SRIOV.NumVFs
		p.Conflicts = append(p.Conflicts, a.conflictsOver(d.Address)...)
		a.planFirstSplit(p, d)
	}
	for _, d := range a.functions {
		// The kernel goes from one number of VFs to another only by way of none.
		want := p.Holding.NumVFs[d.Address]
		wrongNumber := want > 0 && d.NumVFs != want
		if d.NumVFs > 0 && a.Boot.MadeVFs[d.Address] && (wrongNumber || a.losesItsDriver(p, d)) {
			a.planRemoval(p, d)
		}
	}
	return nil
}

func (a *sriovAction) HoldUnobserved(p *change.Plan) error { return a.Hold(p) }

// losesItsDriver reports whether the plan unloads a card's module: one that is in the way, or one that the rule gives up.
func (a *sriovAction) losesItsDriver(p *change.Plan, card sysfs.Device) bool {
	module := a.host.moduleOfDriver(card.Driver)
	_, had := a.EarlierHolding().Module(module)
	_, keeps := p.Holding.Module(module)
	return slices.Contains(a.ModulesInTheWay, module) || (had && !keeps && !p.KeepEarlier)
}

func (a *sriovAction) PlanRelease(p *change.Plan) {
	for _, d := range a.functions {
		had := a.EarlierHolding().NumVFs[d.Address]
		switch {
		case had == 0 || p.Holding.NumVFs[d.Address] > 0 || d.NumVFs == 0 || !a.Boot.MadeVFs[d.Address] || slices.Contains(a.CardsLosingVFs, d.Address):
		case p.KeepEarlier:
			p.Holding.NumVFs[d.Address] = had
		default:
			a.planRemoval(p, d)
		}
	}
}

func (a *sriovAction) planRemoval(p *change.Plan, physical sysfs.Device) {
	a.CardsLosingVFs = append(a.CardsLosingVFs, physical.Address)
	p.Displaces("the %d virtual functions of %s must be removed", physical.NumVFs, physical.Address)
	// A pod or a VM may be using them.
	p.ExceedsGrant = true
	p.Conflicts = append(p.Conflicts, a.conflictsOverVFsOf(physical.Address)...)
}

// PlanApply has nothing to decide, since loading a driver can change what a card has.
func (a *sriovAction) PlanApply(*change.Plan) error { return nil }

func (a *sriovAction) Release(p *change.Plan) error {
	// An installer may come between this run, which has the slot, and the one that makes the VFs.
	if a.HasSlot {
		if err := a.recordSplit(); err != nil {
			return err
		}
	}
	// Any VFs that come later on a card which the rule gives up are another tool's.
	for address := range a.EarlierHolding().NumVFs {
		if p.Holding.NumVFs[address] == 0 && !slices.Contains(a.CardsLosingVFs, address) {
			delete(a.Boot.MadeVFs, address)
		}
	}
	for _, address := range a.CardsLosingVFs {
		slog.Info("removing virtual functions", "address", address)
		if err := a.host.setNumVFs(address, 0); err != nil {
			return err
		}
		for _, d := range a.functions {
			if d.PhysFn == address {
				delete(a.Boot.Bound, d.Address)
			}
		}
		delete(a.Boot.MadeVFs, address)
		if err := a.host.Records.SaveBoot(a.Boot); err != nil {
			return err
		}
	}
	return nil
}

func (a *sriovAction) Apply(*change.Plan) error {
	if err := a.readCards(); err != nil {
		return err
	}
	a.awaitPorts()
	for _, d := range a.selected {
		if d.NumVFs > 0 {
			continue
		}
		if d.Driver == "" {
			return fmt.Errorf("%s has no driver, and only that can make its virtual functions; add it to the rule's modules", d.Address)
		}
		if err := a.makeVFs(d.Address); err != nil {
			return err
		}
	}
	return a.recordSplit()
}

// makeVFs writes the record first, so that the VFs of a run that is killed do not pass for another tool's.
func (a *sriovAction) makeVFs(card string) error {
	slog.Info("making virtual functions", "address", card, "count", a.Spec.SRIOV.NumVFs)
	a.Boot.MadeVFs[card] = true
	a.Boot.UpdateHolding(a.Spec.Rule, func(c *records.Holding) { c.CardsWithNewVFs = append(c.CardsWithNewVFs, card) })
	if err := a.host.Records.SaveBoot(a.Boot); err != nil {
		return err
	}
	err := a.host.setNumVFs(card, a.Spec.SRIOV.NumVFs)
	if _, refused := errors.AsType[syscall.Errno](err); refused || errors.Is(err, errNoVFs) {
		delete(a.Boot.MadeVFs, card)
		return errors.Join(err, a.host.Records.SaveBoot(a.Boot))
	}
	return err
}

func (a *sriovAction) Drift(holding records.Holding) string {
	for _, d := range a.scanned() {
		if want := holding.NumVFs[d.Address]; want > 0 && d.NumVFs != want {
			return fmt.Sprintf("%s has %d virtual functions in place of %d", d.Address, d.NumVFs, want)
		}
	}
	return ""
}

func (a *sriovAction) AddedDevice(holding records.Holding) string {
	for _, d := range a.scanned() {
		if holding.NumVFs[d.Address] == 0 {
			return d.Address
		}
	}
	return ""
}

// scanned returns the rule's physical functions as the command's one scan found them.
func (a *sriovAction) scanned() []sysfs.Device {
	if a.Spec.SRIOV == nil {
		return nil
	}
	return a.matchedAmong(a.Matched[a.Spec.SRIOV.Device])
}

// Undo has nothing to clean up after Release.
func (a *sriovAction) Undo() error { return nil }
