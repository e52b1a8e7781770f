package gitops_test

import (
	"errors"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab"
)

func TestWhatValidateLeavesToFluxIsSubstitutedOrRefused(t *testing.T) {
	f := newFlux(t, files{"rules/kustomization.yaml": generator(false, "app"), "rules/app.yaml": workloadRule("app", "v1", "")})
	f.eventually(f.runs("app", "v1"))

	f.step("validate accepts a variable, and the cluster refuses it unsubstituted", func() {
		f.commit(files{"rules/app.yaml": workloadRule("app", "${TAG}", "")})
		f.eventually(f.reports(rulesKustomization, "Ready=False", "app.yaml:4:", "${TAG} has not been substituted"), f.runs("app", "v1"))

		binary, err := lab.Binary("hwrules")
		f.check(err)
		output, err := exec.Command(binary, "validate", "--strict", "-f", filepath.Join(f.dir, "rules/app.yaml")).CombinedOutput()
		f.check(errors.Join(err, contains(string(output), "note: ${TAG} is for Flux")))
	})
	f.step("Flux substitutes it, and leaves the dollars that the manual says", func() {
		// The Rule is valid only if the value that arrives matches its pattern.
		const dollars = `, vars: {A: {value: "$$$$ \x24{KEPT}", pattern: '[$]{2} [$][{]KEPT[}]'}}`
		f.commit(files{
			"flux/hwrules.yaml": f.exampleKustomizations() + "  postBuild: {substitute: {TAG: v2}}\n",
			"rules/app.yaml":    workloadRule("app", "${TAG}", dollars),
		})
		f.eventually(f.isReady(rulesKustomization), f.runs("app", "v2"))
	})
}
