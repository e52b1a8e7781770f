package source

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
	"github.com/hwrules/hwrules/internal/node/source/featurefile"
	"github.com/hwrules/hwrules/pkg/label"
)

// report reads the features of every file as NFD does, and says how many files there are.
func (n *node) report() (protocol.NodeReport, int) {
	n.t.Helper()
	files, _ := filepath.Glob(n.path("features.d/[^.]*"))
	features := map[string]string{}
	for _, file := range files {
		data, err := os.ReadFile(file)
		n.must(err)
		if len(data) > featurefile.MaxSize {
			n.t.Errorf("%s has %d bytes", file, len(data))
		}
		for _, part := range strings.Split(string(data), "# +no-label\n")[1:] {
			key, value, _ := strings.Cut(strings.TrimSpace(part), "=")
			features[key] = value
		}
	}
	report, err := protocol.ParseNodeReport(features)
	n.must(err)
	return report, len(files)
}

// loseDevice leaves the report of a running rule whose device is gone.
func (n *node) loseDevice(rule, bootID string) *reportdir.Writer {
	n.must(os.MkdirAll(n.reporter.dir, 0o755))
	writer := reportdir.NewWriter(n.reporter.dir, rule)
	n.t.Cleanup(func() { n.must(writer.Close()) })
	n.must(writer.Put(protocol.RuleReport{Rule: rule, BootID: bootID, Devices: []protocol.ServedDevice{
		{Lost: true, Absence: &protocol.Absence{LeftAt: n.now}, Holders: []protocol.Holder{{Pod: "app"}}},
	}}))
	return writer
}

func (n *node) expectLost(rule string, want int) {
	n.t.Helper()
	labels := n.file.Read().Labels
	if got := label.Lost(labels, rule); got != want || (want > 0 && labels[label.Attention] == "") {
		n.t.Fatalf("the labels are %v, want %d lost", labels, want)
	}
}

func TestARulesReportCountsUntilAWhileAfterItsPod(t *testing.T) {
	n := newNode(t)
	pod := n.loseDevice("zigbee", n.reporter.bootID)
	n.after(time.Second)
	n.after(3 * time.Hour)
	n.expectLost("zigbee", 1)
	if report, _ := n.report(); !report.Expires.After(n.now) {
		t.Errorf("the report expired at %s", report.Expires)
	}

	n.must(pod.Close())
	n.after(time.Second)
	n.after(reportdir.PodGrace - time.Second)
	n.expectLost("zigbee", 1)
	n.after(time.Second)
	n.expectLost("zigbee", 0)
	if report, _ := n.report(); report.NeedsAttention() || !report.Expires.IsZero() || n.file.Read().Labels[label.Attention] != "" {
		t.Errorf("the report is %+v", report)
	}
}

func TestAReportFromAnEarlierBootIsDropped(t *testing.T) {
	n := newNode(t)
	n.must(n.loseDevice("zigbee", "earlier").Close())
	n.after(time.Second)
	n.expectLost("zigbee", 0)
}

func TestABadReportIsNamedAndSetsNoLabel(t *testing.T) {
	for name, content := range map[string]string{
		"cut": `{"rule": "cut"`, "large": strings.Repeat(" ", protocol.MaxNodeReport+1), "other": `{"rule": "another"}`, "a\nb=c": `{"rule": "a\nb=c"}`,
	} {
		n := newNode(t)
		n.loseDevice(name, "")
		n.write(filepath.Join("features.d", protocol.ReportsInFeatureDir, name+".json"), content)
		n.after(time.Second)
		report, _ := n.report()
		labels := n.file.Read().Labels
		maps.DeleteFunc(labels, func(key, _ string) bool { return key == label.Scanned || key == label.Attention })
		if len(report.Rules)+len(labels) > 0 || len(report.Problems) != 1 || !strings.Contains(string(report.Problems[0]), fmt.Sprintf("%q", name)) {
			t.Errorf("%q gave %+v and %v", name, report, labels)
		}
	}
}

func TestALargeInventoryTakesSeveralFilesAndIsThenCut(t *testing.T) {
	var devices []sysfs.Device
	for i := range 220 {
		d := sysfstest.USB(fmt.Sprint("1-", i), "1234", "5678")
		d.ProductName, d.Serial = strings.Repeat("é \n", 40), strings.Repeat("=#", 60)
		devices = append(devices, d)
	}
	n := newNode(t, devices...)
	n.after(time.Second)
	if report, files := n.report(); len(report.Devices) != len(devices) || files < 2 || string(report.Devices[0].Serial) != devices[0].Serial {
		t.Errorf("%d devices in %d files", len(report.Devices), files)
	}

	for i := range devices {
		devices[i].Address = fmt.Sprint("2-", i)
	}
	n.must(n.Plug(devices...))
	n.after(time.Second)
	if report, files := n.report(); len(report.Problems) != 1 || files != 1 {
		t.Errorf("%d files, with the problems %q", files, report.Problems)
	}
}
