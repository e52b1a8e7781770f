package build_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const edition = "hwdemo/parameters/edition"

// TestADriversLife is one story, because each compilation takes minutes, and each step needs what the last has left.
func TestADriversLife(t *testing.T) {
	for _, step := range []struct {
		name string
		do   func(node)
	}{
		{"a patched tarball is built and loads with its parameter", buildFromATarball},
		{"a wrong checksum and a compile error disturb nothing", failWithoutADrain},
		{"the manual's patch mends a source that configures itself, has two modules, and needs separate firmware", buildAPairWithFirmware},
		{"Debian's v4l2loopback is built from its package, and a restricted pod reads a frame", buildACamera},
		{"a new recipe is signed, and a revert needs no build", signAndRevert},
		{"after a reboot it loads with no build", rebootWithoutTheServer},
		{"another kernel gets its own builds, with the server gone", bootAnotherKernel},
		{"a kernel that enforces signatures refuses an unknown key", enforceSignatures},
	} {
		g := installed(t).Guest
		if !t.Run(step.name, func(t *testing.T) { step.do(node{g, t}) }) {
			t.FailNow()
		}
	}
}

func buildFromATarball(n node) {
	n.put("demo", n.demo(`"patched"`), true)
	n.awaitReady("demo", edition, "patched")
	if level := n.exec("cat", "/sys/module/hwdemo/parameters/level"); level != "7" {
		n.t.Errorf("level is %s", level)
	}
}

func failWithoutADrain(n node) {
	load := func() string { return n.exec("stat", "-c", "%i", "/sys/module/hwdemo") }
	before, wasTainted := load(), n.watchForTaint()

	tampered := n.demo(`"patched"`)
	tampered.Build.Source.SHA256 = strings.Repeat("0", 64)
	n.put("demo", tampered, true)
	n.await(n.RuleIs("demo", state.BuildFailed, "the checksum is wrong", n.source("hwdemo-*").SHA256))

	n.put("demo", n.demo("no_such_name"), true)
	n.await(n.RuleIs("demo", state.BuildFailed, "compiling failed", "hwdemo.c:7:", "'no_such_name' undeclared"))

	n.put("demo", n.demo(`"patched"`), true)
	n.await(n.RuleIs("demo", state.Verified))
	if after, tainted := load(), wasTainted(); after != before || tainted {
		n.t.Errorf("the module's load went from %s to %s, and the node was tainted: %t", before, after, tainted)
	}
}

func buildAPairWithFirmware(n node) {
	n.exec("tar", "-czf", served+"/hwpair-1.0.tar.gz", "-C", "/src", "hwpair-1.0")
	lab.Check(n.t, n.WriteFile(n.t.Context(), served+"/chip-4.2.bin", "downloaded"))
	chip := n.source("chip-*")
	driver := rule.Driver{Modules: []rule.Module{{Name: "hwpair_core"}, {Name: "hwpair"}}, Build: &rule.Build{
		Image: guest.BuilderImage, Source: n.source("hwpair-*"),
		FirmwareDownloads: []rule.FirmwareDownload{{Name: "hwpair/chip.bin", URL: chip.URL, SHA256: chip.SHA256}},
	}}
	n.put("pair", driver, true)
	n.await(n.RuleIs("pair", state.BuildFailed, "'no_llseek' undeclared"))

	driver.Build.Patches = patchesOfTheManual(n.t)
	n.put("pair", driver, true)
	n.await(n.RuleIs("pair", state.Building))
	n.awaitReady("pair", "hwpair/parameters/firmware", "downloaded")
	n.remove("pair", driver)
}

func patchesOfTheManual(t testing.TB) []string {
	page, err := os.ReadFile(lab.Root("docs/build.md"))
	lab.Check(t, err)
	var recipe rule.Build
	lab.Check(t, yaml.Unmarshal(regexp.MustCompile("(?m)^patches:[^`]+").Find(page), &recipe))
	return recipe.Patches
}

func rebootWithoutTheServer(n node) {
	kept := n.keptBuilds()
	boot, err := n.BootID(n.t.Context())
	lab.Check(n.t, err)
	n.exec("systemctl", "reboot", "--no-block")
	lab.Check(n.t, n.WaitForBoot(n.t.Context(), boot))
	n.awaitReady("demo", edition, "patched")
	if _, err := n.Exec(n.t.Context(), "wget", "-q", "-O", "/dev/null", n.source("hwdemo-*").URL); err == nil {
		n.t.Error("the server is still there")
	}
	if now := n.keptBuilds(); now != kept {
		n.t.Errorf("the kept builds went from\n%s\nto\n%s", kept, now)
	}
}

func bootAnotherKernel(n node) {
	wasTainted := n.watchForTaint()
	lab.Check(n.t, n.BootKernel(n.t.Context(), guest.NextKernel))
	n.await(n.RuleIs("demo", state.BuildFailed, "install linux-headers-"+n.Kernel+" on the node"))

	// The build is tried again by itself.
	lab.Check(n.t, n.InstallHeaders(n.t.Context(), guest.NextKernel))
	n.await(n.RuleIs("demo", state.Verified))
	n.awaitReady("demo", edition, "patched")
	n.await(n.RuleIs("camera", state.Verified))
	n.readAFrame()
	if wasTainted() {
		n.t.Error("the node was drained")
	}
	n.remove("camera", n.camera())
}
