package apply

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

// sets returns a rule with settings for the card, each written as attribute=value. One that ends in ! is disruptive.
func sets(rule string, pairs ...string) protocol.Spec {
	spec := protocol.Spec{Rule: rule, State: protocol.State{HostState: "settings"}}
	spec.Devices = map[string]device.Spec{"card": {Match: []device.Match{{PCI: &device.PCI{Vendor: device.Values{"10de"}}}}}}
	for _, pair := range pairs {
		plain, disruptive := strings.CutSuffix(pair, "!")
		attribute, value, _ := strings.Cut(plain, "=")
		spec.Settings = append(spec.Settings, protocol.Setting{Device: "card", Attribute: attribute, Value: value, Disruptive: disruptive})
		if disruptive {
			spec.HostState += pair
		}
	}
	return spec
}

var cardWithSettings = function(card, "0300", "nouveau", "1")

func (m *machine) cardDir() string { return filepath.Join(m.Sys, "bus/pci/devices", card) }

// giveDefaults makes the card's attributes anew. The old files are kept, so that their inodes are not used again.
func (m *machine) giveDefaults() {
	for name, value := range map[string]string{"power/control": "auto", "partition": "SPX", "profile": "low [high] max", "hwmon/hwmon3/cap": "300"} {
		if _, err := os.Stat(filepath.Join(m.cardDir(), name)); err == nil {
			m.must(os.Rename(filepath.Join(m.cardDir(), name), filepath.Join(m.t.TempDir(), "old")))
		}
		m.write(m.cardDir(), name, value+"\n")
	}
}

func withSettings(t *testing.T) *machine {
	m := newMachine(t, cardWithSettings)
	m.giveDefaults()
	return m
}

func (m *machine) restore(rule string) result { return m.do(Host.Restore, protocol.Spec{Rule: rule}) }

func TestSettingsAreWrittenInOrderAndPutBackInReverse(t *testing.T) {
	for name, leave := range map[string]func(*machine) result{
		"restore": func(m *machine) result { return m.restore("r") },
		"undo":    func(m *machine) result { return m.undo("r", protocol.Task{}) },
	} {
		t.Run(name, func(t *testing.T) {
			m, spec := withSettings(t), sets("r", "power/control=on", "partition=spx", "profile=max", "hwmon/*/cap=0xfa")
			m.converge(spec).is(protocol.Done, "control on", "profile max", "cap 0xfa")
			m.wantNoDrift(spec)
			m.converge(spec).is(protocol.Done)
			leave(m).is(protocol.Done, "cap 300", "profile high", "control auto")
			if left := m.record().Settings; len(left) > 0 {
				t.Errorf("the record still has %+v", left)
			}
		})
	}
}

func TestAnEditOfLiveSettingsKeepsTheFirstValueToPutBack(t *testing.T) {
	m := withSettings(t)
	m.converge(sets("r", "profile=low", "power/control=on")).is(protocol.Done, "profile low", "control on")
	m.converge(sets("r", "profile=max")).is(protocol.Done, "control auto", "profile max")

	// This pod may not write.
	bare := sets("r")
	m.converge(bare).is(protocol.Done)
	m.wantNoDrift(bare)
	m.restore("r").is(protocol.Done, "profile high")
}

func TestASettingIsRepaired(t *testing.T) {
	for name, disturb := range map[string]func(*machine){
		"another tool": func(m *machine) { m.write(m.cardDir(), "power/control", "auto\n") },
		"a replug":     (*machine).giveDefaults,
	} {
		t.Run(name, func(t *testing.T) {
			m, spec := withSettings(t), sets("r", "power/control=on")
			m.converge(spec).is(protocol.Done, "control on")
			disturb(m)
			m.wantDrift(spec, `power/control of `+card+` is "auto", not "on"`)
			m.converge(spec).is(protocol.Done, "control on")
			m.restore("r").is(protocol.Done, "control auto")
		})
	}
}

func TestOnlyTheRulesOwnWriteIsPutBack(t *testing.T) {
	for name, change := range map[string]func(*machine){
		"changed by hand": func(m *machine) { m.write(m.cardDir(), "profile", "low\n") },
		"replugged":       func(m *machine) { m.giveDefaults(); m.write(m.cardDir(), "profile", "max\n") },
		"unplugged":       func(m *machine) { m.must(m.tree.Unplug(cardWithSettings)) },
	} {
		t.Run(name, func(t *testing.T) {
			m := withSettings(t)
			m.converge(sets("r", "profile=max")).is(protocol.Done, "profile max")
			change(m)
			m.restore("r").is(protocol.Done)
		})
	}
}

