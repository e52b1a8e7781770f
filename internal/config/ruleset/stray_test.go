package ruleset_test

import (
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

func mounting(mount, container string) string {
	return workload("volumes: [{name: v, emptyDir: {}}]", "volumeMounts: [{name: v, "+mount+"}], "+container)
}

func TestWhatWouldDoNothingIsRefusedButStaysInForceIfStored(t *testing.T) {
	const stray, noModules = "$(ARCH) is not replaced here", "rebootIfNeeded reboots only to reload"
	for _, tc := range [][2]string{
		{workload("volumes: [{name: v, configMap: {name: §'c-$(ARCH)'}}]", ""), stray},
		{workload("volumes: [{name: v, image: {reference: §'i:$(TYPO)'}}]", ""), "$(TYPO) is not replaced here"},
		{workload("volumes: [{name: v, hostPath: {path: §'/$(ARCH)'}}]", ""), "variables are not substituted in path"},
		{mounting("mountPath: §'/lib/$(ARCH)'", ""), stray},
		{mounting("mountPath: /m, subPath: §'$(ARCH)'", "env: [{name: ARCH, value: x}]"), stray},
		{mounting("mountPath: /m, subPathExpr: §'$(ARCH)'", ""), stray},
		{workload("", "workingDir: §'/$(ARCH)'"), stray},
		{workload("", "readinessProbe: {exec: {command: [test, §'$(ARCH)']}}"), stray},
		{workload("", "readinessProbe: {httpGet: {port: 80, path: §'/$(ARCH)'}}, env: [{name: ARCH, value: x}]"), stray},
		{workload("", "lifecycle: {preStop: {exec: {command: §'$(ARCH)'}}}"), stray},
		{workload("", "env: [{name: E, valueFrom: {secretKeyRef: {name: s, key: §'$(ARCH)'}}}]"), stray},
		{driver("installer: {image: i, workingDir: §'/$(ARCH)'}"), stray},
		{driver("modules: [{name: m}], kernelMappings: [{literal: §'6.1-$(ARCH)'}]"), stray},
		{building("{image: i, source: {path: /src}, directory: §'$(ARCH)'}"), stray},
		{ruleWith("a", "vars: {A: {value: a}, B: {value: §'$(A)/b'}}"), "$(A) is not replaced here"},
		{document("Rule", "a", "when: true, driver: {installer: {image: i}}, rollout: {rebootIfNeeded: §true}"), noModules},
		{document("Rule", "a", "when: true, driver: {remove: m}, rollout: {rebootIfNeeded: §true}"), noModules},
		{document("Rule", "a", "when: true, vfio: {device: hailo}, rollout: {rebootIfNeeded: §true}"), noModules},
	} {
		reports(t, tc[0], tc[1])
		documents, diags := ruleset.ParseStored(yamldoc.File{Name: "f", Data: []byte(strings.Replace(tc[0], "§", "", 1))})
		if len(documents) != 1 || len(diags) != 1 || !diags[0].Warning {
			t.Errorf("once stored, %s gave %d documents and %v", tc[0], len(documents), diags)
		}
	}
	reports(t, document("Rule", "a", "when: true, driver: {installer: {image: i}}, rollout: {unload: §true}"), "warning: unload has no effect")
}

func TestVariablesThatSomethingReplacesAreAccepted(t *testing.T) {
	const env = "env: [{name: ARCH, value: '$(ARCH)'}]"
	for _, text := range []string{
		workload("", "command: '$(ARCH)', args: [a, '$(ARCH)', '$(OWN)'], "+env),
		mounting("mountPath: /m, subPathExpr: '$(ARCH)/$(POD)'", env),
		mounting("mountPath: /m, subPathExpr: '$(ARCH)'", "envFrom: [{configMapRef: {name: c}}]"),
		workload("", "livenessProbe: {exec: {command: [test, '$(ARCH)']}}, "+env),
		workload("", "lifecycle: {preStop: {exec: {command: [sh, -c, 'kill $(pidof x) $(hostname)']}}}"),
		driver("modules: [{name: m, parameters: {p: '$(ARCH)'}}], kernelMappings: [{regexp: ., image: 'i:$(ARCH)'}], installer: {image: 'i:$(ARCH)', args: '$(ARCH)'}"),
		building("{image: 'i:$(ARCH)', source: {path: '/$(ARCH)'}, setup: 'a $(ARCH)', command: [b, '$(ARCH)'], env: {E: '$(ARCH)'}, patches: ['@@ $(ARCH)']}"),
	} {
		if _, diags := load(text); diags != "" {
			t.Errorf("%s got %s", text, diags)
		}
	}
}
