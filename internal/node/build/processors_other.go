//go:build !linux

package build

import "os/exec"

func runOnShare(cmd *exec.Cmd) error { return cmd.Run() }
