// Package display prints what the commands report: as tables, Markdown or JSON, and with users' text made harmless.
package display

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/config/diag"
)

const formatTable, formatJSON, FormatMarkdown = "table", "json", "markdown"

// Format is -o: table, the default, or json, or a further format of one command.
type Format struct {
	Name    string
	allowed []string
}

func AddFormatFlag(cmd *cobra.Command, further ...string) *Format {
	o := &Format{Name: formatTable, allowed: append([]string{formatTable, formatJSON}, further...)}
	cmd.Flags().VarP(o, "output", "o", strings.Join(o.allowed, " or "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(o.allowed, cobra.ShellCompDirectiveNoFileComp)))
	return o
}

func (o *Format) JSON() bool { return o.Name == formatJSON }

// Write prints a report as JSON, or as its text.
func (o *Format) Write(cmd *cobra.Command, report any, text func() string) error {
	if o.JSON() {
		return WriteJSON(cmd.OutOrStdout(), report)
	}
	_, err := io.WriteString(cmd.OutOrStdout(), text())
	return err
}

func (o *Format) Type() string { return "format" }

func (o *Format) String() string { return o.Name }

func (o *Format) Set(format string) error {
	if !slices.Contains(o.allowed, format) {
		return errors.New("expected " + strings.Join(o.allowed, " or "))
	}
	o.Name = format
	return nil
}

func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Table aligns rows in columns, and makes every cell printable.
func Table(rows [][]string) string {
	var aligned, trimmed strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Printable(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // A strings.Builder takes every write.
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

func PrintDiagnostics(cmd *cobra.Command, diags diag.List) {
	for _, d := range diags {
		cmd.PrintErrln(Printable(d.String()))
	}
}

// Printable writes out, as Go escapes, whatever in users' and devices' text could steer a terminal or forge a line.
func Printable(text string) string {
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return safe.String()
}

// Counted gives "1 Rule" or "2 Rules".
func Counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func OrDash(text string) string { return cmp.Or(text, "-") }

func FirstFew(names []string) string {
	const most = 5
	text := strings.Join(names[:min(len(names), most)], ",")
	if more := len(names) - most; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
