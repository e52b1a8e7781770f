package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/rulefiles"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
)

func newShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [NAME]",
		Short: "List the shipped documents, or print one",
		Long: `List the shipped documents, or print one.

Shipped Devices always apply. Shipped Rules apply once you copy them, or name their file in the chart's shippedRules.
Each is printed with the rest of its file. Where a Rule and a Device share a name, write rule/NAME or device/NAME.`,
		Example: `  hwrules show
  hwrules show rule/coral-usb > coral-usb.yaml
  hwrules show device/conbee`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return shippedNames(shippedDocuments()), cobra.ShellCompDirectiveNoFileComp
		},
	}
	output := display.AddFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		documents := shippedDocuments()
		if len(args) == 0 {
			return output.Write(cmd, showReport{documents}, func() string { return shippedTable(documents) })
		}
		found := slices.DeleteFunc(slices.Clone(documents), func(d shippedDocument) bool { return !d.hasName(args[0]) })
		if len(found) == 0 {
			return fmt.Errorf("nothing shipped is named %q%s", args[0],
				cmp.Or(yamldoc.DidYouMean(args[0], shippedNames(documents)), "; `hwrules show` lists what is"))
		}
		return output.Write(cmd, showReport{found}, func() string { return copyable(found) })
	}
	return cmd
}

// showReport is the JSON of `show`.
type showReport struct {
	Documents []shippedDocument `json:"documents"`
}

type shippedDocument struct {
	Kind        string `json:"kind"`
	Name        string `json:"name"`
	Description string `json:"description"`
	// YAML is a Device's own text, or the whole file that any other document is in.
	YAML string `json:"yaml"`
	file string
}

func (d shippedDocument) hasName(name string) bool {
	return name == d.Name || strings.EqualFold(name, d.Kind+"/"+d.Name) || d.Kind != device.Kind && name+".yaml" == d.file
}

func shippedDocuments() []shippedDocument {
	var shipped []shippedDocument
	for _, file := range append(rulefiles.Shipped("devices/*.yaml"), rulefiles.Shipped("*.yaml")...) {
		for text := range strings.SplitAfterSeq(string(file.Data), "\n---\n") {
			// Tests keep the shipped files free of errors.
			documents, _ := yamldoc.Parse(file.Name, []byte(text))
			for _, d := range documents {
				entry := shippedDocument{Kind: d.Kind, Name: d.Name, YAML: string(file.Data), file: file.Name}
				if d.Kind == device.Kind {
					entry.YAML = strings.TrimSuffix(text, "---\n")
				}
				if description := d.Lookup("metadata", "annotations", "description"); description != nil {
					entry.Description = description.Value
				} else if comment, ok := strings.CutPrefix(entry.YAML, "# "); ok {
					line, _, _ := strings.Cut(comment, "\n")
					entry.Description, _, _ = strings.Cut(line, ". ")
				}
				shipped = append(shipped, entry)
			}
		}
	}
	slices.SortFunc(shipped, func(a, b shippedDocument) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return shipped
}

func shippedNames(documents []shippedDocument) []string {
	var names []string
	for _, d := range documents {
		names = append(names, d.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func shippedTable(documents []shippedDocument) string {
	rows := [][]string{{"KIND", "NAME", "DESCRIPTION"}}
	for _, d := range documents {
		rows = append(rows, []string{d.Kind, d.Name, d.Description})
	}
	return display.Table(rows)
}

// copyable returns the YAML to print for documents of one name, the Device first. Beside a Rule the Device is commented out,
// because a copy would replace the shipped one and miss the ids that later releases add.
func copyable(found []shippedDocument) string {
	first, last := found[0], found[len(found)-1]
	if first.Kind != device.Kind || last.Kind == device.Kind {
		return last.YAML
	}
	var text strings.Builder
	text.WriteString(last.YAML + "\n# This shipped Device applies already. To replace it, uncomment and edit it.\n# ---\n")
	for line := range strings.Lines(first.YAML) {
		text.WriteString("# " + line)
	}
	return text.String()
}
