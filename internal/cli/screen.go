package cli

import "io"

// screen shows one version of a report after another, for --watch.
type screen struct {
	out io.Writer
	// table is false for JSON, whose documents simply follow each other.
	table, watching bool
	shown           string
}

// advance makes way for a report, unless its text is the one that is shown. It clears a terminal.
func (s *screen) advance(text string) bool {
	switch {
	case text == s.shown:
		return false
	case !s.table || !s.watching:
	case terminalWidth(s.out) > 0:
		_, _ = io.WriteString(s.out, "\x1b[H\x1b[2J") // Writing the report finds a broken pipe.
	case s.shown != "":
		_, _ = io.WriteString(s.out, "\n")
	}
	s.shown = text
	return true
}
