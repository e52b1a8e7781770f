package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/cli/lint"
	"github.com/hwrules/hwrules/internal/config/lastgood"
	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/test/internal/figures"
)

// reportGrowth times the work for a number of inputs, and for ten times as many.
func reportGrowth(b *testing.B, count int, prepare func(count int) (work func())) {
	small, large := prepare(count), prepare(10*count)
	var smallRuns, largeRuns []float64
	for range 9 {
		// One small run alone would end before any of its garbage is collected.
		smallRuns = append(smallRuns, milliseconds(func() {
			for range 10 {
				small()
			}
		})/10)
		largeRuns = append(largeRuns, milliseconds(large))
	}
	few, many := figures.Median(smallRuns), figures.Median(largeRuns)
	figures.Report(b, map[string]float64{"few-ms": few, "many-ms": many, "ratio": many / few})
}

func BenchmarkRefusedFiles(b *testing.B) {
	for kind, refused := range docs.RefusedFiles {
		b.Run(kind, func(b *testing.B) {
			reportGrowth(b, 100, func(count int) func() {
				files := refused(count)
				state, result := lastgood.Next(nil, files, time.Now(), time.Minute, nil)
				if len(result.Diagnostics) != count {
					b.Fatalf("%d errors for %d refused files", len(result.Diagnostics), count)
				}
				// A new file has all the refused ones judged again.
				files = append(files, lastgood.File{Name: "new.yaml", Data: []byte(docs.Rule("new", "nodeSelector: {}", docs.Workload))})
				return func() { lastgood.Next(state, files, time.Now(), time.Minute, nil) }
			})
		})
	}
}

func BenchmarkChainOfPools(b *testing.B) {
	reportGrowth(b, 90, func(count int) func() {
		text := docs.Document("Pool", "p0", "nodeSelector: {matchLabels: {stage: s0}}")
		for i := 1; i < count; i++ {
			text += docs.Document("Pool", fmt.Sprint("p", i), fmt.Sprintf("nodeSelector: {matchLabels: {stage: s%d}}, after: p%d", i, i-1))
		}
		return func() {
			if _, diags := lint.Load([]lastgood.File{{Name: "pools.yaml", Data: []byte(text)}}); len(diags) > 0 {
				b.Fatal(diags)
			}
		}
	})
}
