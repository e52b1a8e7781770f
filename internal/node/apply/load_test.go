package apply

import (
	"context"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

func TestLoadsCompressedModulesOnceWithDependencies(t *testing.T) {
	m := newMachine(t)
	spec := wants("coral", "apex", "flag=0")
	m.converge(spec).is(protocol.Done, "load gasket", "load apex flag=0")
	m.converge(spec).is(protocol.Done)
	m.converge(wants("sound", "snd-usb")).is(protocol.Done, "load snd_usb")
}

func TestHostOptionsApplyAndTheRuleWins(t *testing.T) {
	m := newMachine(t)
	m.write(m.Root, "usr/lib/modprobe.d/a.conf", "options apex text=masked\n")
	m.write(m.Root, "etc/modprobe.d/a.conf", "# options apex text=comment\noptions apex level=1 \\\n text=\"a b\"\n")
	m.write(m.Root, "etc/modprobe.d/b.conf.bak", "options apex text=backup\n")
	m.CommandLine = "quiet gasket.dma=32 apex.level=2 -- gasket.dma=init"
	m.converge(wants("coral", "apex", "level=3")).is(protocol.Done, "load gasket dma=32", `load apex text="a b" level=3`)
}

func TestBuiltInCountsAsLoaded(t *testing.T) {
	m := newMachine(t)
	m.converge(wants("fs", "ext4")).is(protocol.Done)
	m.wantNoDrift(wants("fs", "ext4"))
	m.write(m.Sys, "module/ext4/parameters/level", "1\n")
	m.displace(wants("fs", "ext4", "level=2")).is(protocol.Failed).says("built into the kernel", "command line")
	m.displace(protocol.Spec{Rule: "no", State: protocol.State{Remove: []string{"firmware_class"}}}).is(protocol.Failed).says("cannot be removed")
}

func TestRefusalsComeBeforeAnyChange(t *testing.T) {
	for message, spec := range map[string]protocol.Spec{
		"the host has no module absent":          wants("r", "absent"),
		"has no parameter lvl":                   wants("r", "apex", "lvl=1"),
		"It has: flag, hidden, level, text":      wants("r", "apex", "other=1"),
		"cannot take a double quote":             wants("r", "apex", `text=a" level="9`),
		"or a control character":                 wants("r", "apex", "text=a\ninstall apex /bin/sh"),
		`"level 1" is not a parameter's name`:    wants("r", "apex", "level 1=2"),
		`"../../devices" is not a module's name`: wants("r", "../../devices"),
	} {
		newMachine(t).displace(spec).is(protocol.Failed).says(message)
	}
}

func TestKernelRefusalsSayWhatToDo(t *testing.T) {
	for errno, message := range map[syscall.Errno]string{
		syscall.EKEYREJECTED: "signature was refused",
		syscall.ENOEXEC:      "built for kernel 5.15.0; build it for " + release,
		syscall.EPERM:        "lockdown",
	} {
		m := newMachine(t)
		m.onCall = func(string) error { return errno }
		m.converge(wants("r", "snd_usb")).is(protocol.Failed, "load snd_usb").says(message)
	}
	m := newMachine(t)
	m.onCall = func(string) error { return syscall.EINVAL }
	m.converge(wants("r", "gasket", "dma=x")).is(protocol.Failed, "load gasket dma=x").says("check its parameters (dma=x)")
}

func TestWrongKernelLoadsNothing(t *testing.T) {
	spec := wants("coral", "apex")
	spec.Kernel = "6.2.0"
	newMachine(t).displace(spec).is(protocol.WrongKernel).says("6.2.0", release)
}

func TestStopNeverCutsAChangeInHalf(t *testing.T) {
	m := newMachine(t)
	ctx, stop := context.WithCancel(t.Context())
	converge := func(h Host, _ context.Context, spec protocol.Spec) error { return h.Converge(ctx, spec) }
	m.onCall = func(string) error { stop(); return nil }
	m.do(converge, wants("coral", "apex")).is(protocol.Done, "load gasket", "load apex")
	m.do(converge, wants("sound", "snd_usb")).is(protocol.Failed).says("stopped before")
}

func gpu(address, product string) sysfs.Device {
	d := sysfstest.PCI(address, "8086", product, "03")
	d.Modalias = map[string]string{"46a6": "pci:v00008086d000046A6sv0", "4626": "pci:v00008086d00004626sv0", "9a49": "pci:v00008086d00009A49sv0", "e20b": "pci:v00008086d0000E20Bsv0"}[product]
	return d
}

func gpuRule(parameters map[string]string) protocol.Spec {
	return protocol.Spec{
		Rule:    "gpu",
		State:   protocol.State{HostState: "gpu", Modules: []protocol.Module{{Device: "gpu", Parameters: parameters}}},
		Devices: map[string]device.Spec{"gpu": {Match: []device.Match{{PCI: &device.PCI{Vendor: device.Values{"8086"}}}}}},
	}
}

func TestDevicePicksItsModules(t *testing.T) {
	newMachine(t, gpu("0000:00:02.0", "e20b")).converge(gpuRule(nil)).is(protocol.Done, "load xe")
	newMachine(t, gpu("0000:00:02.0", "4626")).converge(gpuRule(nil)).is(protocol.Done, "load i915")
	newMachine(t).converge(gpuRule(nil)).is(protocol.Done)
	newMachine(t, gpu("0000:00:02.0", "46a6")).converge(gpuRule(nil)).is(protocol.Failed).says("no module of kernel", "0000:00:02.0")

	m := newMachine(t, gpu("0000:00:02.0", "9a49"))
	m.converge(gpuRule(map[string]string{"enable_guc": "2"})).is(protocol.Done, "load i915 enable_guc=2", "load xe")

	m.boot(gpu("0000:00:02.0", "9a49"))
	m.write(m.Root, "etc/modprobe.d/no.conf", "blacklist xe\n")
	m.converge(gpuRule(nil)).is(protocol.Done, "load i915")
}

func (m *machine) inImage(spec protocol.Spec, image string) protocol.Spec {
	dir := filepath.Join(m.ImageRoot, "opt/lib/modules", release)
	m.ko(dir, "extra/apex.ko", "depends=gasket")
	m.write(dir, "modules.dep", "extra/apex.ko: host/kernel/gasket.ko.xz\nhost/kernel/gasket.ko.xz:\n")
	spec.Image, spec.DirName, spec.HostState = image, "/opt", spec.HostState+image
	return spec
}

func TestDriverImage(t *testing.T) {
	m := newMachine(t)
	v1, v2 := m.inImage(wants("coral", "apex"), "apex:1"), m.inImage(wants("coral", "apex"), "apex:2")
	m.converge(v1).is(protocol.Done, "load gasket", "load apex")
	m.converge(v1).is(protocol.Done)
	m.converge(v2).is(protocol.NeedsSlot).says("not from apex:2")
	m.displace(v2).is(protocol.Done, "unload apex", "load apex")

	m.converge(m.inImage(wants("r", "xe"), "apex:2")).is(protocol.Failed).says("image apex:2 has no module xe")
	v2.DirName = "/elsewhere"
	m.converge(v2).is(protocol.Failed).says("no modules in /elsewhere/lib/modules/" + release)
}

func TestDriverImageWithoutDepmodReplacesTheInTreeModule(t *testing.T) {
	m := newMachine(t)
	m.ko(filepath.Join(m.ImageRoot, "opt/lib/modules", release), "xe.ko", "depends=gasket")
	m.insert("xe", nil)
	spec := wants("gpu", "xe")
	spec.Image, spec.DirName, spec.Remove = "xe:1", "/opt", []string{"xe"}
	m.converge(spec).is(protocol.NeedsSlot)
	m.displace(spec).is(protocol.Done, "unload xe", "load gasket", "load xe")
	m.wantNoDrift(spec)
}
