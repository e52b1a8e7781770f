package settings

import (
	"errors"
	"fmt"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// FindUnmet scans for the devices that lack one of a spec's settings. It says which, by the device's directory.
func FindUnmet(scanner *sysfs.Scanner, spec protocol.Spec, node string) (map[string]string, error) {
	a := New(change.Host{Sys: scanner.Root}, &change.Observation{Spec: spec})
	var err error
	if a.Matched, _, err = change.Match(scanner, spec, node, a.DeviceNames()); err != nil {
		return nil, err
	}
	unmet := map[string]string{}
	for _, t := range a.targets() {
		if difference := a.differenceOf(t); difference != "" && unmet[t.device.Path] == "" {
			unmet[t.device.Path] = difference
		}
	}
	return unmet, nil
}

// differenceOf returns "" for a setting that is in place. It passes over what cannot be read, as on a GPU that sleeps.
func (a *Action) differenceOf(t target) string {
	found, err := a.attributesOf(t)
	if errors.Is(err, errAbsent) {
		return t.String() + " is missing"
	}
	for _, now := range found {
		if !now.asleep && !Same(now.value, t.Value) {
			return fmt.Sprintf("%s is %q, not %q", t, now.value, t.Value)
		}
	}
	return ""
}
