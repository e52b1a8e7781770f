package controller

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/controller/objects"
)

// maxProblems bounds what is stored and told about the files, which shares a ConfigMap with the documents.
const maxProblems = 100

// mostPressing puts each file's first error before all else, because that is how `status` knows a refused file from an unread one.
func mostPressing(diagnostics diag.List) diag.List {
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
			firsts, refused[d.File] = append(firsts, d), true
		}
	}
	return slices.Concat(firsts, others, warnings)[:maxProblems]
}

// reportProblems tells each problem once, restarts included.
func (l *leader) reportProblems(diagnostics diag.List) {
	var problems []string
	for _, diagnostic := range mostPressing(diagnostics) {
		reason := "InvalidDocument"
		if diagnostic.Warning {
			reason = "DocumentWarning"
		}
		line := strings.ReplaceAll(fmt.Sprintf("%.1000s", diagnostic), "\n", " ")
		if !slices.Contains(l.documents.problems, line) {
			l.tellFile(diagnostic.File, reason, line)
		}
		problems = append(problems, line)
	}
	l.documents.problems = problems
	faults := slices.DeleteFunc(slices.Clone(diagnostics), func(d diag.Diagnostic) bool { return d.Warning })
	l.monitor.documentErrors.Set(float64(len(faults)))
}

// tellFile logs a warning, and records it on the file's ConfigMap if it has one.
func (l *leader) tellFile(file, reason, message string) {
	slog.Warn(message, "reason", reason)
	if name, ok := objects.ConfigMapOf(file); ok {
		if configMap := cached[corev1.ConfigMap](l.caches.configMaps, l.namespace, name); configMap != nil {
			l.recorder.Event(configMap, corev1.EventTypeWarning, reason, message)
		}
	}
}
