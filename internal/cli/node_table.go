package cli

import (
	"fmt"
	"slices"
	"strings"
)

// maxRows is the longest table of nodes that is printed in full. In a longer one, nodes with identical cells share a row.
const maxRows = 20

// nodeTable is a table with a row for each node in a small cluster, and for each kind of node in a large one.
type nodeTable struct {
	rows [][]string
	// expanded keeps a row for each node however many there are.
	expanded bool
	// timeColumn, unless it is 0, keeps no rows apart. A shared row shows the earliest.
	timeColumn int
}

func (g *nodeTable) add(node string, cells ...string) {
	g.rows = append(g.rows, append([]string{node}, cells...))
}

func (g *nodeTable) empty() bool { return len(g.rows) == 0 }

// text is "" for a table without rows.
func (g *nodeTable) text(header ...string) string {
	if g.empty() {
		return ""
	}
	return tableText(g.under(header...))
}

// under returns the rows to show, with the header first.
func (g *nodeTable) under(header ...string) [][]string {
	rows := g.rows
	if len(rows) > maxRows && !g.expanded {
		rows = g.merged()
	}
	return append([][]string{header}, rows...)
}

func (g *nodeTable) merged() [][]string {
	var merged [][]string
	index := map[string]int{}
	var others []int
	for _, row := range g.rows {
		key := strings.Join(slices.Concat(row[1:max(1, g.timeColumn)], row[g.timeColumn+1:]), "\x00")
		if i, seen := index[key]; seen {
			if others[i]++; g.timeColumn > 0 {
				merged[i][g.timeColumn] = min(merged[i][g.timeColumn], row[g.timeColumn])
			}
			continue
		}
		index[key] = len(merged)
		merged = append(merged, slices.Clone(row))
		others = append(others, 0)
	}
	for i, n := range others {
		if n > 0 {
			merged[i][0] = fmt.Sprintf("%s and %d more", merged[i][0], n)
		}
	}
	return merged
}