func TestARejectedValuePutsBackWhatCameBefore(t *testing.T) {
	m := withSettings(t)
	m.converge(sets("r", "profile=low")).is(protocol.Done, "profile low")
	m.onCall = func(call string) error {
		if call == "cap 9000" {
			return &os.PathError{Op: "write", Path: "/host/sys/cap", Err: syscall.EINVAL}
		}
		return nil
	}
	m.converge(sets("r", "profile=max", "power/control=on", "hwmon/*/cap=9000")).
		is(protocol.Failed, "profile max", "control on", "cap 9000", "control auto", "profile low").
		says(`cannot set hwmon/*/cap of ` + card + ` to "9000": invalid argument`)
	m.restore("r").is(protocol.Done, "profile high")
}

func TestAValueThatDoesNotStickFails(t *testing.T) {
	m := withSettings(t)
	m.Kernel = ignoresWrites{m}
	m.converge(sets("r", "partition=CPX")).is(protocol.Failed).says(`shows "SPX"`)
}

func TestASettingStaysInsideItsDevice(t *testing.T) {
	for attribute, message := range map[string]string{
		"../other/x":       "does not stay below",
		"/module/x":        "does not stay below",
		"driver/unbind":    "through a link",
		"*/unbind":         "no such attribute",
		"hwmon/up/x":       "through a link",
		"remove":           "no setting",
		"remov?":           "no setting",
		"alias":            "no setting",
		"config":           "one line of text",
		"power":            "is a directory",
		"power/controller": "no such attribute",
	} {
		t.Run(attribute, func(t *testing.T) {
			m := withSettings(t)
			m.write(m.cardDir(), "remove", "0\n")
			m.write(m.cardDir(), "config", "\xde\x10\x00")
			m.write(m.Sys, "module/x", "0\n")
			m.must(os.Symlink("remove", filepath.Join(m.cardDir(), "alias")))
			m.must(os.Symlink(filepath.Join(m.Sys, "module"), filepath.Join(m.cardDir(), "hwmon/up")))
			m.must(os.Remove(filepath.Join(m.cardDir(), "driver")))
			m.must(os.Symlink(filepath.Join(m.Sys, "bus/pci/drivers/nouveau"), filepath.Join(m.cardDir(), "driver")))
			m.displace(sets("r", attribute+"=1")).is(protocol.Failed).says(message)
		})
	}
}

func TestRulesShareASettingOnlyIfTheyAgree(t *testing.T) {
	m := withSettings(t)
	m.converge(sets("a", "profile=max")).is(protocol.Done, "profile max")
	m.converge(sets("b", "prof*=low")).is(protocol.NeedsSlot).heldBy("a")
	m.displace(sets("b", "profile=low"), "a").is(protocol.NeedsSlot).says(`rule a sets profile of ` + card + ` to "max", not "low"`)
	m.converge(sets("b", "profile=MAX")).is(protocol.Done)

	// Both are edited alike, and the first to start finds the other in its way.
	m.converge(sets("a", "profile=low")).is(protocol.NeedsSlot).heldBy("b")
	m.converge(sets("b", "profile=low")).is(protocol.Done, "profile low")
	m.converge(sets("a", "profile=low")).is(protocol.Done)

	m.restore("a").is(protocol.Done)
	m.restore("b").is(protocol.Done, "profile high")
}

func TestAConflictOverASettingIsForeseen(t *testing.T) {
	m := newMachine(t, cardWithSettings)
	refusals := Foresee(m.Sys, "node", []protocol.Spec{sets("a", "profile=max"), sets("b", "profile=MAX"), sets("c", "profile=low")}, nil)
	if len(refusals) != 1 || refusals[0].Rule != "c" || !strings.Contains(refusals[0].Err.Error(), "rule a sets profile") {
		t.Errorf("the refusals are %v; want one of c, for a", refusals)
	}
}

