package cli

import (
	"os"
	"strings"
	"testing"
)

func TestValidateNamesTheTolerationsThatAModuleLacks(t *testing.T) {
	for tolerations, says := range map[string]string{
		"[{key: hwrules.io/draining, operator: Exists}]": "1:1: warning: KMM takes Module gasket off a node that hwrules drains or starts; add {key: hwrules.io/starting,",
		"[{effect: NoExecute, operator: Exists}]":        "add {key: hwrules.io/draining,",
		"[{operator: Exists}]":                           "",
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(dir+"/module.yaml", []byte("apiVersion: kmm.sigs.x-k8s.io/v1beta1\nkind: Module\nmetadata: {name: gasket}\nspec: {tolerations: "+tolerations+"}"), 0o644))
		output, err := execute("validate", "-R", "-f", dir)
		if err != nil || !strings.Contains(output, says) || strings.Contains(output, "KMM") != (says != "") {
			t.Errorf("with %s: %v\n%s", tolerations, err, output)
		}
	}
}
