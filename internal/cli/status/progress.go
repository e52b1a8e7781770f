package status

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// progressMeter shows how a rollout is getting on. On a terminal it redraws one line with a bar. In a log it adds a line for each change.
type progressMeter struct {
	out   io.Writer
	shown string
}

func (m *progressMeter) show(report *Report) {
	line, format := display.Printable(report.progress()), "%s\n"
	if width := display.TerminalWidth(m.out); width > 0 {
		// A line that wraps could not be redrawn.
		line, format = fmt.Sprintf("%.*s", width-1, report.bar()+" "+line), "\r\x1b[K%s"
	}
	if line != m.shown {
		_, _ = fmt.Fprintf(m.out, format, line) // Progress is not worth failing for.
		m.shown = line
	}
}

// finish ends the line that was being redrawn.
func (m *progressMeter) finish() {
	if m.shown != "" && display.TerminalWidth(m.out) > 0 {
		_, _ = fmt.Fprintln(m.out)
	}
}

// bar counts the nodes on which every rule has settled.
func (s *Report) bar() string {
	const width = 20
	done := 0
	for _, node := range s.Nodes {
		if node.Step == "" && !slices.ContainsFunc(node.Rules, func(r ruleStatus) bool { return !r.isSettled() }) {
			done++
		}
	}
	filled := width * done / max(1, len(s.Nodes))
	return fmt.Sprintf("[%s%s] %d/%d nodes", strings.Repeat("#", filled), strings.Repeat("-", width-filled), done, len(s.Nodes))
}

// progress is one line: the counts, and what a node that holds a slot is doing.
func (s *Report) progress() string {
	if s.NoController != "" {
		return s.NoController
	}
	var parts []string
	for _, phase := range state.Phases {
		total := 0
		for _, r := range s.Rules {
			total += r.Nodes[phase]
		}
		if total > 0 || phase == state.Ready {
			parts = append(parts, fmt.Sprintf("%d %s", total, strings.ToLower(string(phase))))
		}
	}
	line := strings.Join(parts, ", ")
	if len(s.Unread) > 0 {
		return line + "; the controller has yet to read " + s.Unread[0]
	}
	example := ""
	for _, node := range s.Nodes {
		for _, r := range node.Rules {
			if r.Phase == state.Ready || r.Phase == state.Skipped {
				continue
			}
			if node.Step != "" {
				return fmt.Sprintf("%s; %s, %s: %s", line, node.Name, r.Name, r.Message)
			}
			if example == "" {
				example = fmt.Sprintf("; %s, %s: %s", node.Name, r.Name, r.Message)
			}
		}
	}
	if i := slices.IndexFunc(s.Users, lacksDevice); example == "" && i >= 0 {
		example = fmt.Sprintf("; pod %s: %s", s.Users[i].Pod, s.Users[i].Message)
	}
	if i := slices.IndexFunc(s.Nodes, func(n nodeStatus) bool { return n.AwaitsScan }); example == "" && i >= 0 {
		example = fmt.Sprintf("; %s: %s", s.Nodes[i].Name, notScannedNote)
	}
	return line + example
}
