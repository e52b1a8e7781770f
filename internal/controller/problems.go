package controller

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/config/diag"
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

// reportProblems records an Event for each new problem. The list is stored, so a restart repeats none.
func (l *leader) reportProblems(diagnostics diag.List) {
	var problems []string
	for _, diagnostic := range truncateDiagnostics(diagnostics) {
		reason := "InvalidDocument"
		if diagnostic.Warning {
			reason = "DocumentWarning"
		}
		line := strings.ReplaceAll(fmt.Sprintf("%.1000s", diagnostic), "\n", " ")
		if !slices.Contains(l.documents.problems, line) {
			l.recordFileEvent(diagnostic.File, reason, line)
		}
		problems = append(problems, line)
	}
	l.documents.problems = problems
	faults := slices.DeleteFunc(slices.Clone(diagnostics), func(d diag.Diagnostic) bool { return d.Warning })
	l.monitor.documentErrors.Set(float64(len(faults)))
}
