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

// driversUnder returns a mark for each rule that these lead to, directly or not. It changes when that rule's driver is loaded anew.
func (h Host) driversUnder(boot *records.Boot, rules []string) map[string]string {
	marks := map[string]string{}
	for rules = slices.Clone(rules); len(rules) > 0; rules = rules[1:] {
		holding, holds := boot.Holdings[rules[0]]
		if !holds || marks[rules[0]] != "" {
			continue
		}
		mark := fmt.Sprint(boot.DaemonStarts[rules[0]])
		for _, module := range slices.Concat(holding.Modules, holding.FromDaemon) {
			if !module.Dependency {
				mark += fmt.Sprint(" ", kmod.ReadLive(h.Sys, module.Name).Inode)
			}
		}
		marks[rules[0]], rules = mark, append(rules, holding.StartsAfter...)
	}
	return marks
}

// reloadedUnderInstaller names a rule whose driver has been loaded anew since this rule's installer was asked for, or returns "".
func (h Host) reloadedUnderInstaller(boot *records.Boot, spec protocol.Spec) string {
	if !spec.Installer {
		return ""
	}
	then, now := boot.InstalledOver[spec.Rule], h.driversUnder(boot, spec.StartsAfter)
	for _, rule := range slices.Sorted(maps.Keys(now)) {
		if mark, known := then[rule]; known && mark != now[rule] {
			return rule
		}
	}
	return ""
}

// noteLoads makes an installer due again if a driver under it has been loaded anew, and counts a daemon's start. It changes the record in memory.
func (h Host) noteLoads(boot *records.Boot, spec protocol.Spec) {
	if spec.Daemon {
		boot.DaemonStarts[spec.Rule]++
	}
	if h.reloadedUnderInstaller(boot, spec) != "" && boot.Installed[spec.Rule] == spec.HostState {
		boot.Installed[spec.Rule] = ""
	}
	if spec.Installer && len(spec.StartsAfter) > 0 {
		boot.InstalledOver[spec.Rule] = h.driversUnder(boot, spec.StartsAfter)
	}
}
