// Package change holds what the host actions of one command share: the host, what was observed there, and the plan.
package change

import (
	"time"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// Kernel has every operation on the running kernel that is more than reading a file, so that tests can replace them.
type Kernel interface {
	Load(file *kmod.File, arguments string) error
	Unload(module string) error
	// LacksKey reports whether the kernel is sure not to trust a key for modules.
	LacksKey(id []byte) bool
	// Write writes to an attribute in sysfs.
	Write(file, value string) error
	// Run runs a command in the host's root and namespaces.
	Run(command []string) error
}

// Host is a machine as one container sees it.
type Host struct {
	// Root is the host's root, and Sys its sysfs. ImageRoot is the container's own root, and Proc its procfs.
	Root, Sys, ImageRoot, Proc string
	Node                       string
	// Release and CommandLine are the running kernel's.
	Release, CommandLine string
	// LacksSysModule says that this process cannot load modules. On Talos not even a privileged container can.
	LacksSysModule bool
	Records        records.Store
	Kernel         Kernel
	// Interval is the time between two checks by Watch.
	Interval time.Duration
}
