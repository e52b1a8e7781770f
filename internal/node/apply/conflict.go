package apply

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// conflict is another rule's hold on one module, address or file.
type conflict struct {
	rule, reason          string
	module, address, file string
	// passing means that the module must be unloaded now, but that the two rules' states do not disagree.
	passing bool
}

// conflicts compares a claim with the other rules' records.
func conflicts(f *facts, mine records.Claim) []conflict {
	var found []conflict
	for _, rule := range others(f.boot.Claims, f.spec.Rule) {
		theirs := f.boot.Claims[rule]
		for _, module := range mine.Modules {
			if reason := disagreement(module, theirs); reason != "" {
				found = append(found, conflict{rule: rule, module: module.Name, reason: reason})
			}
		}
		for _, name := range mine.Remove {
			if _, holds := theirs.Module(name); holds {
				found = append(found, conflict{rule: rule, module: name, reason: "holds module " + name})
			}
		}
		found = append(found, sharedAddresses(rule, mine.Addresses, theirs.Addresses)...)
		// Functions on vfio-pci rest on its modules, which their claim does not list.
		if slices.ContainsFunc(mine.Remove, f.underVFIO) {
			found = append(found, sharedAddresses(rule, theirs.Addresses, theirs.Addresses)...)
		}
		for _, name := range theirs.Remove {
			if f.underVFIO(name) && len(mine.Addresses) > 0 {
				found = append(found, conflict{rule: rule, module: name, reason: "removes module " + name})
			}
		}
	}
	for _, rule := range others(f.lasting.Grants, f.spec.Rule) {
		found = append(found, sharedAddresses(rule, mine.Addresses, f.lasting.Grants[rule].Addresses)...)
	}
	for _, rule := range others(f.lasting.Persisted, f.spec.Rule) {
		for _, module := range mine.Modules {
			if reason := otherValue(module, f.lasting.Persisted[rule].Parameters[module.Name]); reason != "" {
				found = append(found, conflict{rule: rule, module: module.Name, reason: reason})
			}
		}
	}
	for _, rule := range others(f.lasting.Firmware, f.spec.Rule) {
		for _, file := range f.firmware {
			if !file.Same && slices.Contains(f.lasting.Firmware[rule], file.Path) {
				found = append(found, conflict{rule: rule, file: file.Path, reason: "has another " + file.Path})
			}
		}
	}
	return found
}

func disagreement(mine records.Module, claim records.Claim) string {
	theirs, holds := claim.Module(mine.Name)
	switch {
	case slices.Contains(claim.Remove, mine.Name):
		return "removes module " + mine.Name
	case holds && mine.Pinned() && theirs.Pinned() && mine.Image != theirs.Image:
		return "holds another build of module " + mine.Name
	}
	return otherValue(mine, theirs.Parameters)
}

func otherValue(mine records.Module, theirs map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(mine.Parameters)) {
		if value, set := theirs[key]; set && !kmod.Same(value, mine.Parameters[key]) {
			return fmt.Sprintf("holds module %s with %s=%q", mine.Name, key, value)
		}
	}
	return ""
}

func sharedAddresses(rule string, mine, theirs []string) []conflict {
	var found []conflict
	for _, address := range mine {
		if slices.Contains(theirs, address) {
			found = append(found, conflict{rule: rule, address: address, reason: "holds " + address})
		}
	}
	return found
}

// heldBy reports conflicts, with the first reason of each rule.
func heldBy(conflicts []conflict) error {
	reasons := map[string]string{}
	for _, c := range slices.Backward(conflicts) {
		reasons[c.rule] = "rule " + c.rule + " " + c.reason
	}
	return &halt{
		outcome: protocol.NeedsSlot,
		message: strings.Join(slices.Sorted(maps.Values(reasons)), "; ") + "; make the rules agree, or keep them off the same node",
		holders: slices.Sorted(maps.Keys(reasons)),
	}
}

// takeOver strikes a conflict from the records in memory. The rest of the claim stays, so that it can still be undone.
func takeOver(f *facts, c conflict) {
	without := func(list []string, item string) []string {
		return slices.DeleteFunc(list, func(s string) bool { return s == item })
	}
	f.boot.Change(c.rule, func(claim *records.Claim) {
		claim.Applied, claim.Verified = false, false
		claim.Modules = slices.DeleteFunc(claim.Modules, func(m records.Module) bool { return m.Name == c.module })
		claim.Remove, claim.Addresses = without(claim.Remove, c.module), without(claim.Addresses, c.address)
	})
	if c.passing {
		return
	}
	if c.file != "" {
		f.lasting.Firmware[c.rule] = without(f.lasting.Firmware[c.rule], c.file)
	}
	delete(f.lasting.Grants, c.rule)
	delete(f.lasting.Persisted, c.rule)
	if !slices.Contains(f.ousted, c.rule) {
		f.ousted = append(f.ousted, c.rule)
	}
}
