package guest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// FeaturesDir is NFD's features.d. It is a small disk of its own, which a test can fill or remount read-only.
const FeaturesDir = "/etc/kubernetes/node-feature-discovery/features.d"

var emptyDirs = []string{
	"boot", "dev", "proc", "root", "run", "sys", "tmp", "var/lib", "var/log",
	"etc/gadgets", "etc/modules-load.d", "lib/firmware", FeaturesDir,
}

// makeDisks builds the initramfs, features.d and the root file system, to which more steps may add.
// A disk, unlike a tmpfs, outlasts a reboot.
func (m *Machine) makeDisks(more ...func(root string) error) error {
	root := m.file("root")
	defer func() { _ = os.RemoveAll(root) }()
	for _, step := range append([]func(string) error{m.addFiles, m.addExtraPrograms, m.addLabPrograms, addApplets, m.addModules, m.addIdentity}, more...) {
		if err := step(root); err != nil {
			return fmt.Errorf("building the guest's disk: %w", err)
		}
	}
	return errors.Join(
		makeExt4(root, m.file("disk.img"), "8G"),
		makeExt4(filepath.Join(root, FeaturesDir), m.file("features.img"), "4M"),
		m.makeInitramfs(),
	)
}

func makeExt4(content, file, size string) error {
	_, err := lab.Output(qemu7.command("sbin/mke2fs", "-q", "-t", "ext4", "-E", "assume_storage_prezeroed=1", "-d", content, file, size))
	return err
}

func (m *Machine) addFiles(root string) error {
	sources := []string{m.OS.path("root")}
	for _, layer := range m.OS.layers {
		sources = append(sources, lab.Root("test/internal/lab/guest/rootfs", layer))
	}
	for _, source := range sources {
		if err := cp("-a", "--remove-destination", source+"/.", root); err != nil {
			return err
		}
	}
	for _, dir := range emptyDirs {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
			return err
		}
	}
	varRun := filepath.Join(root, "var/run")
	return errors.Join(os.RemoveAll(varRun), os.Symlink("../run", varRun))
}

// addExtraPrograms brings only the libraries that the guest lacks, since the programs may be of another release.
func (m *Machine) addExtraPrograms(root string) error {
	from := lab.Root(".tools", m.OS.extra.tools, "root")
	names, err := withLibraries(from, m.OS.extra.files)
	if err != nil {
		return err
	}
	for _, name := range names {
		to := filepath.Join(root, name)
		if _, err := os.Lstat(to); err == nil && filepath.Dir(name) == libraryDir {
			continue
		}
		if err := cp("--remove-destination", filepath.Join(from, name), to); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) addLabPrograms(root string) error {
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(root, "usr/local/bin")+"/",
		"./test/internal/lab/guest/agent", "./test/internal/lab/guest/firmware", "./test/internal/lab/guest/vhci")
	cmd.Dir, cmd.Env = lab.Root(), append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+m.OS.arch.name)
	_, err := lab.Output(cmd)
	return err
}

// addApplets links busybox to every command that Debian's packages did not bring.
func addApplets(root string) error {
	applets, err := busyboxApplets()
	if err != nil {
		return err
	}
	for _, applet := range applets {
		if err := os.Symlink("/bin/busybox", filepath.Join(root, applet)); err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	return nil
}

// busyboxApplets returns paths such as bin/sh and sbin/reboot.
func busyboxApplets() ([]string, error) {
	out, err := lab.Output(exec.Command(busybox, "--list-full"))
	return slices.DeleteFunc(strings.Fields(out), func(applet string) bool { return filepath.Base(applet) == "busybox" }), err
}

func (m *Machine) addModules(root string) error {
	files, err := m.ModuleFiles(slices.Concat(bootModules, hostModules, m.OS.arch.early, m.OS.arch.modules)...)
	if err != nil {
		return err
	}
	args := []string{"--parents", "--target-directory", root, "boot/config-" + m.Kernel}
	for _, index := range []string{"modules.order", "modules.builtin", "modules.builtin.modinfo"} {
		args = append(args, filepath.Join("lib/modules", m.Kernel, index))
	}
	for _, file := range files {
		args = append(args, strings.TrimPrefix(file, m.OS.path("kernel")+"/"))
	}
	cmd := exec.Command("cp", args...)
	cmd.Dir = m.OS.path("kernel")
	if _, err := lab.Output(cmd); err != nil {
		return err
	}
	return m.Depmod(root)
}

func (m *Machine) addIdentity(root string) error {
	return errors.Join(
		os.WriteFile(filepath.Join(root, "etc/hostname"), []byte(m.Name+"\n"), 0o644),
		os.WriteFile(filepath.Join(root, "etc/machine-id"), fmt.Appendf(nil, "%032x\n", m.agentPort), 0o644),
	)
}

// makeInitramfs packs the modules that Debian's kernel needs to mount the disk.
func (m *Machine) makeInitramfs() error {
	modules, err := m.ModuleFiles(slices.Concat(bootModules, m.OS.arch.early)...)
	if err != nil {
		return err
	}
	sources := map[string]string{"init": lab.Root("test/internal/lab/guest/initramfs-init"), "busybox": m.OS.path("root/bin/busybox")}
	for i, module := range modules {
		sources[fmt.Sprintf("%02d-%s", i, filepath.Base(module))] = module
	}
	dir := m.file("initramfs")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var names strings.Builder
	for name, source := range sources {
		if err := cp(source, filepath.Join(dir, name)); err != nil {
			return err
		}
		names.WriteString(name + "\n")
	}
	cmd := exec.Command(busybox, "cpio", "-o", "-H", "newc", "-F", dir+".cpio")
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(names.String())
	_, err = lab.Output(cmd)
	return err
}

func cp(args ...string) error {
	_, err := lab.Output(exec.Command("cp", args...))
	return err
}
