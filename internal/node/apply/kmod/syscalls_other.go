//go:build !linux

package kmod

import "golang.org/x/sys/unix"

// The command line links this package on other systems too, which have no numbers for these errors.
var signatureErrors []unix.Errno
