package bench_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/test/internal/figures"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// Each node is a server with eight GPUs and two sticks, among the other functions of its chipset.
const listedPerNode, othersPerNode = 10, 190

func serverReport(node *corev1.Node) protocol.NodeReport {
	report := protocol.NodeReport{Version: protocol.NodeReportVersion, Node: node.Name, BootID: node.Status.NodeInfo.BootID}
	for i := range listedPerNode + othersPerNode {
		address := fmt.Sprintf("0000:%02x:00.0", i)
		device, matches := sysfstest.PCI(address, "8086", "09a2", "0880"), []string(nil)
		switch {
		case i < 2:
			device = sysfstest.USB(fmt.Sprint("1-", i+1), "1209", "0001")
			device.ProductName = "Weather station"
		case i < listedPerNode:
			device, matches = sysfstest.PCI(address, "10de", "2330", "0302"), []string{"nvidia-gpu"}
		}
		report.Devices = append(report.Devices, protocol.Present(device, sysfs.HostUses{}, matches))
	}
	return report
}

// publishReports gives each node the features that a real nfd-worker finds on this machine, and a report among them.
func (x *bench) publishReports() {
	master, err := x.StartNFDMaster(x.b.Context())
	lab.Check(x.b, err)
	master.Stop()
	found := x.realFeatures()
	lab.Check(x.b, x.Client.RESTClient().Delete().AbsPath(nodeFeatures, found.Name).Do(x.b.Context()).Error())
	x.eachNode(func(ctx context.Context, node *corev1.Node) error {
		spec := found.Spec
		spec.Features.Attributes = maps.Clone(spec.Features.Attributes)
		spec.Features.Attributes["local.feature"] = nfd.AttributeFeatureSet{Elements: serverReport(node).Features()}
		return x.createFeatures(ctx, node, nfd.NodeFeature{TypeMeta: found.TypeMeta, Spec: spec})
	})
}

// outputAndMemory reads the memory while the command waits to write more than a pipe holds. The peak that wait reports would include this process's.
func outputAndMemory(b *testing.B, cmd *exec.Cmd) (string, figures.Memory) {
	cmd.Stderr = os.Stderr
	pipe, err := cmd.StdoutPipe()
	lab.Check(b, errors.Join(err, cmd.Start()))
	reader := bufio.NewReader(pipe)
	_, err = reader.Peek(1)
	lab.Check(b, err)
	status, statusErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	output, err := io.ReadAll(reader)
	lab.Check(b, errors.Join(statusErr, err, cmd.Wait()))
	return string(output), figures.ParseMemory(b, string(status))
}

func BenchmarkDevicesOn1000Nodes(b *testing.B) {
	const mostMiB = 200
	hwrules, err := lab.Binary("hwrules")
	lab.Check(b, err)
	x := newBench(b, 1000)
	x.publishReports()

	measure := func(perNode int, row string, args ...string) (seconds, peakMiB float64) {
		began := time.Now()
		output, memory := outputAndMemory(b, exec.Command(hwrules, append([]string{"devices", "--kubeconfig", x.Kubeconfig}, args...)...))
		if rows := strings.Count(output, row); rows != perNode*len(x.nodes) {
			b.Fatalf("devices %v lists %d, want %d", args, rows, perNode*len(x.nodes))
		}
		return time.Since(began).Seconds(), memory.Peak
	}
	seconds, tableMiB := measure(listedPerNode, "\nnode-")
	_, jsonMiB := measure(listedPerNode, `"node": `, "-o", "json")
	_, allMiB := measure(listedPerNode+othersPerNode, "\nnode-", "--all")
	figures.Report(b, map[string]float64{"s": seconds, "peak-MiB": tableMiB, "json-peak-MiB": jsonMiB, "all-peak-MiB": allMiB})
	if max(tableMiB, jsonMiB) > mostMiB {
		b.Errorf("it takes %.0f MiB, and %.0f for JSON; expected at most %d", tableMiB, jsonMiB, mostMiB)
	}
}
