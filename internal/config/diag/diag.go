// Package diag carries errors and warnings about input, each tied to a place in a file.
package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Position is a place in a file. Line and Column count from 1; 0 means unknown.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

func (p Position) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Compare orders by file, line and column.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.File, other.File), cmp.Compare(p.Line, other.Line), cmp.Compare(p.Column, other.Column))
}

// Diagnostic says what is wrong at a place, and what was expected.
type Diagnostic struct {
	Position
	Warning bool `json:"warning,omitempty"`
	// Note marks a warning that calls for no change. It says what could not be checked.
	Note bool `json:"note,omitempty"`
	// Unresolved marks an error that may be gone in the cluster, where variables are substituted and files decrypted.
	Unresolved bool   `json:"-"`
	Message    string `json:"message"`
}

func (d Diagnostic) String() string {
	switch {
	case d.Note:
		return fmt.Sprintf("%s: note: %s", d.Position, d.Message)
	case d.Warning:
		return fmt.Sprintf("%s: warning: %s", d.Position, d.Message)
	}
	return fmt.Sprintf("%s: %s", d.Position, d.Message)
}

// IsWarning reports whether a line that Diagnostic.String gave is a warning. The message may quote anything.
func IsWarning(line string) bool {
	_, message, _ := strings.Cut(line, ": ")
	return strings.HasPrefix(message, "warning: ")
}

// IsIn reports whether such a line is about a file, or about one embedded in it, which is named file[key].
func IsIn(line, file string) bool {
	return strings.HasPrefix(line, file+":") || strings.HasPrefix(line, file+"[")
}

// List collects diagnostics, so that one run reports every fault.
type List []Diagnostic

// Errorf adds an error.
func (l *List) Errorf(at Position, format string, args ...any) {
	*l = append(*l, Diagnostic{Position: at, Message: fmt.Sprintf(format, args...)})
}

// Warnf adds a warning.
func (l *List) Warnf(at Position, format string, args ...any) {
	*l = append(*l, Diagnostic{Position: at, Warning: true, Message: fmt.Sprintf(format, args...)})
}

// Notef adds a note.
func (l *List) Notef(at Position, format string, args ...any) {
	*l = append(*l, Diagnostic{Position: at, Warning: true, Note: true, Message: fmt.Sprintf(format, args...)})
}

// Has reports whether the list holds a certain message.
func (l List) Has(message string) bool {
	return slices.ContainsFunc(l, func(d Diagnostic) bool { return d.Message == message })
}

// HasWarnings reports whether the list holds more than notes.
func (l List) HasWarnings() bool {
	return slices.ContainsFunc(l, func(d Diagnostic) bool { return !d.Note })
}

// UnresolvedAsNotes is for a caller that only checks the documents, and so needs no values.
func (l List) UnresolvedAsNotes() List {
	noted := slices.Clone(l)
	for i, d := range noted {
		if d.Unresolved {
			noted[i].Warning, noted[i].Note = true, true
		}
	}
	return noted
}

// HasErrors reports whether the list holds more than warnings.
func (l List) HasErrors() bool {
	return slices.ContainsFunc(l, func(d Diagnostic) bool { return !d.Warning })
}

// WithoutWarningsAtErrors drops each warning whose position also has an error.
func (l List) WithoutWarningsAtErrors() List {
	faulty := map[Position]bool{}
	for _, d := range l {
		faulty[d.Position] = faulty[d.Position] || !d.Warning
	}
	return slices.DeleteFunc(slices.Clone(l), func(d Diagnostic) bool { return d.Warning && faulty[d.Position] })
}
