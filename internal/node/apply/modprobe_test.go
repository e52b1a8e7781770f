package apply

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// These tests hold the loader to what a host's own modprobe would do.

func (m *machine) hostModules() string { return filepath.Join(m.Root, "usr/lib/modules", release) }

// withDebiansNVIDIA gives the host two versions of a driver whose files are renamed, and the GPU that they take.
func withDebiansNVIDIA(t *testing.T) *machine {
	m := newMachine(t, gpu("0000:00:02.0", "e20b"))
	var depends, aliases string
	for _, version := range []string{"nvidia-current", "nvidia-tesla"} {
		m.ko(m.hostModules(), "updates/"+version+".ko.xz", "name=nvidia", "parmtype=hidden:int", "parmtype=level:int")
		m.ko(m.hostModules(), "updates/"+version+"-uvm.ko", "name=nvidia_uvm", "depends=nvidia")
		depends += "updates/" + version + ".ko.xz:\nupdates/" + version + "-uvm.ko: updates/" + version + ".ko.xz\n"
		aliases += "alias pci:v00008086d* " + strings.ReplaceAll(version, "-", "_") + "\n"
	}
	m.write(m.hostModules(), "modules.dep", depends)
	m.write(m.hostModules(), "modules.alias", aliases)
	m.write(m.Root, "etc/modprobe.d/nvidia.conf", `install nvidia modprobe -i nvidia-tesla $CMDLINE_OPTS
install nvidia-uvm modprobe nvidia ; modprobe -i nvidia-tesla-uvm $CMDLINE_OPTS
options nvidia-current level=1
options nvidia-tesla level=2
`)
	return m
}

func TestARenamedModuleGoesByTheNameInsideIt(t *testing.T) {
	for name, tt := range map[string]struct {
		spec         protocol.Spec
		load, unload []string
	}{
		"the kernel's name": {wants("r", "nvidia"), []string{"load nvidia level=2"}, []string{"unload nvidia"}},
		"the file's name":   {wants("r", "nvidia-current"), []string{"load nvidia level=1"}, []string{"unload nvidia"}},
		"a device":          {gpuRule(nil), []string{"load nvidia level=2"}, []string{"unload nvidia"}},
		"a dependency":      {wants("r", "nvidia-uvm"), []string{"load nvidia level=2", "load nvidia_uvm"}, []string{"unload nvidia_uvm", "unload nvidia"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := withDebiansNVIDIA(t)
			m.converge(tt.spec).is(protocol.Done, tt.load...)
			m.wantNoDrift(tt.spec)
			m.converge(tt.spec).is(protocol.Done)
			m.undo(tt.spec.Rule, unload).is(protocol.Done, tt.unload...)
		})
	}
}

func TestAnImagesModuleWinsOverTheHostsRenamedOne(t *testing.T) {
	m := withDebiansNVIDIA(t)
	m.ko(filepath.Join(m.ImageRoot, "opt/lib/modules", release), "nvidia.ko", "parmtype=of_image:int")
	spec := gpuRule(nil)
	spec.Image, spec.DirName = "nvidia:1", "/opt"
	m.converge(spec).is(protocol.Done, "load nvidia")
	if _, shown := kmod.ReadLive(m.Sys, "nvidia").Parameters["of_image"]; !shown {
		t.Error("the host's build was loaded")
	}
}

func TestTheFileThatARuleNamesWinsOverTheHostsChoice(t *testing.T) {
	spec := wants("r", "nvidia-current")
	spec.Modules = append(spec.Modules, protocol.Module{Name: "nvidia-uvm"})
	withDebiansNVIDIA(t).converge(spec).is(protocol.Done, "load nvidia level=1", "load nvidia_uvm")
}

func TestARenamedModuleIsRemovedAndVerifiedByItsFilesName(t *testing.T) {
	m := withDebiansNVIDIA(t)
	m.insert("nvidia", nil)
	spec := verifying(wants("r", "nvidia", "hidden=2"))
	m.converge(spec).is(protocol.Failed).says("add nvidia_tesla.hidden=2")
	m.CommandLine = "nvidia_tesla.hidden=2"
	m.converge(spec).is(protocol.Done)
	m.displace(removes("nvidia-current")).is(protocol.Done, "unload nvidia")
}

func TestARenamedModuleInAnImage(t *testing.T) {
	m := newMachine(t)
	dir := filepath.Join(m.ImageRoot, "opt/lib/modules", release)
	m.ko(dir, "nvidia-current.ko", "name=nvidia")
	m.ko(dir, "nvidia-current-uvm.ko", "name=nvidia_uvm", "depends=nvidia")
	spec := wants("r", "nvidia_uvm")
	spec.Image, spec.DirName = "nvidia:1", "/opt"
	m.converge(spec).is(protocol.Done, "load nvidia", "load nvidia_uvm")
	m.wantNoDrift(spec)
}

func TestARenamedModulesParametersPersistUnderItsFilesName(t *testing.T) {
	m := withDebiansNVIDIA(t)
	spec := wants("rdma.a", "nvidia", "level=3")
	spec.Persist = true
	m.converge(spec).is(protocol.Done, "load nvidia level=3")
	m.wantFile("etc/modprobe.d/zz-hwrules-rdma.a.conf", header+"options nvidia_tesla level=3\n")
}

