package guest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// FeaturesDir is NFD's features.d. It is a small disk of its own, which a test can fill or remount read-only.
const FeaturesDir = "/etc/kubernetes/node-feature-discovery/features.d"

var emptyDirs = []string{
	"boot", "dev", "proc", "root", "run", "sys", "tmp", "var/lib", "var/log",
	"etc/gadgets", "etc/modules-load.d", "lib/firmware", FeaturesDir,
}

// makeDisk builds the root file system. A disk, unlike a tmpfs, outlasts a reboot.
func (g *Guest) makeDisk() error {
	root := g.Path(g.Name, "root")
	defer func() { _ = os.RemoveAll(root) }()
	for _, dir := range emptyDirs {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
			return err
		}
	}
	for _, step := range []func(root string) error{addPrograms, addApplets, g.addModules, g.addIdentity} {
		if err := step(root); err != nil {
			return fmt.Errorf("building the guest's disk: %w", err)
		}
	}
	return errors.Join(
		makeExt4(root, g.Path(g.Name, "disk.img"), "8G"),
		makeExt4(filepath.Join(root, FeaturesDir), g.Path(g.Name, "features.img"), "4M"),
	)
}

func makeExt4(content, file, size string) error {
	mke2fs, err := exec.LookPath("mke2fs")
	if err != nil {
		mke2fs = "/sbin/mke2fs" // outside an ordinary user's PATH
	}
	_, err = lab.Output(exec.Command(mke2fs, "-q", "-t", "ext4", "-E", "assume_storage_prezeroed=1", "-d", content, file, size))
	return err
}

func addPrograms(root string) error {
	agent, err := lab.Build("./test/internal/lab/guest/agent")
	if err != nil {
		return err
	}
	return errors.Join(
		cp("-a", debian("root")+"/.", lab.Root("test/internal/lab/guest/rootfs")+"/.", root),
		cp(agent, lab.Tool("kubelet"), filepath.Join(root, "usr/local/bin")),
		os.Symlink("../run", filepath.Join(root, "var/run")),
	)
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
	out, err := lab.Output(exec.Command(debian("root/bin/busybox"), "--list-full"))
	return slices.DeleteFunc(strings.Fields(out), func(applet string) bool { return filepath.Base(applet) == "busybox" }), err
}

func (g *Guest) addModules(root string) error {
	files, err := g.ModuleFiles(slices.Concat(bootModules, hostModules)...)
	if err != nil {
		return err
	}
	args := []string{"--parents", "--target-directory", root, "boot/config-" + g.Kernel}
	for _, index := range []string{"modules.order", "modules.builtin", "modules.builtin.modinfo"} {
		args = append(args, filepath.Join("lib/modules", g.Kernel, index))
	}
	for _, file := range files {
		args = append(args, strings.TrimPrefix(file, debian("kernel")+"/"))
	}
	cmd := exec.Command("cp", args...)
	cmd.Dir = debian("kernel")
	if _, err := lab.Output(cmd); err != nil {
		return err
	}
	return g.Depmod(root)
}

func (g *Guest) addIdentity(root string) error {
	kubeconfig, err := clientcmd.LoadFromFile(g.System.Kubeconfig)
	if err != nil {
		return err
	}
	for _, cluster := range kubeconfig.Clusters {
		cluster.Server, cluster.TLSServerName = fmt.Sprintf("https://%s:%d", hostIP, g.Port), "localhost"
	}
	return errors.Join(
		clientcmd.WriteToFile(*kubeconfig, filepath.Join(root, "etc/kubernetes/kubeconfig")),
		os.WriteFile(filepath.Join(root, "etc/hostname"), []byte(g.Name+"\n"), 0o644),
		os.WriteFile(filepath.Join(root, "etc/machine-id"), fmt.Appendf(nil, "%032x\n", g.agentPort), 0o644),
	)
}

// makeInitramfs packs the modules that Debian's kernel needs to mount the disk.
func (g *Guest) makeInitramfs() error {
	modules, err := g.ModuleFiles(bootModules...)
	if err != nil {
		return err
	}
	sources := map[string]string{"init": lab.Root("test/internal/lab/guest/initramfs-init"), "busybox": debian("root/bin/busybox")}
	for i, module := range modules {
		sources[fmt.Sprintf("%02d-%s", i, filepath.Base(module))] = module
	}
	dir := g.Path(g.Name, "initramfs")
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
	cmd := exec.Command(debian("root/bin/busybox"), "cpio", "-o", "-H", "newc", "-F", dir+".cpio")
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(names.String())
	_, err = lab.Output(cmd)
	return err
}

func cp(args ...string) error {
	_, err := lab.Output(exec.Command("cp", args...))
	return err
}
