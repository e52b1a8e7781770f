package display

import (
	"cmp"
	"io"
	"os"

	"golang.org/x/term"
)

// Screen shows one version of a report after another, for --watch.
type Screen struct {
	Out io.Writer
	// Table is false for JSON, whose documents simply follow each other.
	Table, Watching bool
	shown           string
}

// Advance makes way for a report, unless its text is the one that is shown. It clears a terminal.
func (s *Screen) Advance(text string) bool {
	switch {
	case text == s.shown:
		return false
	case !s.Table || !s.Watching:
	case TerminalWidth(s.Out) > 0:
		_, _ = io.WriteString(s.Out, "\x1b[H\x1b[2J") // Writing the report finds a broken pipe.
	case s.shown != "":
		_, _ = io.WriteString(s.Out, "\n")
	}
	s.shown = text
	return true
}

// TerminalWidth returns 0 for anything but a terminal.
func TerminalWidth(out io.Writer) int {
	file, isFile := out.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	return cmp.Or(width, 80)
}
