package importer

import (
	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/config/diag"
)

// Summary returns a table each of what was converted, what was left, and what to change in pods.
func (r Result) Summary() string {
	converted, left, changes := [][]string{{"PLACE", "CONVERTED", "INTO"}}, [][]string{{"PLACE", "LEFT", "WHY"}}, [][]string{{"PLACE", "POD", "CHANGE"}}
	for _, c := range r.Converted {
		converted = append(converted, []string{line(c.At), c.What, c.Into})
	}
	for _, l := range r.Left {
		left = append(left, []string{line(l.At), l.What, l.Why})
	}
	for _, c := range r.Changes {
		changes = append(changes, []string{line(c.At), c.Pod, c.Edit})
	}
	var text string
	for _, rows := range [][][]string{converted, left, changes} {
		if len(rows) > 1 {
			text += "\n" + display.Table(rows)
		}
	}
	return text
}

func line(at diag.Position) string {
	at.Column = 0
	return at.String()
}
