package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// write is what it takes to roll one back.
type write struct {
	before attribute
	// record is the attribute's earlier entry, if it had one.
	record *records.Setting
}

// set brings a target's files to its value, and returns what it has touched, even on an error.
func (a *Action) set(t target) ([]write, error) {
	if strings.TrimSpace(t.Value) == "" {
		return nil, fmt.Errorf("the value for %s is empty; give its variable a default", t)
	}
	found, err := a.awaitAttributes(t)
	if err != nil {
		return nil, err
	}
	var written []write
	for _, before := range found {
		if before.asleep {
			if held := a.Boot.Setting(before.path); held != nil && Same(held.Value, t.Value) {
				continue
			}
			return written, fmt.Errorf("cannot read %s while the device sleeps; set its power/control to on first", t)
		}
		earlier, err := a.record(t, before)
		if err != nil {
			return written, err
		}
		written = append(written, write{before, earlier})
		if err := a.change(before, t.Value); err != nil {
			return written, fmt.Errorf("cannot set %s to %q: %w", t, t.Value, err)
		}
	}
	return written, nil
}

// awaitAttributes gives a driver that is binding the time to make them.
func (a *Action) awaitAttributes(t target) ([]attribute, error) {
	const attempts = 40
	found, err := a.attributesOf(t)
	for i := 0; i < attempts && errors.Is(err, errAbsent); i++ {
		time.Sleep(a.host.Interval / 8)
		found, err = a.attributesOf(t)
	}
	return found, err
}

// record notes the rule's hold on an attribute before that is written, and returns the entry that it has replaced.
func (a *Action) record(t target, now attribute) (earlier *records.Setting, err error) {
	next := records.Setting{Path: now.path, Name: t.String(), Inode: now.inode, Original: now.value, Value: t.Value, Holders: map[string]records.Holder{}}
	if held := a.Boot.Setting(now.path); held != nil && held.Inode == now.inode {
		// The attribute may have appeared only after the plan was made.
		for rule := range held.Holders {
			if rule != a.Spec.Rule && !Same(held.Value, t.Value) {
				return nil, fmt.Errorf("rule %s %s", rule, conflict(rule, t, held.Value, nil).Reason)
			}
		}
		earlier, next.Original = new(*held), held.Original
		maps.Copy(next.Holders, held.Holders)
	}
	next.Holders[a.Spec.Rule] = records.Holder{Attribute: t.Attribute, Disruptive: t.Disruptive}
	a.Boot.PutSetting(next)
	return earlier, a.host.Records.SaveBoot(a.Boot)
}

// change writes a value unless the attribute has it, and verifies it.
func (a *Action) change(now attribute, value string) error {
	if Same(now.value, value) {
		return nil
	}
	slog.Info("setting", "attribute", now.path, "from", now.value, "to", value)
	if err := a.host.Kernel.Write(filepath.Join(a.host.Sys, now.path), value+"\n"); err != nil {
		return kernelsError(err)
	}
	after, err := read(a.host.Sys, now.path)
	if err == nil && !Same(after.value, value) {
		return fmt.Errorf("the kernel took it, but shows %q; write the value as the kernel shows it", after.value)
	}
	return err
}

// rollBack undoes a failed run's writes, the last first, and returns the error to report.
func (a *Action) rollBack(written []write, cause error) error {
	for _, w := range slices.Backward(written) {
		now, err := read(a.host.Sys, w.before.path)
		if err == nil {
			err = a.change(now, w.before.value)
		}
		switch {
		case err != nil:
			cause = fmt.Errorf("%w; and putting %s back: %w", cause, w.before.path, err)
		case w.record != nil:
			a.Boot.PutSetting(*w.record)
		default:
			a.Boot.DeleteSetting(w.before.path)
		}
	}
	return errors.Join(cause, a.host.Records.SaveBoot(a.Boot))
}

// outlives reports whether a recorded attribute is still the same file.
func (a *Action) outlives(s records.Setting) bool {
	info, err := os.Stat(filepath.Join(a.host.Sys, s.Path))
	return err == nil && info.Sys().(*syscall.Stat_t).Ino == s.Inode
}

// mustPutBack is false while another rule wants the value, and once someone else has changed it.
func (a *Action) mustPutBack(held records.Setting) bool {
	if len(held.Holders) > 1 || Same(held.Value, held.Original) || !a.outlives(held) {
		return false
	}
	now, err := read(a.host.Sys, held.Path)
	return err != nil || Same(now.value, held.Value)
}

// giveUp ends the rule's hold on an attribute.
func (a *Action) giveUp(path string) error {
	held := a.Boot.Setting(path)
	if a.mustPutBack(*held) {
		if err := a.change(attribute{path: path, value: held.Value}, held.Original); err != nil {
			return fmt.Errorf("cannot put %s back to %q: %w; give it another value by hand", held.Name, held.Original, err)
		}
	}
	if delete(held.Holders, a.Spec.Rule); len(held.Holders) == 0 {
		a.Boot.DeleteSetting(path)
	}
	return a.host.Records.SaveBoot(a.Boot)
}

// Restore gives up the rule's live settings, the last written first. The disruptive ones stay, but take a slot should the rule return.
func (a *Action) Restore() error {
	if settled, was := a.Persistent.Settled[a.Spec.Rule]; was {
		if delete(a.Persistent.Settled, a.Spec.Rule); a.Persistent.Grants[a.Spec.Rule].HostState == settled {
			delete(a.Persistent.Grants, a.Spec.Rule)
		}
		if err := a.host.Records.SavePersistent(a.Persistent); err != nil {
			return err
		}
	}
	for _, held := range slices.Backward(slices.Clone(a.Boot.Settings)) {
		if own, holds := held.Holders[a.Spec.Rule]; holds && !own.Disruptive {
			if err := a.giveUp(held.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// LeaveShared ends the rule's share in each value that it no longer wants. Otherwise two rules that
// are edited alike would each stay in the other's way.
func (a *Action) LeaveShared() error {
	for _, held := range a.Boot.Settings {
		own, holds := held.Holders[a.Spec.Rule]
		stillWanted := slices.ContainsFunc(a.targets(), func(t target) bool { return t.Attribute == own.Attribute && Same(t.Value, held.Value) })
		if holds && len(held.Holders) > 1 && !stillWanted {
			delete(held.Holders, a.Spec.Rule)
			if err := a.host.Records.SaveBoot(a.Boot); err != nil {
				return err
			}
		}
	}
	return nil
}
