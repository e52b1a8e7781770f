package importer

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/hwrules/hwrules/internal/cli/lint"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// origin ties the lines of a document in the output to the place that it stands for.
type origin struct {
	id
	at       diag.Position
	lastLine int
}

func (im *importer) write(document id, at diag.Position, data []byte) {
	lines := bytes.Count(data, []byte("\n"))
	if n := len(im.origins); n > 0 {
		lines += im.origins[n-1].lastLine
	}
	im.Documents, im.origins = append(im.Documents, data...), append(im.origins, origin{document, at, lines})
}

// checkOutput passes on what `hwrules validate` would say of the output, at the places in the input.
func (im *importer) checkOutput() {
	if len(im.origins) == 0 {
		return
	}
	// An NFD rule's Device has been checked already, entry by entry.
	said := map[[2]string]bool{}
	for _, note := range im.log.List {
		said[[2]string{note.File, note.Message}] = true
	}
	_, diags := lint.Load([]yamldoc.File{{Name: "<stdout>", Data: im.Documents}})
	for _, d := range diags {
		i, _ := slices.BinarySearchFunc(im.origins, d.Line, func(o origin, line int) int { return o.lastLine - line })
		if o := im.origins[min(i, len(im.origins)-1)]; !said[[2]string{o.at.File, d.Message}] {
			d.Position, d.Message = o.at, fmt.Sprintf("in the %s %s: %s", o.kind, o.name, d.Message)
			im.log.Note(diag.List{d})
		}
	}
}
