package display

import (
	"fmt"
	"slices"
	"strings"
)

// MaxRows is the longest table of nodes that is printed in full. In a longer one, nodes with identical cells share a row.
const MaxRows = 20

// NodeTable is a table with a row for each node in a small cluster, and for each kind of node in a large one.
type NodeTable struct {
	rows [][]string
	// Expanded keeps a row for each node however many there are.
	Expanded bool
	// timeColumn, unless it is 0, keeps no rows apart. A shared row shows the earliest.
	TimeColumn int
}

func (g *NodeTable) Add(node string, cells ...string) {
	g.rows = append(g.rows, append([]string{node}, cells...))
}

func (g *NodeTable) Empty() bool { return len(g.rows) == 0 }

// Text is "" for a table without rows.
func (g *NodeTable) Text(header ...string) string {
	if g.Empty() {
		return ""
	}
	return Table(g.Under(header...))
}

// Under returns the rows to show, with the header first.
func (g *NodeTable) Under(header ...string) [][]string {
	rows := g.rows
	if len(rows) > MaxRows && !g.Expanded {
		rows = g.merged()
	}
	return append([][]string{header}, rows...)
}

func (g *NodeTable) merged() [][]string {
	var merged [][]string
	index := map[string]int{}
	var others []int
	for _, row := range g.rows {
		key := strings.Join(slices.Concat(row[1:max(1, g.TimeColumn)], row[g.TimeColumn+1:]), "\x00")
		if i, seen := index[key]; seen {
			if others[i]++; g.TimeColumn > 0 {
				merged[i][g.TimeColumn] = min(merged[i][g.TimeColumn], row[g.TimeColumn])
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
