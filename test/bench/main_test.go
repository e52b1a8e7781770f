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

func mean(samples []float64) float64 {
	sum := 0.0
	for _, sample := range samples {
		sum += sample
	}
	return sum / float64(len(samples))
}

// memory is a process's, in MiB. What is resident but not private is pages of its executable, which the kernel can drop.
type memory struct{ resident, private, peak float64 }

// parseMemory reads a process's /proc status.
func parseMemory(b *testing.B, status string) memory {
	b.Helper()
	field := func(name string) float64 {
		var kiB float64
		_, rest, _ := strings.Cut(status, name+":")
		_, err := fmt.Sscan(rest, &kiB)
		lab.Check(b, err)
		return kiB / 1024
	}
	return memory{resident: field("VmRSS"), private: field("RssAnon"), peak: field("VmHWM")}
}

func memoryOf(b *testing.B, p *lab.Process) memory {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	lab.Check(b, err)
	return parseMemory(b, string(status))
}

func (m memory) max(other memory) memory {
	return memory{max(m.resident, other.resident), max(m.private, other.private), max(m.peak, other.peak)}
}

// report prints a benchmark's own figures in place of ns/op, which would time its set-up.
func report(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, value := range figures {
		b.ReportMetric(value, unit)
	}
}
