package reset

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// hasOwnReset goes by the attribute reset, which the kernel gives a PCI function only if it can reset that alone.
func hasOwnReset(d sysfs.Device) bool {
	if d.Bus == sysfs.USB {
		return slices.ContainsFunc(d.Nodes, isOwn)
	}
	_, err := os.Stat(filepath.Join(d.Path, "reset"))
	return err == nil
}

func isOwn(node sysfs.Node) bool { return node.Own }

// resetDevice holds the lock of the host's records, so that no rule's pod takes the unbound device for drift.
func (r Resetter) resetDevice(ctx context.Context, d sysfs.Device) error {
	unlock, err := r.Host.Records.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if d.Bus == sysfs.USB {
		return describe("resetting it", r.ResetUSB(filepath.Join(r.Host.Root, d.Nodes[slices.IndexFunc(d.Nodes, isOwn)].Path)))
	}
	reset := func() error {
		return describe("resetting it", r.Host.Kernel.Write(filepath.Join(d.Path, "reset"), "1"))
	}
	// vfio keeps nothing in the device. Any other driver must set it up afresh.
	if d.Driver == "" || d.Driver == "vfio-pci" || d.IsOnVFIO() {
		return reset()
	}
	driver := filepath.Join(r.Host.Sys, "bus/pci/drivers", d.Driver)
	if err := r.Host.Kernel.Write(filepath.Join(driver, "unbind"), d.Address); err != nil {
		return describe("unbinding "+d.Driver, err)
	}
	return errors.Join(reset(), describe("binding "+d.Driver+" again", r.Host.Kernel.Write(filepath.Join(driver, "bind"), d.Address)))
}

func describe(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s has failed: %w; power the node off and on, or replace the device", action, err)
}
