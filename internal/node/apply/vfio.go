package apply

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/modules"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/apply/vfio"
)

// vfioAction binds the PCI functions that a Device matches to vfio-pci.
type vfioAction struct {
	host Host
	*change.Observation

	// selected are the functions that the rule wants on vfio-pci.
	selected []sysfs.Device
	// modules holds the module to bind to, by the address of each function that is not on vfio yet.
	modules map[string]string
	// drivers holds, by address, the driver of each function of the earlier holding that is still plugged in.
	drivers map[string]string

	toRelease []string
	toBind    []sysfs.Device
}

var _ deviceAction = (*vfioAction)(nil)

func (h Host) pci() vfio.Bus {
	// A host that is only checked has no Kernel.
	return vfio.Bus{Sys: h.Sys, Write: func(file, value string) error { return h.Kernel.Write(file, value) }}
}

func (a *vfioAction) DeviceNames() []string {
	if a.Spec.VFIO == nil {
		return nil
	}
	return []string{a.Spec.VFIO.Device}
}

func (a *vfioAction) Observe() error {
	a.drivers = map[string]string{}
	for _, address := range a.EarlierHolding().Addresses {
		if driver, present := a.host.pci().DriverOf(address); present {
			a.drivers[address] = driver
		}
	}
	var err error
	if a.selected, err = a.selectFunctions(); err != nil {
		return err
	}
	unbound := slices.DeleteFunc(slices.Clone(a.selected), isOnVFIO)
	if a.modules, err = a.host.vfioModulesFor(unbound, a.Spec.State); err != nil {
		return err
	}
	for _, d := range unbound {
		if module := a.modules[d.Address]; !a.host.pci().Has(a.host.pci().DriverIn(module)) {
			a.ExtraModules = append(a.ExtraModules, module)
		}
	}
	return nil
}

func isOnVFIO(d sysfs.Device) bool { return vfio.IsDriver(d.Driver) }

func (a *vfioAction) CheckHardware() error {
	var err error
	if a.selected, err = a.selectFunctions(); err != nil {
		return err
	}
	unbound := slices.DeleteFunc(slices.Clone(a.selected), isOnVFIO)
	if cannotLoad := a.Spec.VerifyOnly || a.Spec.Task.OnTalos; cannotLoad && len(unbound) > 0 && !a.host.pci().Has(vfio.Driver) {
		return modules.NotLoaded(change.Host(a.host), a.Spec, vfio.Module)
	}
	return nil
}

func (a *vfioAction) selectFunctions() ([]sysfs.Device, error) {
	if a.Spec.VFIO == nil {
		return nil, nil
	}
	now, err := a.host.pciNow()
	if err != nil {
		return nil, err
	}
	for i, d := range now {
		if vfsWillGo(a.Observation, d.Address) {
			now[i].NumVFs = 0
		}
	}
	return vfio.Select(now, among(now, a.Matched[a.Spec.VFIO.Device]), a.Spec.VFIO.AllowBootDisplay)
}

// staying leaves out the selected functions that are about to be removed.
func (a *vfioAction) staying() []sysfs.Device {
	return slices.DeleteFunc(slices.Clone(a.selected), func(d sysfs.Device) bool { return slices.Contains(a.CardsLosingVFs, d.PhysFn) })
}

func (a *vfioAction) Hold(p *change.Plan) error {
	for _, d := range a.staying() {
		p.Holding.Addresses = append(p.Holding.Addresses, d.Address)
	}
	p.Conflicts = append(p.Conflicts, a.conflicts(p.Holding)...)
	return nil
}

func (a *vfioAction) HoldUnobserved(p *change.Plan) error { return a.Hold(p) }

