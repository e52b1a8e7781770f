package modules

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// moduleDrift says how a module in the kernel differs from the holding on it, or returns "".
func moduleDrift(module records.Module, live kmod.Live, boot *records.Boot) string {
	// A dependency needs no check: the kernel keeps it loaded as long as the module that uses it.
	if module.Dependency {
		return ""
	}
	if !live.Loaded && !live.Builtin && !module.Builtin {
		return "module " + module.Name + " is not loaded"
	}
	if live.Initializing {
		return "module " + module.Name + " has not finished initialising"
	}
	loaded, recorded := boot.Loaded[module.Name]
	replaced := recorded && loaded.Inode != live.Inode
	if module.Image != "" && (replaced || loaded.Image != module.Image) {
		return "module " + module.Name + " is not the one from " + module.Image
	}
	for _, key := range slices.Sorted(maps.Keys(module.Parameters)) {
		value, shown := live.Parameters[key]
		if shown && !kmod.Shows(value, module.Parameters[key]) {
			return fmt.Sprintf("module %s has %s=%q, not %q", module.Name, key, value, module.Parameters[key])
		}
		if !shown && replaced {
			return fmt.Sprintf("module %s was loaded anew, and does not show %s", module.Name, key)
		}
	}
	return ""
}
