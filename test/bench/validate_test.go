package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/cli"
	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const appRelease = `
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: app-%[1]d}
spec:
  values:
    containers:
      app:
        image: registry.example.com/app-%[1]d:1
        resources: {limits: {memory: 1Gi, %[2]s: 1}}
`

// writeRepository writes a folder for each application. Of every ten, one has a stick with a Rule of its own, and one misspells that stick's resource.
func writeRepository(b *testing.B, apps int) string {
	dir := b.TempDir()
	write := func(app int, name, text string) {
		folder := filepath.Join(dir, fmt.Sprint("team-", app/10), fmt.Sprint("app-", app))
		lab.Check(b, os.MkdirAll(folder, 0o755))
		lab.Check(b, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
	}
	write(0, "values.yaml", "shippedRules: [coral-usb]")
	for app := range apps {
		resource, stick := "hwrules.io/coral-usb", fmt.Sprint("stick-", app/10)
		switch app % 10 {
		case 0:
			resource = "hwrules.io/" + stick
			write(app, "rule.yaml", docs.Document("Device", stick, fmt.Sprintf(`match: [{usb: {vendor: "1209", product: "0001", serial: %s}}]`, stick))+
				docs.Rule(stick, fmt.Sprintf(`when: "hasDevice('%s')"`, stick), fmt.Sprintf("expose: {device: %s}", stick)))
		case 1:
			resource = "hwrules.io/s" + stick
		}
		write(app, "release.yaml", fmt.Sprintf(appRelease, app, resource))
		write(app, "kustomization.yaml", "resources: [release.yaml]")
	}
	return dir
}

func BenchmarkValidateRepository(b *testing.B) {
	reportGrowth(b, 500, func(apps int) func() {
		dir := writeRepository(b, apps)
		return func() {
			var output strings.Builder
			cmd := cli.NewCommand()
			cmd.SetArgs([]string{"validate", "-R", "-f", dir})
			cmd.SetOut(&output)
			cmd.SetErr(&output)
			if err := cmd.ExecuteContext(b.Context()); err != nil || strings.Count(output.String(), "did you mean") != apps/10 {
				b.Fatalf("%v\n%s", err, lab.Tail(output.String(), 10))
			}
		}
	})
}
