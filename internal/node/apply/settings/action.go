// Package settings is the host action that writes devices' attributes in sysfs, and puts them back.
package settings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// Action has the steps that package apply calls, and documents.
type Action struct {
	host change.Host
	*change.Observation

	wanted []wanted
	// toGiveUp are the paths that the rule holds and no longer wants, the last written first.
	toGiveUp []string
}

// New returns the action for one command.
func New(h change.Host, o *change.Observation) *Action { return &Action{host: h, Observation: o} }

func (a *Action) DeviceNames() []string {
	var names []string
	for _, setting := range a.Spec.Settings {
		names = append(names, setting.Device)
	}
	return names
}

// Observe also forgets the settings of devices that have gone, or have come back with their defaults.
func (a *Action) Observe() (err error) {
	a.Boot.Settings = slices.DeleteFunc(a.Boot.Settings, func(s records.Setting) bool { return !a.outlives(s) })
	a.wanted, err = a.readWanted()
	return err
}

func (a *Action) CheckHardware() error {
	for _, t := range a.targets() {
		if _, err := find(a.host.Sys, t.device, t.Attribute); err != nil {
			return err
		}
	}
	// A host without a Kernel may be a recording, which lacks most attributes.
	if a.host.Kernel == nil {
		return nil
	}
	return a.missingForGood()
}

func (a *Action) Hold(p *change.Plan) error {
	for _, w := range a.wanted {
		held := a.Boot.Setting(w.now.path)
		if held == nil || Same(held.Value, w.Value) {
			continue
		}
		for _, rule := range change.OtherRules(held.Holders, a.Spec.Rule) {
			p.Conflicts = append(p.Conflicts, conflict(rule, w.target, held.Value, func() { delete(held.Holders, rule) }))
		}
	}
	return nil
}

// HoldUnobserved goes by the attributes as the rules spell them. It notes them in the record, for the rules that follow.
func (a *Action) HoldUnobserved(p *change.Plan) error {
	for _, t := range a.targets() {
		path := t.device.Path + "/" + t.Attribute
		held := a.Boot.Setting(path)
		if held == nil {
			a.Boot.Settings = append(a.Boot.Settings, records.Setting{Path: path, Value: t.Value, Holders: map[string]records.Holder{a.Spec.Rule: {}}})
		} else if !Same(held.Value, t.Value) {
			for _, rule := range change.OtherRules(held.Holders, a.Spec.Rule) {
				p.Conflicts = append(p.Conflicts, conflict(rule, t, held.Value, nil))
			}
		}
	}
	return nil
}

func conflict(rule string, t target, theirs string, drop func()) change.Conflict {
	return change.Conflict{Rule: rule, Reason: fmt.Sprintf("sets %s to %q, not %q", t, theirs, t.Value), Drop: drop}
}

func (a *Action) PlanRelease(p *change.Plan) {
	a.toGiveUp = nil
	for _, held := range slices.Backward(a.Boot.Settings) {
		own, holds := held.Holders[a.Spec.Rule]
		if !holds || slices.ContainsFunc(a.wanted, func(w wanted) bool { return w.now.path == held.Path }) {
			continue
		}
		switch {
		case own.Disruptive && p.KeepEarlier:
			continue
		case own.Disruptive && a.mustPutBack(held):
			p.Displaces("%s must be put back to %q", held.Name, held.Original)
			p.ExceedsGrant = true
		case !a.MayWrite():
			// The controller sends a pod that may.
			continue
		}
		a.toGiveUp = append(a.toGiveUp, held.Path)
	}
}

// PlanApply asks for a slot for each disruptive setting, unless the device is new and the rule's settings have been in place before.
// The rule does not offer such a device until it has them.
func (a *Action) PlanApply(p *change.Plan) error {
	settled := a.Persistent.Settled[a.Spec.Rule] == a.Spec.HostState
	if err := a.missingForGood(); err != nil && !settled {
		return err
	}
	for _, t := range a.targets() {
		if !t.Disruptive {
			continue
		}
		files := slices.DeleteFunc(slices.Clone(a.wanted), func(w wanted) bool { return w.String() != t.String() })
		differs := func(w wanted) bool { return !w.isSet() }
		wasChanged := func(w wanted) bool { return differs(w) && !w.now.asleep && a.Boot.Setting(w.now.path) != nil }
		// An attribute that a driver or an earlier setting has yet to make may turn out to differ.
		mayDiffer := len(files) == 0 || slices.ContainsFunc(files, differs)
		if changed := slices.ContainsFunc(files, wasChanged); changed || (!settled && mayDiffer) {
			p.Displaces("%s must be set to %q", t, t.Value)
			// A device that has had the setting may have users by now.
			p.ExceedsGrant = p.ExceedsGrant || changed
		}
	}
	return nil
}

func (a *Action) Release(*change.Plan) error {
	for _, path := range a.toGiveUp {
		if err := a.giveUp(path); err != nil {
			return err
		}
	}
	return nil
}

// Apply reads each attribute again, since the modules and the settings before it may have made it anew.
func (a *Action) Apply(*change.Plan) error {
	var written []write
	for _, t := range a.targets() {
		done, err := a.set(t)
		if written = append(written, done...); err != nil {
			return a.rollBack(written, err)
		}
	}
	switch {
	case slices.ContainsFunc(a.targets(), func(t target) bool { return t.Disruptive }):
		a.Persistent.Settled[a.Spec.Rule] = a.Spec.HostState
	case cmp.Or(a.Persistent.Settled[a.Spec.Rule], a.Spec.HostState) != a.Spec.HostState:
		// Going back to that host state disturbs the device's users again.
		delete(a.Persistent.Settled, a.Spec.Rule)
	default:
		return nil
	}
	return a.host.Records.SavePersistent(a.Persistent)
}

// Drift covers a device that was added too.
func (a *Action) Drift(records.Holding) string {
	for _, t := range a.targets() {
		if difference := a.differenceOf(t); difference != "" {
			return difference
		}
	}
	return ""
}

func (a *Action) AddedDevice(records.Holding) string { return "" }

// Undo leaves a rule settled if its devices have only been unplugged, so that they get their settings back without a slot.
func (a *Action) Undo() error {
	if a.Spec.Task.Unplugged {
		return nil
	}
	delete(a.Persistent.Settled, a.Spec.Rule)
	return a.host.Records.SavePersistent(a.Persistent)
}
