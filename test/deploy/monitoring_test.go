package deploy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab"
)

func promtool(t *testing.T, args ...string) {
	t.Helper()
	lab.Check(t, lab.Installed("promtool"))
	_, err := lab.Output(exec.Command(lab.Root(".tools/promtool/root/usr/bin/promtool"), args...))
	lab.Check(t, err)
}

// The chart has a copy, because some tools drop a link as they fetch it.
func TestTheChartsAlertsAreTheShippedOnes(t *testing.T) {
	const copied = "deploy/chart/alerts.yaml"
	_, alerts, _ := strings.Cut(read(t, "deploy/alerts.yaml"), "\n")
	want := "# Copied from deploy/alerts.yaml by `go test ./test/deploy -run ChartsAlerts -update`. Do not edit.\n" + alerts
	if *update {
		lab.Check(t, os.WriteFile(lab.Root(copied), []byte(want), 0o644))
	}
	expect(t, copied, read(t, copied), want)
}

func TestAlertsAreQuietInAClosedWindow(t *testing.T) {
	promtool(t, "test", "rules", "testdata/alerts_test.yaml")
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	lab.Check(t, json.Unmarshal([]byte(read(t, "deploy/dashboard.json")), &dashboard))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: query_%d_%d, expr: %q}\n", i, j, target.Expr)
		}
	}
	if !strings.Contains(rules, "hwrules_") {
		t.Fatal("the dashboard has no query")
	}
	file := filepath.Join(t.TempDir(), "rules.yaml")
	lab.Check(t, os.WriteFile(file, []byte(rules), 0o644))
	promtool(t, "check", "rules", file)
}

func TestMonitoringUsesOnlyDocumentedMetrics(t *testing.T) {
	manual := read(t, "docs/operating.md")
	for _, file := range []string{"deploy/alerts.yaml", "deploy/dashboard.json"} {
		for _, metric := range regexp.MustCompile(`hwrules_\w+`).FindAllString(read(t, file), -1) {
			if !regexp.MustCompile("`" + strings.TrimSuffix(metric, "_bucket") + "[{`]").MatchString(manual) {
				t.Errorf("%s uses %s, which the manual does not list", file, metric)
			}
		}
	}
}
