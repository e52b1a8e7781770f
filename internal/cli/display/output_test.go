package display

import (
	"strings"
	"testing"
)

func TestPrintableKeepsTextOnOneHarmlessLine(t *testing.T) {
	for text, want := range map[string]string{
		`Büro "3" \ $(x) 日本`: `Büro "3" \ $(x) 日本`,
		"a\nb\r\tc":          `a\nb\r\tc`,
		"\x1b[2J\u009b":      `\x1b[2J\u009b`,
		"\x9b\xff":           `\x9b\xff`,
		"left\u202eright":    `left\u202eright`,
	} {
		if got := Printable(text); got != want {
			t.Errorf("printable(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestACodeSpansFenceOutdoesAnyRunOfBackticks(t *testing.T) {
	// Trying each length of fence in turn would take minutes.
	million := strings.Repeat("`", 1<<20)
	for text, want := range map[string]string{"a": "`a`", "`a``b`": "``` `a``b` ```", million: million + "` " + million + " `" + million} {
		if got := codeSpan(text); got != want {
			t.Errorf("codeSpan(%.20q) = %.20q, want %.20q", text, got, want)
		}
	}
}
