package apply

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// errNoVFs is how a driver refuses if it reports no error, as bnxt_en does.
var errNoVFs = errors.New("its driver has made none")

// setNumVFs has a card's driver make or remove virtual functions, and checks that it has.
func (h Host) setNumVFs(address string, count int) error {
	err := h.Kernel.Write(filepath.Join(h.Sys, "bus/pci/devices", address, "sriov_numvfs"), strconv.Itoa(count))
	if err != nil {
		return h.refusalOfVFs(address, count, err)
	}
	now, err := h.pciNow()
	if err != nil {
		return err
	}
	switch i := slices.IndexFunc(now, func(d sysfs.Device) bool { return d.Address == address }); {
	case i < 0 || now[i].NumVFs == count:
		return nil
	case now[i].NumVFs == 0:
		return h.refusalOfVFs(address, count, errNoVFs)
	default:
		return h.refusalOfVFs(address, count, fmt.Errorf("its driver has left it with %d", now[i].NumVFs))
	}
}

func (h Host) refusalOfVFs(address string, count int, cause error) error {
	driver, _ := h.pci().DriverOf(address)
	return fmt.Errorf("cannot give %s %d virtual functions: %w; %s", address, count, cause, adviceOnVFs(cause, driver, h.disabledPort(address)))
}

// moduleOfDriver returns "" for a PCI driver that is built in.
func (h Host) moduleOfDriver(driver string) string {
	target, _ := os.Readlink(filepath.Join(h.Sys, "bus/pci/drivers", driver, "module"))
	_, module := filepath.Split(target)
	return module
}

func adviceOnVFs(err error, driver, disabledPort string) string {
	switch {
	case errors.Is(err, syscall.ENOMEM):
		return "the machine's firmware has left no address space or bus numbers for them: turn SR-IOV on there, or boot with pci=realloc"
	case errors.Is(err, syscall.ENOENT):
		return "it has no driver, or one without SR-IOV"
	case disabledPort != "" && needsEnabledPort(driver):
		return adviceOnPort(driver, disabledPort)
	// A vendor's own driver may have the same need.
	case disabledPort != "":
		return fmt.Sprintf("the node's kernel log says why. Its port %s is down, and some drivers need it up", disabledPort)
	}
	return "the node's kernel log says why"
}
