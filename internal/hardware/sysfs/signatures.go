package sysfs

import (
	"os"
	"path/filepath"
	"strings"
)

// NeedsSignedModules reports whether the kernel refuses a module that no key of its own has signed, as under Secure Boot.
// It is false when that cannot be read.
func NeedsSignedModules(root string) bool {
	enforced, _ := os.ReadFile(filepath.Join(root, "module/module/parameters/sig_enforce"))
	// Lockdown demands a signature without setting that parameter. The file has the chosen mode in brackets.
	modes, _ := os.ReadFile(filepath.Join(root, "kernel/security/lockdown"))
	return strings.TrimSpace(string(enforced)) == "Y" || strings.Contains(string(modes), "[integrity]") || strings.Contains(string(modes), "[confidentiality]")
}
