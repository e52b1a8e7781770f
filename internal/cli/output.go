package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/config/diag"
)

// outputFlag is -o: table, the default, or json.
type outputFlag struct{ json bool }

func addOutputFlag(cmd *cobra.Command) *outputFlag {
	o := &outputFlag{}
	cmd.Flags().VarP(o, "output", "o", "table or json")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"table", "json"}, cobra.ShellCompDirectiveNoFileComp)))
	return o
}

// write prints a report as JSON, or as its text.
func (o *outputFlag) write(cmd *cobra.Command, report any, text func() string) error {
	if o.json {
		return writeJSON(cmd.OutOrStdout(), report)
	}
	_, err := io.WriteString(cmd.OutOrStdout(), text())
	return err
}

func (o *outputFlag) Type() string { return "format" }

func (o *outputFlag) String() string {
	if o.json {
		return "json"
	}
	return "table"
}

func (o *outputFlag) Set(format string) error {
	if format != "table" && format != "json" {
		return errors.New("expected table or json")
	}
	o.json = format == "json"
	return nil
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// tableText aligns rows in columns, and makes every cell printable.
func tableText(rows [][]string) string {
	var aligned, trimmed strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // A strings.Builder takes every write.
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

func printDiagnostics(cmd *cobra.Command, diags diag.List) {
	for _, d := range diags {
		cmd.PrintErrln(printable(d.String()))
	}
}

// printable writes out, as Go escapes, whatever in users' and devices' text could steer a terminal or forge a line.
func printable(text string) string {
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

// counted gives "1 Rule" or "2 Rules".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