func TestADisruptiveSettingTakesOneSlot(t *testing.T) {
	m, spec := withSettings(t), sets("r", "power/control=on", "partition=CPX!")
	writes := []string{"control on", "partition CPX"}
	m.converge(spec).is(protocol.NeedsSlot).says(`partition of ` + card + ` must be set to "CPX"`)
	m.displace(spec).is(protocol.Done, writes...)

	m.giveDefaults()
	m.converge(spec).is(protocol.Done, writes...)
	m.boot(cardWithSettings)
	m.giveDefaults()
	m.converge(spec).is(protocol.Done, writes...)

	// The device has been offered, so what another tool has done is corrected only under a drain.
	m.write(m.cardDir(), "partition", "DPX\n")
	m.converge(spec).is(protocol.NeedsSlot)
	m.displace(spec).is(protocol.Done, "partition CPX")

	m.converge(sets("r", "power/control=on")).is(protocol.NeedsSlot).says(`put back to "SPX"`)
	m.undo("r", protocol.Task{}).is(protocol.NeedsSlot)
	m.undo("r", protocol.Task{Slot: true}).is(protocol.Done, "partition SPX", "control auto")
}

func TestADisruptiveSettingThatWasTakenAwayNeedsASlotToReturn(t *testing.T) {
	for name, takeAway := range map[string]func(*machine){
		"undone":     func(m *machine) { m.undo("r", protocol.Task{Slot: true}) },
		"edited out": func(m *machine) { m.displace(sets("r", "power/control=on")).is(protocol.Done, "partition SPX") },
		"deleted": func(m *machine) {
			m.restore("r").is(protocol.Done, "control auto")
			m.boot(cardWithSettings)
			m.giveDefaults()
		},
	} {
		t.Run(name, func(t *testing.T) {
			m, spec := withSettings(t), sets("r", "power/control=on", "partition=CPX!")
			m.displace(spec)
			takeAway(m)
			m.converge(spec).is(protocol.NeedsSlot)
		})
	}
}

func TestARenamedRulePutsItsSettingBack(t *testing.T) {
	m := withSettings(t)
	m.displace(sets("old", "partition=CPX!"))
	m.converge(sets("new", "partition=CPX!")).is(protocol.Done)
	m.undo("new", protocol.Task{Slot: true}).is(protocol.Done, "partition SPX")
}

func TestAMistypedDisruptiveSettingIsFoundBeforeAnyDrain(t *testing.T) {
	m, spec := withSettings(t), sets("r", "power/control=on", "partitoin=CPX!")
	m.converge(spec).is(protocol.Failed).says("partitoin", "no such attribute")
	m.do(Host.Check, spec).is(protocol.Failed).says("partitoin", "no such attribute")
}

func TestAGlobPassesThroughCyclesOfLinksOnce(t *testing.T) {
	m := withSettings(t)
	for _, name := range []string{"a", "b", "c"} {
		m.must(os.Symlink(".", filepath.Join(m.cardDir(), name)))
	}
	m.converge(sets("r", strings.Repeat("*/", 40)+"partition=CPX")).is(protocol.Done, "partition CPX")
}

func TestADisruptiveSettingThatWasInPlaceNeedsNoSlotLater(t *testing.T) {
	m, spec := withSettings(t), sets("r", "partition=CPX!")
	m.write(m.cardDir(), "partition", "CPX\n")
	m.converge(spec).is(protocol.Done)

	m.giveDefaults()
	m.undo("r", protocol.Task{Slot: true, Unplugged: true}).is(protocol.Done)
	m.converge(spec).is(protocol.Done, "partition CPX")
}

func TestASettingFollowsTheDriverThatMakesItsAttribute(t *testing.T) {
	m, spec := newMachine(t, cardWithSettings), sets("r", "profile=max")
	spec.Modules = []protocol.Module{{Name: "xe"}}
	m.onCall = func(call string) error {
		if call == "load xe" {
			m.giveDefaults()
		}
		return nil
	}
	m.converge(spec).is(protocol.Done, "load xe", "profile max")
}

func TestEachMatchingDeviceGetsTheSetting(t *testing.T) {
	m, spec := withSettings(t), sets("r", "power/control=on")
	m.converge(spec).is(protocol.Done, "control on")
	second := function("0000:09:00.0", "0300", "nouveau", "9")
	m.plug(second)
	m.write(m.Sys, "bus/pci/devices/"+second.Address+"/power/control", "auto\n")
	m.wantDrift(spec, second.Address)
	m.converge(spec).is(protocol.Done, "control on")
	m.restore("r").is(protocol.Done, "control auto", "control auto")
}
