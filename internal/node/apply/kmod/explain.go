package kmod

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// ExplainLoad says what to do about the kernel's refusal of a module.
func ExplainLoad(err error, f *File, arguments, kernel string) error {
	is := func(errnos ...unix.Errno) bool {
		return slices.ContainsFunc(errnos, func(errno unix.Errno) bool { return errors.Is(err, errno) })
	}
	advice := "see the node's kernel log"
	switch {
	case is(signatureErrors...):
		advice = "its signature was refused; sign it, and enrol the key's certificate on the node, as with mokutil --import under Secure Boot"
	case is(unix.EPERM, unix.EACCES):
		advice = "the node forbids it; under lockdown or Secure Boot sign the module, else check module_blacklist, kernel.modules_disabled and SELinux"
	case is(unix.ENOEXEC, unix.ENOENT, unix.EINVAL) && f.Kernel != "" && f.Kernel != kernel:
		advice = fmt.Sprintf("it was built for kernel %s; build it for %s, or correct kernelMappings", f.Kernel, kernel)
	case is(unix.ENOEXEC):
		advice = "it does not fit this kernel; build it against the node's own kernel headers"
	case is(unix.ENOENT):
		advice = "it needs a symbol that no loaded module has, which the node's kernel log names; list that module first"
	case is(unix.EINVAL, unix.ERANGE, unix.ENOSPC) && arguments != "":
		advice = fmt.Sprintf("check its parameters (%s); the node's kernel log names a bad one", arguments)
	case is(unix.ENODEV, unix.ENXIO):
		advice = "it found no hardware that it can drive; narrow the rule's when"
	}
	return fmt.Errorf("cannot load module %s: %w: %s", f.Name, err, advice)
}
