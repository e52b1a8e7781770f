package settings

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// target is one of a rule's settings on one device.
type target struct {
	protocol.Setting
	device sysfs.Device
}

func (t target) String() string { return t.Attribute + " of " + t.device.Address }

// targets returns the settings in the rule's order.
func (a *Action) targets() []target {
	var all []target
	for _, setting := range a.Spec.Settings {
		for _, d := range a.Matched[setting.Device] {
			all = append(all, target{setting, d})
		}
	}
	return all
}

// errAbsent may pass, since a driver adds its attributes only as it binds.
var errAbsent = errors.New("the device has no such attribute; check its name, and that the driver which makes it is loaded")

// attributesOf reads the files of a target. A device that has just been unplugged has none, and that is no error.
func (a *Action) attributesOf(t target) ([]attribute, error) {
	paths, err := find(a.host.Sys, t.device, t.Attribute)
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("cannot set %s: %w", t, errAbsent)
	}
	var found []attribute
	for _, path := range paths {
		now, readErr := read(a.host.Sys, path)
		if readErr != nil && !now.asleep {
			err = fmt.Errorf("cannot read %s, so it could be neither verified nor put back: %w", t, readErr)
		}
		found = append(found, now)
	}
	if err == nil {
		return found, nil
	}
	if _, gone := os.Stat(t.device.Path); gone != nil {
		return nil, nil
	}
	return nil, err
}

// wanted is a target with one of its files.
type wanted struct {
	target
	now attribute
}

// isSet is false for an attribute that cannot be read just now.
func (w wanted) isSet() bool { return !w.now.asleep && Same(w.now.value, w.Value) }

// missingForGood fails for a disruptive setting whose attribute is absent, and which no driver and no earlier disruptive setting is about to make.
// No node should be drained to find that out.
func (a *Action) missingForGood() error {
	if len(a.Spec.Modules) > 0 || a.Spec.Installer || (a.BeforeDrain && len(a.Spec.StartsAfter) > 0) {
		return nil
	}
	for _, setting := range a.Spec.Settings {
		changesSomething := false
		for _, d := range a.Matched[setting.Device] {
			t := target{setting, d}
			found, err := a.attributesOf(t)
			if errors.Is(err, errAbsent) && t.Disruptive {
				return err
			}
			changesSomething = changesSomething || slices.ContainsFunc(found, func(now attribute) bool { return !wanted{t, now}.isSet() })
		}
		if changesSomething && setting.Disruptive {
			return nil
		}
	}
	return nil
}

// readWanted leaves out the attributes that have yet to appear.
func (a *Action) readWanted() ([]wanted, error) {
	var all []wanted
	for _, t := range a.targets() {
		found, err := a.attributesOf(t)
		if err != nil && !errors.Is(err, errAbsent) {
			return nil, err
		}
		for _, now := range found {
			i := slices.IndexFunc(all, func(other wanted) bool { return other.now.path == now.path })
			if i >= 0 && !Same(all[i].Value, t.Value) {
				return nil, fmt.Errorf("the rule sets %s to both %q and %q; keep one of those settings", t, all[i].Value, t.Value)
			}
			all = append(all, wanted{t, now})
		}
	}
	return all, nil
}
