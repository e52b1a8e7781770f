// Package hostmodel stands in for a machine and for hwrules-apply on it, in the simulation and for the simulated kubelets.
// Like the real program, it knows only what a container's Spec tells it.
package hostmodel

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Faults are what can be wrong with a host, or with what it is given.
type Faults struct {
	// BadImage is a driver image whose modules do not load, and BadVersion a value of the parameter version with which they do not.
	BadImage, BadVersion string
	// BrokenSource is the path of a source that does not compile.
	BrokenSource string
	LacksHeaders bool
	// Busy means that no module unloads, so that only a reboot changes one.
	Busy bool
	// Stubborn makes the modules of LoadedAtBoot ignore their persisted parameters, as when the initramfs loads them.
	Stubborn bool
	// RefusesVFIO stands for hardware that cannot be passed to a VM.
	RefusesVFIO    bool
	InstallerFails bool
	// Hangs is a command that never ends.
	Hangs protocol.Command
}

// Host is one machine. A binding to vfio-pci counts as a module named "vfio:<Device>", virtual functions as "functions:<Device>",
// and a disruptive setting as "setting:<attribute>".
type Host struct {
	Faults
	// Kernel is "" to suit any driver.
	Kernel string
	// LoadedAtBoot are the modules that the host loads itself, and that are always in use.
	LoadedAtBoot map[string]string
	Reboots      int

	// Loaded maps each module to its parameters and origin, and Applied each rule to what it has done, in this boot.
	Loaded  map[string]string
	Applied map[string]protocol.State
	// Settings are the live ones of this boot, by rule and attribute.
	Settings map[string]map[string]string
	// Persisted parameters and Kept builds outlast a boot. Compiled counts the builds that were not yet kept.
	Persisted map[string]string
	Kept      map[string]bool
	Compiled  int

	// Hardware answers for the one-shot pods that look at devices, and for rules' tests, whose command is "". Without it they succeed.
	Hardware func(h *Host, container *corev1.Container) Result

	name string
	// holders maps each module to its rule, and installed each rule to its host state, in this boot.
	holders, installed map[string]string
	// granted is the host state for which each rule has had a slot.
	granted map[string]string
	// building is the key of the build under way.
	building string
}

// New returns a host in its first boot.
func New(name string, loadedAtBoot map[string]string) *Host {
	h := &Host{name: name, LoadedAtBoot: loadedAtBoot, Persisted: map[string]string{}, Kept: map[string]bool{}, granted: map[string]string{}}
	h.boot()
	return h
}

// Reboot starts another boot, in which nothing is applied.
func (h *Host) Reboot() {
	h.Reboots++
	h.boot()
}

func (h *Host) boot() {
	h.Loaded, h.Applied, h.holders, h.installed = map[string]string{}, map[string]protocol.State{}, map[string]string{}, map[string]string{}
	h.Settings = map[string]map[string]string{}
	for name, variant := range h.LoadedAtBoot {
		if h.Loaded[name] = variant; h.Persisted[name] != "" && !h.Stubborn {
			h.Loaded[name] = h.Persisted[name]
		}
	}
}

// Unplug takes away the devices that a rule holds, and their settings with them.
func (h *Host) Unplug(rule string) {
	for name, holder := range h.holders {
		if holder == rule && takesDevices(name) {
			delete(h.holders, name)
			delete(h.Loaded, name)
		}
	}
}

// BootID differs in each boot.
func (h *Host) BootID() string { return fmt.Sprintf("%s-boot-%d", h.name, h.Reboots+1) }

// Result is what a container has come to.
type Result struct {
	// Report has no Outcome while the container still runs.
	protocol.Report
	// Displaced means that something was taken away which may have been in use.
	Displaced bool
}

func outcome(kind protocol.Outcome, message string) Result {
	return Result{Report: protocol.Report{Outcome: kind, Message: message}}
}

var done = outcome(protocol.Done, "")

// specs spares decoding one text again and again.
var specs sync.Map

