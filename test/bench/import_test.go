package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/importer"
	"github.com/hwrules/hwrules/internal/cli/rulefiles"
)

const mountingRelease = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: app-%[1]d}
spec:
  chart: {spec: {chart: app-template, version: 3.7.3}}
  values:
    controllers:
      main:
        containers:
          app:
            image: {repository: example.com/app, tag: "1.%[1]d"}
            env: {TZ: UTC, PORT: 8080}
            resources: {requests: {cpu: 10m}, limits: {memory: 256Mi}}
    service: {app: {controller: main, ports: {http: {port: 8080}}}}
    persistence:
      config: {existingClaim: app-%[1]d}
`

// writeApps writes three files for each application. One application in ten mounts a stick of its own.
func writeApps(b *testing.B, apps int) (dir string) {
	dir = b.TempDir()
	for i := range apps {
		release := fmt.Sprintf(mountingRelease, i)
		if i%10 == 0 {
			release += fmt.Sprintf("      stick: {type: hostPath, hostPath: /dev/serial/by-id/usb-Acme_Stick_%08d-if00}\n", i)
		}
		folder := filepath.Join(dir, fmt.Sprint("app-", i))
		if err := os.Mkdir(folder, 0o755); err != nil {
			b.Fatal(err)
		}
		for name, text := range map[string]string{
			"release.yaml":       release,
			"kustomization.yaml": "kind: Kustomization\nresources: [release.yaml, claim.yaml]\n",
			"claim.yaml":         "kind: PersistentVolumeClaim\nspec: {resources: {requests: {storage: 1Gi}}}\n",
		} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644); err != nil {
				b.Fatal(err)
			}
		}
	}
	return dir
}

func BenchmarkImportRepository(b *testing.B) {
	reportGrowth(b, 100, func(apps int) func() {
		cmd := &cobra.Command{}
		files := rulefiles.AddRecursiveFlag(cmd)
		if err := cmd.ParseFlags([]string{"-R", "-f", writeApps(b, apps)}); err != nil {
			b.Fatal(err)
		}
		return func() {
			result := importer.Import(files.Read(cmd))
			if got := strings.Count(result.Summary(), "remove the volume"); got != apps/10 || result.Notes.HasErrors() {
				b.Fatalf("%d of %d pods were converted: %v", got, apps/10, result.Notes)
			}
		}
	})
}
