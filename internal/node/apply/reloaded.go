package apply

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// What an installer has told a driver, such as how to partition a GPU, is lost when that driver is loaded anew.
// A reload by an installer does not count, or it would run for ever. So each installer clears all marks, and the watchers take them again.

// markOf changes when a rule's driver is loaded anew.
func (h Host) markOf(boot *records.Boot, rule string) string {
	holding, daemon := boot.Holdings[rule], boot.Daemons[rule]
	mark := fmt.Sprint(daemon.Starts)
	for _, module := range slices.Concat(holding.Modules, daemon.Modules) {
		if !module.Dependency {
			mark += fmt.Sprint(" ", kmod.ReadLive(h.Sys, module.Name).Inode)
		}
	}
	return mark
}

// takeMarks notes the drivers under a verified rule's installer, directly or not. It reports whether it has changed the record.
func (h Host) takeMarks(boot *records.Boot, spec protocol.Spec) bool {
	anyIsRunning := slices.Contains(slices.Collect(maps.Values(boot.Installed)), "")
	if !spec.Installer || len(spec.StartsAfter) == 0 || boot.InstalledOver[spec.Rule] != nil || anyIsRunning {
		return false
	}
	marks := map[string]string{}
	for rules := slices.Clone(spec.StartsAfter); len(rules) > 0; rules = rules[1:] {
		if marks[rules[0]] == "" {
			marks[rules[0]], rules = h.markOf(boot, rules[0]), append(rules, boot.StartsAfter[rules[0]]...)
		}
	}
	boot.InstalledOver[spec.Rule] = marks
	return true
}

// installerIsOutdated reports whether a driver has been loaded anew since a rule's installer ran on top of it.
func (h Host) installerIsOutdated(boot *records.Boot, rule string) bool {
	for driver, mark := range boot.InstalledOver[rule] {
		if _, holds := boot.Holdings[driver]; holds && mark != h.markOf(boot, driver) {
			return true
		}
	}
	return false
}

// forgetOutdatedInstallers makes those due again. It changes the record in memory.
func (h Host) forgetOutdatedInstallers(boot *records.Boot) {
	outdated := slices.DeleteFunc(slices.Collect(maps.Keys(boot.InstalledOver)), func(rule string) bool { return !h.installerIsOutdated(boot, rule) })
	for _, rule := range outdated {
		delete(boot.Installed, rule)
		delete(boot.InstalledOver, rule)
	}
}

// clearMarks is for a rule whose installer is about to run. The installers on top of that rule become due again.
func clearMarks(boot *records.Boot, installing string) {
	for rule, marks := range boot.InstalledOver {
		if marks[installing] != "" {
			delete(boot.Installed, rule)
		}
	}
	clear(boot.InstalledOver)
}

// noteStart records in memory that a rule's pod is starting.
func noteStart(boot *records.Boot, spec protocol.Spec) {
	if boot.StartsAfter[spec.Rule] = spec.StartsAfter; len(spec.StartsAfter) == 0 {
		delete(boot.StartsAfter, spec.Rule)
	}
	if !spec.Daemon {
		delete(boot.Daemons, spec.Rule)
		return
	}
	daemon := boot.Daemons[spec.Rule]
	boot.Daemons[spec.Rule] = records.Daemon{Starts: daemon.Starts + 1, Modules: daemon.Modules}
}
