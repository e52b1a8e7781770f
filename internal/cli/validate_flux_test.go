package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestValidateInARepositoryWithVariablesAndSOPS(t *testing.T) {
	const (
		secret    = "ENC[AES256_GCM,data:c2VjcmV0,iv:aXY=,tag:dGFn,type:str]"
		signature = "sops:\n  mac: " + secret + "\n  version: 3.10.2\n"
		configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: rules, labels: {hwrules.io/rules: \"true\"}}\ndata:\n"
		encrypted = configMap + "  a.yaml: " + secret + "\n"
		driver    = `when: "true", driver: {modules: [{name: m}], kernelMappings: [{regexp: ., image: ${REGISTRY}/m:1}]}`
	)
	rule := func(spec string) string {
		return fmt.Sprintf("  b.yaml: |\n    {apiVersion: hwrules.io/v1alpha1, kind: Rule, metadata: {name: b}, spec: {%s}}\n", spec)
	}
	for _, tt := range []struct {
		name, file, says string
		valid, plans     bool
	}{
		{"an image", configMap + rule(driver), "note: ${REGISTRY} is for Flux", true, true},
		{"a default", configMap + rule("expose: {device: zigbee, nodes: [tty], shares: ${N:=2}}"), "valid: 1 Rule", true, true},
		{"a bad default", configMap + rule("expose: {device: zigbee, nodes: [tty], shares: ${N:=two}}"), `shares is "two"`, false, false},
		{"a condition", configMap + rule("when: ${WHEN}, expose: {device: zigbee, nodes: [tty]}"), "6:85: note: ${WHEN}", true, false},
		{"a misspelt field", configMap + rule("expose: {device: zigbee, nodes: [tty], share: ${N}}"), `unknown field "share"`, false, false},
		{"a bad value beside", configMap + rule("expose: {device: zigbee, shares: ${N}, path: dev/x}"), `"dev/x"`, false, false},
		{"a bad name beside", configMap + rule("when: ${WHEN}, expose: {device: nothing, nodes: [tty]}"), `no Device is named "nothing"`, false, false},
		{"our own variable", configMap + rule(strings.Replace(driver, "REGISTRY", "ARCH", 1)), "write that as $(ARCH)", false, true},
		{"a misspelt variable of ours", configMap + rule(strings.Replace(driver, "m:1", "m:$(ARC)", 1)), "unknown variable $(ARC)", false, false},
		{"bad CEL around it", configMap + rule(`when: "hasDevic('${D}')", expose: {device: zigbee, nodes: [tty]}`), "invalid CEL", false, false},
		{"a key like a shell's field", configMap + rule("nodeSelector: {matchLabels: {env: ${E:=prod}}}, expose: {device: zigbee, nodes: [tty]}"), "valid: 1 Rule", true, true},
		{"an error after very many", strings.Repeat("---\n"+configMap+rule("when: ${W}, expose: {device: zigbee}"), 110) + "---\n" + configMap + rule("wen: x"), `"wen"`, false, false},
		{"shipped rules", "shippedRules: [${A:=fuse}, ${B}, '" + secret + "']", "valid: 1 Rule", true, true},
		{"a Secret hides nothing", configMap + rule("expose: {device: mine}") + "---\nkind: " + secret + "\ndata: {}\n" + signature, `no Device is named "mine"`, false, false},
		{"a lost escape", configMap + rule(driver+`, workload: {spec: {containers: [{name: a, image: a, args: [$$(ARCH)]}]}}`), "write $$$$(ARCH)", false, true},
		{"encrypted", encrypted + signature, "5:11: note: this is encrypted with SOPS", true, true},
		{"all encrypted", "apiVersion: " + secret + "\nkind: " + secret + "\nspec: {}\n" + signature, "note: this is encrypted with SOPS", true, true},
		{"an error beside encrypted", encrypted + rule("wen: x") + signature, `unknown field "wen"`, false, false},
		{"a name that may be encrypted", encrypted + rule("expose: {device: mine, nodes: [tty]}") + signature, "unless it is encrypted", true, false},
		{"a misspelt name beside encrypted", encrypted + rule("expose: {device: zigbe, nodes: [tty]}") + signature, `did you mean "zigbee"`, false, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), []byte(tt.file), 0o644))
			output, err := execute("validate", "-R", "--strict", "-f", dir)
			if (err == nil) != tt.valid || !strings.Contains(output, tt.says) {
				t.Errorf("validate: %v\n%s", err, output)
			}
			if output, err := execute("plan", "-R", "--from", t.TempDir(), "-f", dir); (err == nil) != tt.plans {
				t.Errorf("plan: %v\n%s", err, output)
			} else if tt.name == "encrypted" && !strings.Contains(output, "is encrypted and differs") {
				t.Errorf("plan is silent on what it cannot read:\n%s", output)
			}
		})
	}
}
