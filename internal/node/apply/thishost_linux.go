package apply

import (
	"errors"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/reboot"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// ThisHost returns the machine as a generated pod mounts it.
func ThisHost() (Host, error) {
	var errs []error
	proc := func(name string) string {
		data, err := os.ReadFile("/proc/" + name)
		errs = append(errs, err)
		return strings.TrimSpace(string(data))
	}
	h := Host{
		Root: protocol.RootDir, Sys: protocol.SysDir, ImageRoot: "/", Proc: "/proc",
		Node:        os.Getenv(protocol.NodeEnv),
		Release:     proc("sys/kernel/osrelease"),
		CommandLine: proc("cmdline"),
		Records:     records.Store{RunDir: protocol.RunDir, StateDir: protocol.StateDir, BootID: proc("sys/kernel/random/boot_id")},
		Kernel:      runningKernel{kmod.Syscalls{Sys: protocol.SysDir, Keys: protocol.RootDir + "/proc/keys"}},
		Interval:    2 * time.Second,
	}
	var capabilities [2]unix.CapUserData
	errs = append(errs, unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0]))
	h.LacksSysModule = capabilities[0].Effective&(1<<unix.CAP_SYS_MODULE) == 0
	return h, errors.Join(errs...)
}

type runningKernel struct{ kmod.Syscalls }

func (runningKernel) Write(name, value string) error {
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

func (runningKernel) Run(command []string) error { return reboot.OnHost(command) }
