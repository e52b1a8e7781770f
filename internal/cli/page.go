package cli

import (
	"regexp"
	"slices"
	"strings"
)

// page is output that is made of tables and sentences, for a terminal or as Markdown.
type page struct {
	markdown bool
	blocks   []string
}

func (p *page) String() string { return strings.Join(p.blocks, "\n") }

// sentence must hold no text of a user's or a device's, since it is not escaped.
func (p *page) sentence(text string) { p.blocks = append(p.blocks, text+"\n") }

// table adds nothing if there are no rows below the first, which is the header. The title may be "".
func (p *page) table(title string, rows [][]string) {
	if len(rows) < 2 {
		return
	}
	text, gap := tableText(rows), "\n"
	if p.markdown {
		text, gap = markdownTable(rows), "\n\n"
	}
	if title != "" {
		text = title + gap + text
	}
	p.blocks = append(p.blocks, text)
}

func (p *page) warnings(warnings []string) {
	var text strings.Builder
	for _, warning := range warnings {
		if p.markdown {
			text.WriteString("- warning: " + codeSpan(printable(warning)) + "\n")
		} else {
			text.WriteString("warning: " + printable(warning) + "\n")
		}
	}
	if text.Len() > 0 {
		p.blocks = append(p.blocks, text.String())
	}
}

// plainWords can be neither markup, nor a link, nor a mention.
var plainWords = regexp.MustCompile(`^[A-Za-z0-9 ,'=→-]*$`)

func markdownTable(rows [][]string) string {
	var lines []string
	for _, row := range rows {
		line := "|"
		for _, cell := range row {
			if cell = printable(cell); !plainWords.MatchString(cell) {
				cell = strings.ReplaceAll(codeSpan(cell), "|", `\|`)
			}
			line += " " + cell + " |"
		}
		lines = append(lines, line+"\n")
	}
	return strings.Join(slices.Insert(lines, 1, "|"+strings.Repeat("---|", len(rows[0]))+"\n"), "")
}

// codeSpan shows one line of text as it is. Its fence is longer than any run of backticks in the text.
func codeSpan(text string) string {
	longest := 0
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(run))
	}
	fence := strings.Repeat("`", longest+1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}