// CommandOf returns what a container asks of hwrules-apply. The command is "" for a user's container.
func CommandOf(container *corev1.Container) (protocol.Command, protocol.Spec) {
	i := slices.IndexFunc(container.Env, func(env corev1.EnvVar) bool { return env.Name == protocol.SpecEnv })
	if i < 0 || len(container.Command) < 2 {
		return "", protocol.Spec{}
	}
	spec, known := specs.Load(container.Env[i].Value)
	if !known {
		parsed, err := protocol.ParseSpec(container.Env[i].Value)
		if err != nil {
			panic(err)
		}
		if spec = parsed; parsed.Task.BootID == "" {
			specs.Store(container.Env[i].Value, spec)
		}
	}
	return protocol.Command(container.Command[1]), spec.(protocol.Spec)
}

// Run runs a container as far as it gets. A user's container succeeds.
func (h *Host) Run(container *corev1.Container) Result {
	bootID := h.BootID()
	command, spec := CommandOf(container)
	result := h.run(command, spec)
	onHardware := []protocol.Command{protocol.CommandVerify, protocol.CommandInspect, protocol.CommandReset, protocol.CommandWithhold}
	if h.Hardware != nil && result.Outcome == protocol.Done && (slices.Contains(onHardware, command) || container.Name == render.TestContainer) {
		result = h.Hardware(h, container)
	}
	result.BootID = bootID
	return result
}

func (h *Host) run(command protocol.Command, spec protocol.Spec) Result {
	if spec.Task.BootID != "" && spec.Task.BootID != h.BootID() {
		return outcome(protocol.Failed, "the task is for another boot")
	}
	switch command {
	case "":
	case h.Hangs:
		return Result{}
	case protocol.CommandWait:
		if slices.ContainsFunc(spec.StartsAfter, h.isUnverified) {
			return Result{}
		}
	case protocol.CommandConverge, protocol.CommandDisplace:
		return h.converge(spec, command == protocol.CommandDisplace)
	case protocol.CommandWatch:
		if h.Has(spec) {
			return Result{}
		}
		return outcome(protocol.Drifted, "a module is gone")
	case protocol.CommandCheck:
		if h.RefusesVFIO && spec.VFIO != nil {
			return outcome(protocol.Failed, "it has virtual functions")
		}
	case protocol.CommandBeforeBuild:
		h.building = spec.Build.Key
	case protocol.CommandBuild:
		return h.build(spec.Recipe)
	case protocol.CommandAfterInstall:
		if h.InstallerFails {
			return outcome(protocol.Failed, "the installer has failed")
		}
		h.installed[spec.Rule] = spec.HostState
	case protocol.CommandUndo:
		return h.undo(spec)
	case protocol.CommandRestore:
		delete(h.Settings, spec.Rule)
	case protocol.CommandReboot:
		h.Reboot()
		return Result{Report: done.Report, Displaced: true}
	}
	return done
}

func (h *Host) isUnverified(rule string) bool {
	applied := h.Applied[rule]
	return applied.HostState == "" || (applied.Installer && h.installed[rule] != applied.HostState)
}

func (h *Host) build(recipe *protocol.Recipe) Result {
	if h.Kept[h.building] {
		return done
	}
	h.Compiled++
	if h.LacksHeaders || (h.BrokenSource != "" && recipe.Source.Path == h.BrokenSource) {
		return outcome(protocol.Failed, "compiling failed")
	}
	h.Kept[h.building] = true
	return done
}

func (h *Host) undo(spec protocol.Spec) Result {
	held := slices.DeleteFunc(slices.Collect(maps.Keys(h.holders)), func(name string) bool {
		return h.holders[name] != spec.Rule || (!takesDevices(name) && !spec.Task.Unload) || h.LoadedAtBoot[name] != ""
	})
	if len(held) > 0 && !spec.Task.Slot {
		return outcome(protocol.NeedsSlot, "undoing would unload a module")
	}
	for _, name := range held {
		delete(h.Loaded, name)
		delete(h.holders, name)
	}
	delete(h.Applied, spec.Rule)
	if !spec.Task.Unplugged {
		delete(h.granted, spec.Rule)
	}
	delete(h.Settings, spec.Rule)
	return Result{Report: done.Report, Displaced: len(held) > 0}
}
