package status

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// maxMatrixRules is how many columns of rules fit a terminal.
const maxMatrixRules = 6

// Text shows a row for each node in a small cluster, and counts for each rule in a large one.
func (s *Report) Text(all bool) string {
	if s.neverRan {
		return s.filesText()
	}
	overview := s.countsText
	if len(s.Nodes) > 0 && len(s.Nodes) <= display.MaxRows && len(s.Rules) <= maxMatrixRules {
		overview = s.matrixText
	}
	sections := []string{overview(), s.revisionsText(all), s.waitsText(all), s.usersText(all), s.editsText(all), s.poolsText(), s.filesText()}
	return strings.Join(slices.DeleteFunc(sections, func(section string) bool { return section == "" }), "\n")
}

func (s *Report) filesText() string {
	var out strings.Builder
	for _, line := range slices.Concat(s.Problems, s.warnings) {
		out.WriteString(display.Printable(line) + "\n")
	}
	for _, file := range s.Unread {
		out.WriteString(display.Printable(file) + ": the controller has not read this version yet\n")
	}
	if s.NoController != "" {
		out.WriteString(display.Printable(s.NoController) + "\n")
	}
	if s.Withdrawn {
		out.WriteString("Every rule is withdrawn by `hwrules uninstall --undo`.\n")
	}
	return out.String()
}

func (s *Report) matrixText() string {
	rows := [][]string{{"NODE"}}
	for _, r := range s.Rules {
		rows[0] = append(rows[0], r.Name)
	}
	for _, node := range s.Nodes {
		row := slices.Repeat([]string{"-"}, len(rows[0]))
		row[0] = node.Name
		for _, r := range node.Rules {
			row[1+slices.Index(rows[0][1:], r.Name)] = string(r.countedPhase())
		}
		rows = append(rows, row)
	}
	return display.Table(rows)
}

func (s *Report) countsText() string {
	if len(s.Rules) == 0 {
		return "No rules are in force.\n"
	}
	rows := [][]string{{"RULE"}}
	for _, phase := range state.Phases {
		rows[0] = append(rows[0], strings.ToUpper(string(phase)))
	}
	for _, r := range s.Rules {
		row := []string{r.Name}
		for _, phase := range state.Phases {
			row = append(row, strconv.Itoa(r.Nodes[phase]))
		}
		rows = append(rows, row)
	}
	return display.Table(rows)
}

func (s *Report) waitsText(all bool) string {
	waits := display.NodeTable{Expanded: all, TimeColumn: 5}
	// Messages may name a node's own pod, and so all differ. Show only the first few for each rule and reason.
	shown := map[string][]string{}
	add := func(node, rule string, status state.Status, version string, since time.Time) {
		kind := rule + " " + string(status.Reason)
		if len(shown[kind]) < display.MaxRows/2 && !slices.Contains(shown[kind], status.Message) {
			shown[kind] = append(shown[kind], status.Message)
		}
		if !all && !slices.Contains(shown[kind], status.Message) {
			status.Message = "other messages; --all shows each"
		}
		waits.Add(node, rule, string(status.Phase), display.OrDash(string(status.Reason)), display.OrDash(version), sinceText(since), status.Message)
	}
	for _, node := range s.Nodes {
		for _, r := range node.Rules {
			running := cmp.Or(r.Version, r.Revision)
			if r.Health.Alert() >= state.Warns {
				add(node.Name, r.Name, r.Health.Status, running, r.Health.Since)
			}
			if (r.Phase != state.Ready || r.Message != "") && !r.onlyForUser {
				add(node.Name, r.Name, r.Status, r.versionText(), r.Since)
			}
		}
		for _, note := range node.Notes {
			waits.Add(node.Name, "-", "Note", "-", "-", "-", note)
		}
	}
	return waits.Text("NODE", "RULE", "STATE", "REASON", "VERSION", "SINCE", "WHY")
}

// versionText gives "570", or "570 → 580" on the way to another. Revisions stand in for versions that would not differ.
func (r ruleStatus) versionText() string {
	switch {
	case r.WantedRevision == "":
		return cmp.Or(r.Version, r.Revision)
	case r.Version == r.WantedVersion:
		return strings.TrimSpace(r.Revision + " → " + r.WantedRevision)
	}
	return strings.TrimSpace(cmp.Or(r.Version, r.Revision) + " → " + cmp.Or(r.WantedVersion, r.WantedRevision))
}

// sinceText is no age, which would have --watch print the whole status anew each second.
func sinceText(since time.Time) string {
	if since.IsZero() {
		return "-"
	}
	return since.UTC().Format(time.DateTime) + "Z"
}

// Describe gives "Waiting NoSlot since …: every slot is taken".
func Describe(status state.Status, since time.Time) string {
	text := strings.TrimSpace(string(status.Phase) + " " + string(status.Reason))
	if !since.IsZero() {
		text += " since " + sinceText(since)
	}
	return strings.TrimSuffix(text+": "+status.Message, ": ")
}
