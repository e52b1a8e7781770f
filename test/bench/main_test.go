// Package bench_test measures hwrules beside its references, in one run, and reports the ratios. See docs/performance.md.
package bench_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

func median[T cmp.Ordered](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

// residentMiB reads a process's resident memory from its /proc status.
func residentMiB(b *testing.B, status string) float64 {
	b.Helper()
	_, rest, _ := strings.Cut(status, "VmRSS:")
	var kiB float64
	_, err := fmt.Sscan(rest, &kiB)
	lab.Check(b, err)
	return kiB / 1024
}

func memoryOf(b *testing.B, p *lab.Process) float64 {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	lab.Check(b, err)
	return residentMiB(b, string(status))
}

// report prints a benchmark's own figures in place of ns/op, which would time its set-up.
func report(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, value := range figures {
		b.ReportMetric(value, unit)
	}
}
