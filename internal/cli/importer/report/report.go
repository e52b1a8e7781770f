// Package report holds what an import has to tell: what it converted, what it left, and what to change in pods.
package report

import (
	"fmt"

	"github.com/hwrules/hwrules/internal/config/diag"
)

// Log is what one conversion has to tell. Its warnings are about what was converted but will behave differently.
type Log struct {
	diag.List
	Left []Left
}

// Left is a part of the input that no document stands for.
type Left struct {
	At        diag.Position
	What, Why string
}

// Converted is a part of the input, and the document that stands for it.
type Converted struct {
	At         diag.Position
	What, Into string
}

// Change is an edit that a pod needs in order to use a Rule.
type Change struct {
	At        diag.Position
	Pod, Edit string
}

// Leavef records that something is not carried over, and why.
func (l *Log) Leavef(at diag.Position, what, format string, args ...any) {
	l.Left = append(l.Left, Left{at, what, fmt.Sprintf(format, args...)})
}

// Note adds errors and warnings.
func (l *Log) Note(diags diag.List) { l.List = append(l.List, diags...) }

// Add takes over all of another log.
func (l *Log) Add(other Log) {
	l.Note(other.List)
	l.Left = append(l.Left, other.Left...)
}
