package apply

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/bundle/bundletest"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
)

func built(key string) protocol.Spec {
	spec := wants("coral", "apex", "level=1")
	spec.HostState, spec.Kernel, spec.Build = key, release, &protocol.Build{Key: key}
	spec.Recipe = &protocol.Recipe{}
	return spec
}

func (m *machine) builderOutput() string { return filepath.Join(m.ImageRoot, protocol.BuildOutputDir) }

// compile stands for the builder's container.
func (m *machine) compile() {
	m.ko(m.builderOutput(), "modules/src/apex.ko", "vermagic="+release+" SMP", "depends=gasket", "parmtype=level:int", "alias=pci:v00008086d*")
}

func (m *machine) build(spec protocol.Spec) {
	m.t.Helper()
	m.do(Host.BeforeBuild, spec).is(protocol.Done)
	m.compile()
	m.do(Host.KeepBuild, spec).is(protocol.Done)
	m.must(os.RemoveAll(m.builderOutput()))
}

func TestABuildIsKeptForRebootsAndReverts(t *testing.T) {
	m := newMachine(t)
	first, second := built("one"), built("two")
	m.converge(first).is(protocol.NeedsBuild)
	m.build(first)
	m.converge(first).is(protocol.Done, "load gasket", "load apex level=1")
	m.wantNoDrift(first)

	m.displace(second).is(protocol.NeedsBuild)
	m.wantNoDrift(first)
	m.build(second)
	m.converge(second).is(protocol.NeedsSlot).says("not from build/two")
	m.displace(second).is(protocol.Done, "unload apex", "load apex level=1")

	m.do(Host.BeforeBuild, first).is(protocol.Done).says("already kept")
	m.boot()
	m.converge(first).is(protocol.Done, "load gasket", "load apex level=1")
}

func TestABuildServesADeviceAndItsFirmware(t *testing.T) {
	m := newMachine(t, gpu("0000:00:02.0", "46a6"))
	spec := gpuRule(nil)
	spec.Kernel, spec.Build = release, &protocol.Build{Key: "one", HasFirmware: true}
	spec.Recipe = &protocol.Recipe{}
	m.write(m.builderOutput(), "firmware/apex/fw.bin", "code")
	m.build(spec)
	m.converge(spec).is(protocol.Done, "path /var/lib/hwrules/firmware", "load gasket", "load apex")
	m.wantFile("var/lib/hwrules/firmware/apex/fw.bin", "code")
}

func TestABuildThatIsCutShortOrWrongIsNotKept(t *testing.T) {
	m := newMachine(t)
	spec := built("one")
	m.must(os.MkdirAll(m.builderOutput(), 0o755))
	m.do(Host.KeepBuild, spec).is(protocol.Failed).says("made no module")
	m.ko(m.builderOutput(), "modules/other.ko", "vermagic="+release)
	m.do(Host.KeepBuild, spec).is(protocol.Failed).says("none of the rule's modules, but: other")
	m.ko(m.builderOutput(), "modules/other.ko", "vermagic=5.15.0")
	m.do(Host.KeepBuild, spec).is(protocol.Failed).says("built for kernel 5.15.0")

	// What a container leaves that is killed while it writes.
	m.ko(m.builds().Dir, ".unfinished/lib/modules/"+release+"/extra/stale.ko")
	m.converge(spec).is(protocol.NeedsBuild)
	m.must(os.RemoveAll(m.builderOutput()))
	m.build(spec)
	if stale, _ := filepath.Glob(m.builds().Dir + "/*/lib/modules/*/extra/stale.ko"); len(stale) > 0 {
		t.Errorf("%s was kept", stale)
	}
}

func TestABuildIsSignedWithAKeyThatItsScriptsCannotGetAt(t *testing.T) {
	m := newMachine(t)
	spec := built("one")
	spec.Build.SigningSecret = "mok"
	m.do(Host.BeforeBuild, spec).is(protocol.Failed).says("needs a Secret mok with tls.key and tls.crt")

	keyFile, certificateFile := bundletest.NewKey(t, filepath.Join(m.ImageRoot, protocol.SigningKeyDir))
	m.compile()
	m.must(os.Symlink(filepath.Dir(keyFile), filepath.Join(m.builderOutput(), "firmware")))
	m.do(Host.KeepBuild, spec).is(protocol.Failed)
	m.must(os.Remove(filepath.Join(m.builderOutput(), "firmware")))

	m.write(m.builderOutput(), "firmware/fw.bin", "code")
	m.must(os.Symlink(keyFile, filepath.Join(m.builderOutput(), "firmware/stolen")))
	m.must(os.Symlink(keyFile, filepath.Join(m.builderOutput(), "modules/stolen.ko")))
	m.do(Host.KeepBuild, spec).is(protocol.Failed).says("stolen.ko", "escapes")
	m.must(os.Remove(filepath.Join(m.builderOutput(), "modules/stolen.ko")))
	m.build(spec)
	kept := filepath.Join(m.builds().Dir, "one")
	if _, err := os.Lstat(kept + "/firmware/stolen"); err == nil {
		t.Error("a link to the key was kept as firmware")
	}
	module, err := os.ReadFile(kept + "/lib/modules/" + release + "/extra/apex.ko")
	m.must(err)
	m.must(bundletest.Verify(t, module, certificateFile))
}

func TestOldBuildsArePrunedButNotTheLoadedOne(t *testing.T) {
	m := newMachine(t)
	m.build(built("loaded"))
	m.converge(built("loaded")).is(protocol.Done, "load gasket", "load apex level=1")
	for _, key := range []string{"1", "2", "3", "4", "5"} {
		m.build(built(key))
	}
	entries, err := os.ReadDir(m.builds().Dir)
	m.must(err)
	if len(entries) != 5 {
		t.Errorf("%d builds are kept, want the last four and the loaded one", len(entries))
	}
	m.converge(built("loaded")).is(protocol.Done)
}

