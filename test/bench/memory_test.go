package bench_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/test/internal/figures"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// memoryRest lets each heap grow to the size at which it is collected.
const memoryRest = 90 * time.Second

// BenchmarkFiveRules has hwrules and the peer serve the same five devices.
func BenchmarkFiveRules(b *testing.B) {
	g := installedGuest(b)
	products := map[string]string{"unfollowed": "0003", "first": "0004", "second": "0005", "exits": "0006", "hangs": "0007"}
	g.exec("modprobe", "cdc_acm")
	var peerDevices []string
	for name, product := range products {
		g.plugUntilTheEnd(guest.USB{Vendor: "1209", Product: product})
		peerDevices = append(peerDevices, peerUSB(name, product))
	}
	g.startPeer(peerDevices...)
	for name := range products {
		g.awaitAllocatable(corev1.ResourceName("hwrules.io/"+name), 1)
		g.awaitAllocatable(corev1.ResourceName(peerDomain+name), 1)
	}
	time.Sleep(memoryRest)

	all := g.processes()
	plugins, peer := all.running("hwrules-apply expose"), all.running(peerProgram)
	if len(plugins) != len(products) || len(peer) != 1 {
		b.Fatalf("%d plugins and %d peers run, want %d and 1", len(plugins), len(peer), len(products))
	}
	// The source adds no shim, since it is in nfd-worker's pod.
	rules, source, peerPod := all.podsOf(plugins).pss(), all.running("hwrules-source").pss(), all.podsOf(peer).pss()
	figures.Report(b, map[string]float64{
		"hwrules-MiB": rules + source, "rules-MiB": rules, "plugins-MiB": plugins.pss(), "source-MiB": source,
		"peer-MiB": peerPod, "peer-plugin-MiB": peer.pss(), "hwrules/peer": (rules + source) / peerPod,
	})
}

// process is one of the guest's.
type process struct {
	id, parent int
	// pssKiB divides each page among the processes that share it.
	pssKiB float64
	// command is the program's name and its first argument.
	command string
}

type processes []process

func (g guestBench) processes() (all processes) {
	script, err := os.ReadFile("testdata/list-processes.sh")
	lab.Check(g.b, err)
	for line := range strings.Lines(g.exec("sh", "-c", string(script))) {
		var p process
		numbers, command, _ := strings.Cut(line, ":")
		_, err := fmt.Sscan(numbers, &p.id, &p.parent, &p.pssKiB)
		lab.Check(g.b, err)
		p.command = command
		all = append(all, p)
	}
	return all
}

func (all processes) where(test func(process) bool) processes {
	return slices.DeleteFunc(slices.Clone(all), func(p process) bool { return !test(p) })
}

func (all processes) running(command string) processes {
	return all.where(func(p process) bool { return strings.HasPrefix(p.command, command) })
}

// podsOf returns the shims that started some containers, and all their children. That includes each pod's pause process.
func (all processes) podsOf(containers processes) processes {
	return all.where(func(p process) bool {
		return slices.ContainsFunc(containers, func(c process) bool { return p.id == c.parent || p.parent == c.parent })
	})
}

// pss is in MiB.
func (all processes) pss() (sum float64) {
	for _, p := range all {
		sum += p.pssKiB / 1024
	}
	return sum
}

// memoryOf returns the resident memory of the one process that runs a command, in MiB.
func (g guestBench) memoryOf(command string) float64 {
	found := g.processes().running(command)
	if len(found) != 1 {
		g.b.Fatalf("%d processes run %s, want 1", len(found), command)
	}
	return figures.ParseMemory(g.b, g.exec("cat", fmt.Sprintf("/proc/%d/status", found[0].id))).Resident
}
