package cli

import "testing"

func TestPrintableKeepsTextOnOneHarmlessLine(t *testing.T) {
	for text, want := range map[string]string{
		`Büro "3" \ $(x) 日本`: `Büro "3" \ $(x) 日本`,
		"a\nb\r\tc":          `a\nb\r\tc`,
		"\x1b[2J\u009b":      `\x1b[2J\u009b`,
		"\x9b\xff":           `\x9b\xff`,
		"left\u202eright":    `left\u202eright`,
	} {
		if got := printable(text); got != want {
			t.Errorf("printable(%q) = %s, want %s", text, got, want)
		}
	}
}
