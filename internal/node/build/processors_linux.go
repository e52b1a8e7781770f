package build

import (
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// runOnShare confines a program and its children to buildProcessors, so that even make -j$(nproc) leaves the others alone.
func runOnShare(cmd *exec.Cmd) error {
	result := make(chan error)
	go func() {
		// A child takes after the thread that starts it. That thread is never unlocked, and so runs nothing else.
		runtime.LockOSThread()
		var allowed unix.CPUSet
		if unix.SchedGetaffinity(0, &allowed) == nil {
			for cpu := 0; allowed.Count() > buildProcessors(); cpu++ {
				allowed.Clear(cpu)
			}
			_ = unix.SchedSetaffinity(0, &allowed) // The number of jobs still holds.
		}
		result <- cmd.Run()
	}()
	return <-result
}
