package reboot

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// hostPath covers the usual distributions, and NixOS.
const hostPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/run/current-system/sw/bin"

// OnHost runs a command in the root and namespaces of process 1.
func OnHost(command []string) error {
	if err := os.Setenv("PATH", hostPath); err != nil {
		return err
	}
	result := make(chan error)
	go func() {
		// Never unlocked, so that the thread ends with the goroutine and nothing else runs in the host's root.
		runtime.LockOSThread()
		result <- enterAndRun(command)
	}()
	return <-result
}

func enterAndRun(command []string) error {
	// A thread that shares its root with others may not change its mount namespace.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return fmt.Errorf("leaving the container's root: %w", err)
	}
	for _, kind := range []string{"ipc", "uts", "net", "mnt"} {
		if err := enter("/proc/1/ns/" + kind); err != nil {
			return fmt.Errorf("entering the host's %s namespace: %w; the pod must be privileged, with hostPID", kind, err)
		}
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = []string{"PATH=" + hostPath}
	output, err := cmd.CombinedOutput()
	// The shutdown may kill the command before it returns, which counts as success.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && !exit.Exited() {
		if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signal() == unix.SIGTERM {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("running %q on the host: %w; configure a reboot command that the host has, or a sentinel file. %s",
			command, err, strings.TrimSpace(string(output)))
	}
	return nil
}

func enter(namespace string) error {
	file, err := os.Open(namespace)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return unix.Setns(int(file.Fd()), 0)
}
