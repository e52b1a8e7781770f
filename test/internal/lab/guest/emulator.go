package guest

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// emulator is a directory of .tools with a QEMU.
type emulator struct {
	tools string
	libc  string // the directory of its C library
}

var (
	// qemu7 also has the programs that build a guest's disk.
	qemu7  = emulator{"emulator", "lib/x86_64-linux-gnu"}
	qemu10 = emulator{"qemu10", libraryDir}
)

func (e emulator) path(elem ...string) string {
	return lab.Root(".tools", e.tools, "root", filepath.Join(elem...))
}

// busybox is static, so it also serves in images.
var busybox = qemu7.path("bin/busybox")

// command runs one of its programs with the loader and libraries that came with it, whatever this machine has.
func (e emulator) command(program string, args ...string) *exec.Cmd {
	libraries := e.path(e.libc) + ":" + e.path(libraryDir)
	cmd := exec.Command(e.path(e.libc, "ld-linux-x86-64.so.2"), append([]string{"--library-path", libraries, e.path(program)}, args...)...)
	cmd.Env = append(os.Environ(), "QEMU_MODULE_DIR="+e.path(libraryDir, "qemu"), "MKE2FS_CONFIG="+e.path("etc/mke2fs.conf"))
	return cmd
}

// kmod runs modprobe or depmod, whose own links lead to this machine's /bin.
func kmod(applet string, args ...string) (string, error) {
	cmd := qemu7.command("bin/kmod", args...)
	cmd.Args = append([]string{cmd.Path, "--argv0", applet}, cmd.Args[1:]...)
	return lab.Output(cmd)
}
