package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/config/lastgood"
)

// badVersion is the driver version that fails to load.
const badVersion = 3

// fastestPace is the highest maxStarting of the rule "driver".
const fastestPace = 3

const soak = 2 * time.Minute

// documents are the rule files, by the knobs that histories turn.
type documents struct {
	driverVersion, pluginVersion, daemonVersion int
	// built has the driver built on each node, and waits gives it a waitFor.
	built, waits bool
	// functions is the number of virtual functions, or 0 for none.
	functions                 int
	unload, driverOff, viaDRA bool
	maxStarting               int
	budget, rdmaMode          string
	// staged puts pool a after the pool canary, and windowed gives it windows.
	staged, windowed bool
	// tested gives the plugin a test and the driver a healthy.
	tested bool
	stack  stack
	// extra is a further file, for scripts.
	extra           string
	broken, deleted map[string]bool
}

func newDocuments() documents {
	return documents{driverVersion: 1, maxStarting: fastestPace, functions: 2, budget: "1", broken: map[string]bool{}, deleted: map[string]bool{}}
}

var fileNames = []string{"driver", "gpu", "mode", "nic", "plugin", "pools", "stick", "vm"}

func document(kind, name, spec string, args ...any) string {
	return fmt.Sprintf("---\napiVersion: hwrules.io/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", kind, name, fmt.Sprintf(spec, args...))
}

func (d documents) files() []lastgood.File {
	const pod = `{spec: {containers: [{name: main, image: "%s"}]}}`
	moreOfA, canary := "", ""
	if d.rdmaMode != "" {
		moreOfA += ", rdmaMode: " + d.rdmaMode
	}
	if d.staged {
		moreOfA += ", after: canary, soak: " + soak.String()
		canary = document("Pool", "canary", `nodeSelector: {matchLabels: {canary: "true"}}`)
	}
	via := map[bool]string{false: "DevicePlugin", true: "DRA"}[d.viaDRA]
	origin := map[bool]string{false: `kernelMappings: [{regexp: "^6", image: "npu:$(KERNEL_XYZ)"}]`, true: `build: {image: builder, source: {path: /npu}}`}[d.built]
	waitFor := map[bool]string{true: ", waitFor: {matchLabels: {app: infer}}"}[d.waits]
	if d.windowed {
		moreOfA += `, windows: [{schedule: "*/20 * * * *", duration: 5m}]`
	}
	test, healthy := "", ""
	if d.tested {
		test, healthy = ", test: {spec: {containers: [{name: main, image: burn-in, resources: {limits: {hwrules.io/npu: 1}}}]}}", ` healthy: "!condition('`+alarm+`')",`
	}
	texts := map[string]string{
		"mode": document("WorkloadMode", "npu", `values: [container, vm], default: container, skipLabel: example.com/skip-npu`),
		"driver": document("Rule", "driver", `when: "hasDevice('npu') && %t", mode: {npu: container},`+healthy+`
  vars: {V: {expression: "annotation('example.com/version', '%d')", pattern: "[0-9]"}},
  driver: {modules: [{name: npu, parameters: {version: $(V)}}], %s},
  rollout: {unload: %t, maxStarting: %d%s}`, !d.driverOff, d.driverVersion, origin, d.unload, d.maxStarting, waitFor),
		"nic": document("Device", "nic", `match: [{pci: {vendor: "15b3"}}]`) +
			document("Rule", "functions", `when: "hasDevice('nic') && %t", sriov: {device: nic, numVFs: %d}`, d.functions > 0, max(1, d.functions)),
		"plugin": document("Rule", "plugin", `when: "hasDevice('npu')", requires: driver, expose: {device: npu, via: %s}, workload: `+pod+test, via, fmt.Sprint("plugin:", d.pluginVersion)),
		"vm": document("Rule", "vfio", `when: "hasDevice('npu')", mode: {npu: vm}, vfio: {device: npu}`) +
			document("Rule", "sandbox", `when: "hasDevice('npu')", mode: {npu: vm}, requires: vfio,
  vars: {V: {expression: "annotation('example.com/sandbox')", pattern: "[0-9]?"}}, workload: `+pod, "sandbox$(V)"),
		"gpu": document("Rule", "gpu", `when: "hasDevice('nvidia-gpu')", after: sticks, driver: {installer: {image: setup}, daemon: `+pod+`},
  rollout: {resources: ["example.com/*"]}`, fmt.Sprint("gpu:", d.daemonVersion)),
		"stick": document("Rule", "stick", `when: "hasDevice('conbee')", group: sticks, driver: {modules: [{name: serial, parameters: {version: 1}}]}`) +
			document("Rule", "stick-beta", `when: "hasDevice('conbee') && label('beta') == 'true'", group: sticks, priority: 1,
  driver: {modules: [{name: serial, parameters: {version: 2}}]}, rollout: {unload: true}`),
		"pools": document("Pool", "a", `nodeSelector: {matchLabels: {a: "true"}}, maxUnavailable: %s%s`, d.budget, moreOfA) + canary +
			document("Pool", "b", `nodeSelector: {matchLabels: {b: "true"}}`),
	}
	if d.stack.present {
		texts["stack"] = d.stack.text()
	}
	if d.extra != "" {
		texts["extra"] = d.extra
	}
	var files []lastgood.File
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if d.broken[name] {
			texts[name] += "oops: [\n"
		}
		if !d.deleted[name] {
			files = append(files, lastgood.File{Name: name + ".yaml", Data: []byte(texts[name])})
		}
	}
	return files
}
