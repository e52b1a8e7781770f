package apply

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/expr"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/resolve"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// actionSample is a Rule that asks for one host action. Its Device sample matches the PCI function card.
type actionSample struct {
	// spec is the Rule's spec, apart from its condition.
	spec string
	// prepare gives the machine what else the Rule needs. It may be nil.
	prepare func(*machine)
	// call is something that the action asks of the kernel for this Rule.
	call string
	// needsSlot says that the machine has something in the way, so that the action must not act without a slot.
	needsSlot bool
	// disturb changes the machine in a way that the watcher must report as drift.
	disturb func(*machine)
}

func unloadXe(m *machine) { m.rmmod("xe") }

func unbindCard(m *machine) {
	m.must(os.Remove(filepath.Join(m.Sys, "bus/pci/devices", card, "driver")))
}

// actionSamples must have a sample for each field of revision.HostActions, and for each entry of newActions.
var actionSamples = map[string][]actionSample{
	"Driver": {
		{spec: `driver: {modules: [{name: xe}]}`, call: "load xe", disturb: unloadXe},
		{
			spec:    `driver: {modules: [{name: xe}], firmwarePath: /firmware, kernelMappings: [{regexp: ".*", image: "firmware:1"}]}`,
			prepare: func(m *machine) { m.write(m.ImageRoot, "firmware/fw.bin", "one") },
			call:    "path /var/lib/hwrules/firmware",
			disturb: unloadXe,
		},
	},
	"Settings": {{
		spec:      `settings: [{device: sample, attribute: partition, value: CPX, disruptive: true}]`,
		prepare:   (*machine).giveDefaults,
		call:      "partition CPX",
		needsSlot: true,
		disturb:   (*machine).giveDefaults,
	}},
	"SRIOV": {{
		spec:      `sriov: {device: sample, numVFs: 2}`,
		prepare:   func(m *machine) { m.plug(nic(card)); m.setPort(card, "up") },
		call:      "sriov_numvfs 2",
		needsSlot: true,
		disturb:   func(m *machine) { m.setVFsByHand(card, 0) },
	}},
	"VFIO": {{spec: `vfio: {device: sample}`, call: "driver_override vfio-pci", needsSlot: true, disturb: unbindCard}},
}

// A host action passes through ruleset, resolve, render and this package, and leaving it out of any of them would compile.
func TestEveryHostActionGoesFromRuleToKernel(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[revision.HostActions]()) {
		if len(actionSamples[field.Name]) == 0 {
			t.Errorf("actionSamples has no Rule for HostActions.%s", field.Name)
		}
		for _, sample := range actionSamples[field.Name] {
			t.Run(field.Name, func(t *testing.T) {
				spec := checkRendering(t, field.Name, sample)
				checkFirstLoad(t, spec, sample)
				checkApplying(t, spec, sample)
				checkDrift(t, spec, sample)
			})
		}
	}
}

// checkRendering follows a sample from YAML to its pod, and returns the Spec that the apply container gets.
func checkRendering(t *testing.T, field string, sample actionSample) protocol.Spec {
	// The workload makes the Rule valid even if ruleset does not know the action.
	text := rulesettest.Rule("r", `when: "true"`, sample.spec, rulesettest.Workload)
	set := rulesettest.Set(t, rulesettest.Document("Device", "sample", `match: [{pci: {vendor: "10de", device: "1234"}}]`), text)
	checked := set.Rule("r")
	if !checked.HasHostAction() {
		t.Fatalf("ruleset's HasHostAction does not know %s", field)
	}
	rev, err := resolve.New(checked).On(&expr.Node{Kernel: release, Arch: "amd64"}, nil)
	if err != nil {
		t.Fatal(err)
	}

	// The same revision without the action. It keeps its host state, so that only the action can change its Spec.
	bare := *rev
	value := reflect.ValueOf(&bare.HostActions).Elem().FieldByName(field)
	if value.IsZero() {
		t.Fatalf("resolve does not set HostActions.%s", field)
	}
	value.SetZero()
	if !reflect.ValueOf(bare.HostActions).IsZero() {
		t.Fatalf("the sample must ask for %s alone", field)
	}

	options := render.Options{Devices: set.Devices}
	container, spec := applyContainer(t, rev, options)
	if _, bareSpec := applyContainer(t, &bare, options); reflect.DeepEqual(spec.State, bareSpec.State) {
		t.Fatalf("render's stateSpec does not put %s into protocol.State", field)
	}

	for name := range spec.Devices {
		if !slices.Contains(rev.DeviceNames(), name) {
			t.Errorf("revision's DeviceNames lacks the Device of %s, so no canary would try an edit of that Device", field)
		}
		alone, _ := ruleset.Parse("", []byte(text))
		if _, diags := ruleset.Assemble(alone); !diags.HasErrors() {
			t.Errorf("ruleset's checks accept %s with a Device that does not exist", field)
		}
	}

	effects := rev.Effects()
	privileged := container.SecurityContext.Privileged != nil && *container.SecurityContext.Privileged
	if privileged != effects.NeedsPrivilege {
		t.Errorf("the apply container's privileged is %t, but Effects.NeedsPrivilege is %t", privileged, effects.NeedsPrivilege)
	}
	if !strings.HasPrefix(sample.call, "load ") && !effects.NeedsPrivilege {
		t.Errorf("%s does more than load a module, which takes Effects.NeedsPrivilege", field)
	}
	if sample.needsSlot && !effects.MayDisplace {
		t.Errorf("%s can find something in its way, but lacks Effects.MayDisplace", field)
	}
	if effects.TakesDevices && (!effects.NeedsUndo || !effects.DrainsAll) {
		t.Errorf("%s takes devices, but lacks Effects.NeedsUndo or Effects.DrainsAll", field)
	}
	key, _, _ := strings.Cut(sample.spec, ":")
	for _, page := range []string{"docs/rule.md", "docs/host.md"} {
		if text, err := os.ReadFile("../../../" + page); !strings.Contains(string(text), key) {
			t.Errorf("%s does not describe %s (%v)", page, key, err)
		}
	}
	return spec
}

