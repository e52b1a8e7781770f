package display

import (
	"regexp"
	"slices"
	"strings"
)

// Page is output that is made of tables and sentences, for a terminal or as Markdown.
type Page struct {
	Markdown bool
	blocks   []string
}

func (p *Page) String() string { return strings.Join(p.blocks, "\n") }

// Sentence must hold no text of a user's or a device's, since it is not escaped.
func (p *Page) Sentence(text string) { p.blocks = append(p.blocks, text+"\n") }

// Table adds nothing if there are no rows below the first, which is the header. The title may be "".
func (p *Page) Table(title string, rows [][]string) {
	if len(rows) < 2 {
		return
	}
	text, gap := Table(rows), "\n"
	if p.Markdown {
		text, gap = markdownTable(rows), "\n\n"
	}
	if title != "" {
		text = title + gap + text
	}
	p.blocks = append(p.blocks, text)
}

func (p *Page) Warnings(warnings []string) {
	var text strings.Builder
	for _, warning := range warnings {
		if p.Markdown {
			text.WriteString("- warning: " + codeSpan(Printable(warning)) + "\n")
		} else {
			text.WriteString("warning: " + Printable(warning) + "\n")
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
			if cell = Printable(cell); !plainWords.MatchString(cell) {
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
