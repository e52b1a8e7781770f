package modules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// A module that is busy from boot, as a GPU's is under the console, can be replaced only if the host does not load its own.
// So before a reboot that is blocked in modprobe.d. The rule's pod then loads the first copy of that boot.

// blockedFor returns the modules that the host must not load: those blocked so far that the rule still brings, and those that it has found busy.
func blockedFor(sys string, o *change.Observation, holding records.Holding, busy bool) []string {
	var blocked []string
	for _, module := range holding.Modules {
		name := fileName(o, module.Name)
		inTheWay := busy && slices.Contains(o.ModulesInTheWay, module.Name) && bootsWithout(sys, module.Name)
		if module.Image != "" && (inTheWay || slices.Contains(o.Persistent.Blocked[o.Spec.Rule], name)) {
			blocked = append(blocked, name)
		}
	}
	return blocked
}

// dispensableClasses are PCI's for displays, multimedia, processors and accelerators.
var dispensableClasses = []string{"0x03", "0x04", "0x0b", "0x12"}

// bootsWithout reports whether a module is sure to drive neither a disk nor a network. A host that lacked
// either would never start the pod which loads the replacement.
func bootsWithout(sys, module string) bool {
	devices, _ := filepath.Glob(filepath.Join(sys, "module", module, "drivers", "pci:*", "*:*"))
	return len(devices) > 0 && !slices.ContainsFunc(devices, func(device string) bool {
		class, _ := os.ReadFile(filepath.Join(device, "class"))
		return !slices.ContainsFunc(dispensableClasses, func(prefix string) bool { return strings.HasPrefix(string(class), prefix) })
	})
}

// Unblock lets the host load its own modules again, and leaves the rule's persisted parameters.
func Unblock(h change.Host, o *change.Observation) error {
	if len(o.Persistent.Blocked[o.Spec.Rule]) == 0 {
		return nil
	}
	if err := kmod.Unblock(h.Root, o.Spec.Rule); err != nil {
		return err
	}
	delete(o.Persistent.Blocked, o.Spec.Rule)
	return h.Records.SavePersistent(o.Persistent)
}
