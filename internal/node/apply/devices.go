package apply

import (
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// scanDevices fills in the observation's devices and their matches. It reads nothing for a rule that names no Device.
func (h Host) scanDevices(o *observation, actions []action) error {
	var names []string
	for _, a := range deviceActions(actions) {
		names = append(names, a.deviceNames()...)
	}
	if len(names) == 0 {
		return nil
	}

	matchers := map[string]*match.Matcher{}
	scope := sysfs.Scope{Buses: sysfs.Buses}
	for _, name := range names {
		matcher, err := o.spec.Matcher(name)
		if err != nil {
			return err
		}
		matchers[name] = matcher
		scope.DevPaths = append(scope.DevPaths, match.Scope(matcher).DevPaths...)
	}
	scanner := sysfs.Scanner{Root: h.Sys}
	result := scanner.Scan(scope)
	if err := result.Err(); err != nil {
		return err
	}

	o.devices = result.Devices
	o.matched = map[string][]sysfs.Device{}
	for name, matcher := range matchers {
		o.matched[name] = matcher.Devices(o.devices, h.Node)
	}
	return nil
}

func deviceActions(actions []action) []deviceAction {
	var found []deviceAction
	for _, a := range actions {
		if withDevices, ok := a.(deviceAction); ok {
			found = append(found, withDevices)
		}
	}
	return found
}
