package reset_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/expose/devdir"
	"github.com/hwrules/hwrules/internal/node/expose/tracker"
	"github.com/hwrules/hwrules/internal/node/health/reset"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
)

// kernel notes the writes to sysfs, and refuses one.
type kernel struct {
	change.Kernel
	writes  []string
	refuses string
}

func (k *kernel) Write(file, value string) error {
	if k.writes = append(k.writes, filepath.Base(file)+"="+value); filepath.Base(file) == k.refuses {
		return errors.New("no such device")
	}
	return nil
}

func TestReset(t *testing.T) {
	const address = "0000:01:00.0"
	for name, c := range map[string]struct {
		edit             func(*sysfs.Device)
		lacksReset       bool
		refuses, boot    string
		writes, failsFor string
	}{
		"a bound card":      {writes: "unbind=" + address + " reset=1 bind=" + address},
		"a card on vfio":    {edit: func(d *sysfs.Device) { d.Driver = "vfio-pci" }, writes: "reset=1"},
		"a reset that errs": {refuses: "reset", writes: "unbind=" + address + " reset=1 bind=" + address, failsFor: "resetting it has failed: no such device"},
		"a shared bus":      {lacksReset: true, failsFor: "would not reach another device"},
		"a split card":      {edit: func(d *sysfs.Device) { d.TotalVFs, d.NumVFs = 4, 2 }, failsFor: "would reach its virtual functions"},
		"a bridge":          {edit: func(d *sysfs.Device) { d.Class = "060400" }, failsFor: "would reach the devices behind it"},
		"another boot":      {boot: "-earlier", failsFor: "nothing was done"},
	} {
		t.Run(name, func(t *testing.T) {
			d := sysfstest.PCI(address, "10de", "2330", "0302")
			if d.Driver = "nvidia"; c.edit != nil {
				c.edit(&d)
			}
			tree, err := sysfstest.New(t.TempDir(), d)
			if err == nil && !c.lacksReset {
				err = tree.Write(map[string]string{"bus/pci/devices/" + address + "/reset": ""})
			}
			k, reports := &kernel{refuses: c.refuses}, t.TempDir()
			source := reportdir.NewSourceWriter(reports)
			checked := []reportdir.CheckedDevice{{Hardware: protocol.HardwareOf(d), Matches: []string{"gpu"}}}
			if err := errors.Join(err, source.PutHealth("boot", checked), source.Close()); err != nil {
				t.Fatal(err)
			}
			resetter := reset.Resetter{
				Host:    change.Host{Sys: tree.Root, Kernel: k, Records: records.Store{RunDir: t.TempDir()}},
				Devices: tracker.Options{ReportsDir: reports, BootID: "boot", Dev: devdir.Dir{Path: t.TempDir()}},
			}
			_, err = resetter.Reset(t.Context(), protocol.Task{BootID: "boot" + c.boot, HealthTask: protocol.HealthTask{Address: address}})
			if (err == nil) != (c.failsFor == "") || !strings.Contains(fmt.Sprint(err), c.failsFor) {
				t.Errorf("got %v, want %q", err, c.failsFor)
			}
			if diff := cmp.Diff(c.writes, strings.Join(k.writes, " ")); diff != "" {
				t.Error(diff)
			}
		})
	}
}