func applyContainer(t *testing.T, rev *revision.Revision, options render.Options) (corev1.Container, protocol.Spec) {
	t.Helper()
	for _, container := range render.DaemonSet(rev, options).Spec.Template.Spec.InitContainers {
		for _, env := range container.Env {
			if container.Name != render.ApplyContainer || env.Name != protocol.SpecEnv {
				continue
			}
			spec, err := protocol.ParseSpec(env.Value)
			if err != nil {
				t.Fatal(err)
			}
			return container, spec
		}
	}
	t.Fatal("the pod has no apply container with a Spec")
	return corev1.Container{}, protocol.Spec{}
}

func (sample actionSample) newMachine(t *testing.T) *machine {
	m := newMachine(t, function(card, "0300", "nouveau", "1"))
	if sample.prepare != nil {
		sample.prepare(m)
	}
	return m
}

// checkFirstLoad checks that without a slot, the action changes nothing that is in its way.
func checkFirstLoad(t *testing.T, spec protocol.Spec, sample actionSample) {
	got := sample.newMachine(t).converge(spec)
	switch {
	case sample.needsSlot && (got.Outcome != protocol.NeedsSlot || len(got.calls) > 0):
		t.Errorf("without a slot it gave %s, with the calls %q; want NeedsSlot and no call", got.Outcome, got.calls)
	case !sample.needsSlot && got.Outcome != protocol.Done:
		t.Errorf("a first load gave %s: %s", got.Outcome, got.Message)
	}
}

// checkApplying checks that some entry of newActions applies the Spec, and undoes it for its own rule alone.
func checkApplying(t *testing.T, spec protocol.Spec, sample actionSample) {
	m := sample.newMachine(t)
	applied := m.displace(spec)
	if applied.Outcome != protocol.Done {
		t.Fatalf("applying gave %s: %s", applied.Outcome, applied.Message)
	}
	if !slices.Contains(applied.calls, sample.call) {
		t.Fatalf("no entry of newActions asked the kernel for %q; the calls were %q", sample.call, applied.calls)
	}
	if other := m.undo("another-rule", protocol.Task{Slot: true, Unload: true, Incumbents: []string{spec.Rule}}); len(other.calls) > 0 {
		t.Errorf("undoing another rule made the calls %q", other.calls)
	}
	if undone := m.undo(spec.Rule, unload); undone.Outcome != protocol.Done || len(undone.calls) == 0 {
		t.Errorf("undoing gave %s (%s), with the calls %q", undone.Outcome, undone.Message, undone.calls)
	}
}

func checkDrift(t *testing.T, spec protocol.Spec, sample actionSample) {
	m := sample.newMachine(t)
	m.displace(spec)
	m.wantNoDrift(spec)
	sample.disturb(m)
	if found, err := m.verify(t.Context(), &sysfs.Scanner{Root: m.Sys}, spec); found.drift == "" || err != nil {
		t.Errorf("verifying a disturbed host gave %q, %v; want drift", found.drift, err)
	}
}
