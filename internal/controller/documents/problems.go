package documents

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/controller/kube"
)

// maxProblems bounds the diagnostics that are reported and stored, because they share a ConfigMap with the documents.
const maxProblems = 100

// truncateDiagnostics keeps at most maxProblems. It prefers each file's first error,
// because `hwrules status` needs one to tell a refused file from a file that has not been read yet.
func truncateDiagnostics(diagnostics diag.List) diag.List {
	if len(diagnostics) <= maxProblems {
		return diagnostics
	}
	var firsts, others, warnings diag.List
	refused := map[string]bool{}
	for _, d := range diagnostics {
		switch {
		case d.Warning:
			warnings = append(warnings, d)
		case refused[d.File]:
			others = append(others, d)
		default:
			firsts = append(firsts, d)
			refused[d.File] = true
		}
	}
	return slices.Concat(firsts, others, warnings)[:maxProblems]
}

// Problems is what is wrong with the files.
type Problems struct {
	Events kube.Events

	// lines are stored, so a restart repeats no Event.
	lines  []string
	errors atomic.Int64
}

// Errors counts those that keep files out of force. Any goroutine may call it.
func (p *Problems) Errors() int { return int(p.errors.Load()) }

// report records an Event for each problem that is new.
func (p *Problems) report(diagnostics diag.List) {
	lines := problemLines(diagnostics)
	for i, diagnostic := range truncateDiagnostics(diagnostics) {
		reason := "InvalidDocument"
		if diagnostic.Warning {
			reason = "DocumentWarning"
		}
		if !slices.Contains(p.lines, lines[i]) {
			p.Events.OnFile(diagnostic.File, reason, lines[i])
		}
	}
	p.lines = lines
	faults := slices.DeleteFunc(slices.Clone(diagnostics), func(d diag.Diagnostic) bool { return d.Warning })
	p.errors.Store(int64(len(faults)))
}

func problemLines(diagnostics diag.List) (lines []string) {
	for _, diagnostic := range truncateDiagnostics(diagnostics) {
		lines = append(lines, strings.ReplaceAll(fmt.Sprintf("%.1000s", diagnostic), "\n", " "))
	}
	return lines
}
