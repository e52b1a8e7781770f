package apply

import (
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/firmware"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// facts is all that a decision rests on.
type facts struct {
	spec    protocol.Spec
	boot    *records.Boot
	lasting *records.Lasting
	// ousted are the rules that have lost something in these records, and whose persisted files are still to go.
	ousted []string
	// installerDue leaves catalog, want and firmware empty, since the installer may be what provides them.
	installerDue bool

	catalog *catalog
	want    []wanted
	remove  []string
	live    map[string]kmod.Live

	hardware
	// selected are the functions for vfio-pci, and drivers holds the driver of each claimed one that is present.
	selected []sysfs.Device
	drivers  map[string]string

	firmware   []firmware.File
	searchPath string
}

// earlier is the rule's claim before this run.
func (f *facts) earlier() records.Claim { return f.boot.Claims[f.spec.Rule] }

func (f *facts) wanted(name string) (wanted, bool) {
	if i := slices.IndexFunc(f.want, func(w wanted) bool { return w.Name == name }); i >= 0 {
		return f.want[i], true
	}
	return wanted{}, false
}

// owned returns how hwrules loaded a module, if what is loaded now is that.
func (f *facts) owned(name string) (records.Loaded, bool) {
	loaded, ok := f.boot.Loaded[name]
	if live := f.live[name]; !ok || !live.Loaded || live.Inode != loaded.Inode {
		return records.Loaded{}, false
	}
	return loaded, true
}

// others returns the keys of a map by rule, sorted and without the rule itself.
func others[V any](byRule map[string]V, rule string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(byRule)), func(other string) bool { return other == rule })
}