func (a *vfioAction) PlanRelease(p *change.Plan) {
	a.toRelease = nil
	for _, address := range a.EarlierHolding().Addresses {
		driver, present := a.drivers[address]
		if !present || slices.Contains(p.Holding.Addresses, address) {
			continue
		}
		_, boundByUs := a.Boot.Bound[address]
		switch {
		case p.KeepEarlier && vfio.IsDriver(driver):
			p.Holding.Addresses = append(p.Holding.Addresses, address)
		case !p.KeepEarlier && boundByUs:
			a.toRelease = append(a.toRelease, address)
			p.Displaces("%s must be released from %s", address, vfio.Driver)
			// A VM may be using the function.
			p.ExceedsGrant = true
		}
	}
}

func (a *vfioAction) PlanApply(p *change.Plan) error {
	granted := a.Persistent.Grants[a.Spec.Rule].Addresses
	for _, d := range a.staying() {
		if isOnVFIO(d) {
			continue
		}
		a.toBind = append(a.toBind, d)
		if d.Driver == "" || a.ownsVF(d) {
			continue
		}
		p.Displaces("%s must be taken from %s", d.Address, d.Driver)
		if !slices.Contains(granted, d.Address) {
			p.ExceedsGrant = true
		}
	}
	return nil
}

// ownsVF reports whether the rule has made a virtual function for vfio, so that no other driver's hold on it counts.
func (a *vfioAction) ownsVF(d sysfs.Device) bool {
	earlier := a.EarlierHolding()
	return slices.Contains(earlier.CardsWithNewVFs, d.PhysFn) || (earlier.NumVFs[d.PhysFn] > 0 && slices.Contains(earlier.Addresses, d.Address))
}

func (a *vfioAction) Release(*change.Plan) error {
	for _, address := range a.toRelease {
		if err := a.unbind(address); err != nil {
			return err
		}
	}
	return nil
}

// Apply binds all the functions. If one fails, it rolls all of them back.
func (a *vfioAction) Apply(*change.Plan) error {
	for i, d := range a.toBind {
		err := a.bind(d)
		if err == nil {
			continue
		}
		for _, touched := range slices.Backward(a.toBind[:i+1]) {
			if failure := a.unbind(touched.Address); failure != nil {
				err = fmt.Errorf("%w; and rolling back: %w", err, failure)
			}
		}
		return err
	}
	return nil
}

// bind records a function's driver, and then moves the function to vfio-pci.
func (a *vfioAction) bind(d sysfs.Device) error {
	target := a.host.pci().DriverIn(a.modules[d.Address])
	slog.Info("binding", "address", d.Address, "from", d.Driver, "to", target)
	// A run that was killed may have left the function without a driver. Then the record already has the right one.
	if _, recorded := a.Boot.Bound[d.Address]; !recorded || d.Driver != "" {
		a.Boot.Bound[d.Address] = d.Driver
	}
	if err := a.host.Records.SaveBoot(a.Boot); err != nil {
		return err
	}
	return a.host.pci().Bind(d.Address, target)
}

// unbind returns a function to the driver that it had.
func (a *vfioAction) unbind(address string) error {
	slog.Info("releasing from vfio-pci", "address", address)
	if err := a.host.pci().Release(address, a.Boot.Bound[address]); err != nil {
		return err
	}
	delete(a.Boot.Bound, address)
	return a.host.Records.SaveBoot(a.Boot)
}

func (a *vfioAction) Drift(holding records.Holding) string {
	for _, address := range holding.Addresses {
		if driver, present := a.host.pci().DriverOf(address); present && !vfio.IsDriver(driver) {
			return fmt.Sprintf("%s has %s in place of %s", address, cmp.Or(driver, "no driver"), vfio.Driver)
		}
	}
	return ""
}

func (a *vfioAction) AddedDevice(holding records.Holding) string {
	if a.Spec.VFIO == nil {
		return ""
	}
	for _, d := range vfio.Endpoints(a.Matched[a.Spec.VFIO.Device]) {
		if !slices.Contains(holding.Addresses, d.Address) {
			return d.Address
		}
	}
	return ""
}

// Undo forgets the functions that could not be released because they have been unplugged.
func (a *vfioAction) Undo() error {
	for _, address := range a.EarlierHolding().Addresses {
		delete(a.Boot.Bound, address)
	}
	return nil
}
