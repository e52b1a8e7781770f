package modules

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/bundle"
)

// A kernel judges a signature only as it loads the module, when the node is drained and the old driver has gone.
// So its refusal is foreseen here, but only where that is certain: in any doubt the kernel decides.

// CheckSignatures is for Check, in place of Observe and the plan. It leaves every other fault to those.
func (a *Action) CheckSignatures() error {
	if err := a.observeWanted(); err != nil {
		slog.Warn("cannot tell which modules' signatures to check", "error", err)
		return nil
	}
	for _, w := range a.wanted {
		if a.LiveModules[w.Name].Loaded && a.reloadReason(w) != "" {
			a.toUnload = append(a.toUnload, w.Name)
		}
	}
	a.planLoads()
	if len(a.Spec.StartsAfter) > 0 {
		// A rule that goes first may load its own build of a module that the host has too.
		a.toLoad = slices.DeleteFunc(a.toLoad, func(w wantedModule) bool { return w.Image == "" })
	}
	return a.refusedSignature()
}

// refusedSignature names the first of the planned loads that the kernel would refuse.
func (a *Action) refusedSignature() error {
	if !sysfs.NeedsSignedModules(a.host.Sys) {
		return nil
	}
	for _, w := range a.toLoad {
		file, err := a.catalog.file(w.Name)
		if err != nil || !w.required {
			continue
		}
		_, signature := bundle.SplitSignature(file.Data)
		if signature == nil {
			return fmt.Errorf("module %s is not signed, and the kernel loads only signed ones; %s, and enrol the key on the node", w.Name, a.howToSign(w.Name))
		}
		if key, named := bundle.KeyOf(signature); named && a.host.Kernel.LacksKey(key.ID) {
			return fmt.Errorf("module %s is signed with a key that the kernel does not trust (%s); enrol its certificate on the node, as with mokutil --import", w.Name, key.Name)
		}
	}
	return nil
}

func (a *Action) howToSign(module string) string {
	switch {
	case !a.catalog.inImage(module):
		return "sign the host's file"
	case a.Spec.Build != nil:
		return "add sign to the rule's build"
	}
	return "sign it with hwrules pack --sign-key"
}