func TestADeviceGetsNoModuleThatTheHostDisables(t *testing.T) {
	for _, line := range []string{"install xe /bin/false", "install xe /usr/bin/true", "install x* false", "install gasket /bin/false"} {
		m := newMachine(t, gpu("0000:00:02.0", "9a49"))
		m.write(m.hostModules(), "modules.dep", "kernel/i915.ko:\nkernel/gasket.ko.xz:\nkernel/xe.ko: kernel/gasket.ko.xz\n")
		m.write(m.Root, "etc/modprobe.d/no.conf", line+"\n")
		m.converge(gpuRule(nil)).is(protocol.Done, "load i915")
		// A rule that names the module has the last word.
		m.converge(wants("r", "xe")).is(protocol.Done, "load gasket", "load xe")
	}

	m := withDebiansNVIDIA(t)
	m.write(m.Root, "etc/modprobe.d/00.conf", "install nvidia /bin/false\n")
	m.converge(gpuRule(nil)).is(protocol.Failed).says("blacklisted")
}

func TestModulesAreFoundWhereEachSystemKeepsThem(t *testing.T) {
	// Links must be followed within the host's root.
	for system, tt := range map[string]struct {
		dir   string
		links map[string]string
	}{
		"Flatcar and Talos": {"usr/lib/modules", nil},
		"Bottlerocket":      {"sys-root/usr/lib/modules", map[string]string{"lib": "./sys-root/usr/lib"}},
		"NixOS": {"nix/store/b-modules/lib/modules", map[string]string{
			"run/booted-system": "/nix/store/a-system", "nix/store/a-system/kernel-modules": "/nix/store/b-modules",
		}},
	} {
		t.Run(system, func(t *testing.T) {
			m := newMachine(t)
			m.Root = t.TempDir()
			m.ko(m.Root, "elsewhere/xe.ko.xz")
			m.write(filepath.Join(m.Root, tt.dir, release), "modules.dep", "kernel/xe.ko.xz:\n")
			m.link(filepath.Join(tt.dir, release, "kernel"), "/elsewhere")
			for name, target := range tt.links {
				m.link(name, target)
			}
			m.converge(wants("r", "xe")).is(protocol.Done, "load xe")
		})
	}
}

func (m *machine) link(name, target string) {
	m.must(os.MkdirAll(filepath.Dir(filepath.Join(m.Root, name)), 0o755))
	m.must(os.Symlink(target, filepath.Join(m.Root, name)))
}

func TestOnlyTheFirstSoftdepLineCounts(t *testing.T) {
	for name, tt := range map[string]struct {
		file, lines string
		calls       []string
	}{
		"before modules.softdep": {"a.conf", "softdep vfio pre: xe\nsoftdep vfio pre: i915\n", []string{"load xe", "load vfio"}},
		"after it":               {"z.conf", "softdep vfio pre: xe\n", []string{"load vfio", "load vfio_iommu_type1"}},
		"by a pattern":           {"a.conf", "softdep vf?o post: xe\n", []string{"load vfio", "load xe"}},
		"a disabled module":      {"a.conf", "install vfio_iommu_type1 /bin/false\n", []string{"load vfio"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.write(m.Root, "etc/modprobe.d/"+tt.file, tt.lines)
			m.converge(wants("r", "vfio")).is(protocol.Done, tt.calls...)
		})
	}
}

func TestAHiddenParameterNeedsEvidenceAfterAReboot(t *testing.T) {
	m := newMachine(t)
	spec := persisted("r", "hidden=1")
	bootWithApexInUse := func() {
		m.boot()
		m.udevLoadsApex("1")
		m.write(m.Sys, "module/apex/refcnt", "1\n")
	}
	bootWithApexInUse()
	m.displace(spec).is(protocol.NeedsReboot)

	// The rule's file is in place, but an initramfs may have loaded the module.
	bootWithApexInUse()
	m.converge(spec).is(protocol.NeedsSlot).says("in use")
	m.displace(spec).is(protocol.NeedsReboot).says("nothing shows that hidden", "command line")

	m.CommandLine = "apex.hidden=1"
	m.converge(spec).is(protocol.Done)

	m.CommandLine = ""
	m.boot()
	m.udevLoadsApex("1")
	m.converge(spec).is(protocol.Done, "unload apex", "load apex hidden=1")
}

func TestAnUpgradeReloadsNoModuleThatAnEarlierReleaseAccepted(t *testing.T) {
	m := newMachine(t)
	m.udevLoadsApex("1")
	spec := persisted("r", "hidden=1")
	// The command line gets the holding recorded here. An earlier release did that on the strength of the rule's file.
	m.CommandLine = "apex.hidden=1"
	m.displace(spec).is(protocol.Done)
	m.CommandLine = ""
	m.converge(spec).is(protocol.Done)
}

func TestNVIDIAsParametersAreReadFromProc(t *testing.T) {
	m := newMachine(t)
	m.insert("nvidia", nil)
	m.write(m.Proc, "driver/nvidia/params", "EnableGpuFirmwareLogs: 2\nEnableGpuFirmware: 0\nRmProfilingAdminOnly: 1\nRegistryDwords: \"a=1; b=2\"\n")
	m.converge(wants("r", "nvidia", "NVreg_EnableGpuFirmware=0", "NVreg_RestrictProfilingToAdminUsers=1", "NVreg_RegistryDwords=a=1; b=2")).is(protocol.Done)

	m.ko(m.hostModules(), "updates/nvidia.ko", "parmtype=NVreg_EnableGpuFirmware:int")
	m.write(m.hostModules(), "modules.dep", "updates/nvidia.ko:\n")
	m.converge(wants("r", "nvidia", "NVreg_EnableGpuFirmware=1")).is(protocol.NeedsSlot).says(`NVreg_EnableGpuFirmware is "0", not "1"`)
}