func TestADamagedBuildIsMadeAgain(t *testing.T) {
	const module = "/lib/modules/" + release + "/extra/apex.ko"
	for name, damage := range map[string]func(dir string) error{
		"its module is gone":  func(dir string) error { return os.Remove(dir + module) },
		"its module is cut":   func(dir string) error { return os.Truncate(dir+module, 10) },
		"all its lib is gone": func(dir string) error { return os.RemoveAll(dir + "/lib") },
	} {
		// Version 1 of a kept build may have no sums.
		for _, hasSums := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " ", hasSums), func(t *testing.T) {
				m := newMachine(t)
				spec, dir := built("one"), m.builds().Dir+"/one"
				m.build(spec)
				if !hasSums {
					m.must(os.Remove(dir + "/SHA256SUMS"))
				}
				m.converge(spec).is(protocol.Done, "load gasket", "load apex level=1")
				m.must(damage(dir))
				m.boot()
				m.converge(spec).is(protocol.NeedsBuild)
				m.build(spec)
				m.converge(spec).is(protocol.Done, "load gasket", "load apex level=1")
			})
		}
	}
}

func TestABuildWhoseFirmwareHasChangedIsMadeAgain(t *testing.T) {
	m := newMachine(t)
	m.write(m.builderOutput(), "firmware/fw.bin", "code")
	m.build(built("one"))
	m.write(m.builds().Dir, "one/firmware/fw.bin", "coda")
	m.converge(built("one")).is(protocol.NeedsBuild)
}

func TestAbandonedBuildsMakeRoomBeforeANewOneIsWritten(t *testing.T) {
	m := newMachine(t)
	abandoned := built("old")
	abandoned.Rule = "gone"
	m.build(abandoned)
	m.must(os.Chtimes(m.builds().Dir+"/old", time.Time{}, time.Now().AddDate(-1, 0, 0)))
	// With this key the last step of writing fails, as any may on a full disk.
	m.compile()
	m.do(Host.KeepBuild, built("no/such/directory")).is(protocol.Failed).says("cannot be kept")
	if left, err := os.ReadDir(m.builds().Dir); len(left) > 0 || err != nil {
		t.Errorf("left are %v (%v)", left, err)
	}
}

func TestABuildMustHaveEachModuleThatTheHostLacks(t *testing.T) {
	m := newMachine(t)
	naming := func(names ...string) protocol.Spec {
		spec := built("one")
		for _, name := range names {
			spec.Modules = append(spec.Modules, protocol.Module{Name: name})
		}
		return spec
	}
	m.compile()
	m.do(Host.KeepBuild, naming("apex_extra")).is(protocol.Failed).says("neither the build nor the host has module apex_extra", "made only: apex")
	m.converge(built("one")).is(protocol.NeedsBuild)
	m.build(naming("snd-usb", "ext4"))

	// An edit of the modules keeps the build's key.
	later := naming("apex_extra")
	m.do(Host.BeforeBuild, later).is(protocol.Failed).says("apex_extra")
	later.StartsAfter = []string{"other"}
	m.do(Host.BeforeBuild, later).is(protocol.Done).says("already kept")
}

func TestADriverThatLacksItsFirmwareAndTakesNoDeviceHasFailed(t *testing.T) {
	idle, taken := gpu("0000:00:02.0", "46a6"), gpu("0000:00:03.0", "46a6")
	idle.Driver, taken.Driver = "", "apex"
	for name, tt := range map[string]struct {
		devices []sysfs.Device
		prepare func(*machine)
		fails   bool
	}{
		"it is missing":         {devices: []sysfs.Device{idle}, fails: true},
		"there is no device":    {},
		"a device does without": {devices: []sysfs.Device{idle, taken}},
		"the host has it": {devices: []sysfs.Device{idle}, prepare: func(m *machine) {
			m.write(m.Root, "usr/lib/firmware/apex/fw.bin.zst", "code")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m, spec := newMachine(t, tt.devices...), built("one")
			if tt.prepare != nil {
				tt.prepare(m)
			}
			m.ko(m.builderOutput(), "modules/apex.ko", "vermagic="+release, "parmtype=level:int", "alias=pci:v00008086d*", "firmware=apex/fw.bin")
			m.do(Host.KeepBuild, spec).is(protocol.Done)
			if tt.fails {
				m.converge(spec).is(protocol.Failed, "load apex level=1").says("has not taken device 0000:00:02.0", "firmwareDownloads: apex/fw.bin")
			} else {
				m.converge(spec).is(protocol.Done, "load apex level=1")
			}
		})
	}
}

func TestOnlyWholeBuildsAreAnnounced(t *testing.T) {
	m := newMachine(t)
	const key = "0123456789"
	reports := filepath.Join(m.ImageRoot, protocol.ReportsDir)
	announced := func(want ...string) {
		t.Helper()
		if got := reportdir.Builds(reports); !slices.Equal(got, want) {
			t.Errorf("announced %q, want %q", got, want)
		}
	}
	// Without the directory, this is as a release that announced nothing has left it.
	m.build(built(key))
	m.must(os.MkdirAll(reports, 0o755))
	m.do(Host.BeforeBuild, built(key)).says("already kept")
	announced(key)
	m.must(os.RemoveAll(filepath.Join(m.builds().Dir, key, "lib")))
	m.do(Host.BeforeBuild, built(key)).is(protocol.Done)
	announced()
	m.build(built(key))
	announced(key)
}
