package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/lint"
	"github.com/hwrules/hwrules/internal/cli/rulefiles"
	"github.com/hwrules/hwrules/internal/cli/testcase"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

func newValidate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate -f FILE...",
		Short: "Check documents for errors",
		Long: `Check documents as the controller would, each alone and all together. No cluster is needed.
They may be in rule files, ConfigMaps, Helm values, HelmReleases or Argo CD Applications.
With -R, it also warns of a pod among the files that requests a resource of hwrules.io which no rule offers.
Errors and warnings go to standard error. Warnings alone exit 0, unless --strict is given.`,
		Example: `  hwrules validate -f devices.yaml -f coral.yaml
  hwrules validate -R --strict -f clusters/production
  kubectl kustomize clusters/production | hwrules validate -f -
  kubectl get configmap -n hwrules -l hwrules.io/rules=true -o yaml | hwrules validate -f -`,
	}
	files, output := rulefiles.AddRecursiveFlag(cmd), display.AddFormatFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "also exit 1 on a warning, or if there are no documents")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// The shell turns -f *.yaml into one flag and further arguments.
		files.Paths = append(files.Paths, args...)
		if !files.Given() {
			return display.Usagef("nothing to validate; give -f FILE")
		}
		read, diags := files.ReadPaths(cmd, files.Paths)
		set, aboutRules := lint.Load(read)
		tested := set
		if set != nil && len(rulefiles.CountDocuments(set)) == 0 {
			tested = nil // A file of tests may be validated by itself.
		}
		cases, aboutTests := testcase.ParseFor(tested, read)
		diags = slices.Concat(diags, aboutRules, aboutTests)
		// After an error, the rule that offers a resource may be the broken one.
		if files.Recursive() && !diags.HasErrors() && !diags.Has(yamldoc.Encrypted) {
			diags = append(diags, lint.RequestWarnings(set, read, rulefiles.ShippedRules())...)
		}

		if files.Recursive() {
			diags = append(diags, lint.KMMWarnings(read)...)
		}
		diags = diags.UnresolvedAsNotes()
		// There is no set if some value is known only in the cluster.
		counts := []string{"as far as can be told outside the cluster"}
		if set != nil {
			counts = rulefiles.CountDocuments(set)
		}

		var failure error
		if diags.HasErrors() {
			failure = display.ErrReported
		} else if *strict {
			failure = rulefiles.StrictError(len(counts) > 0 || diags.Has(yamldoc.Encrypted), diags.HasWarnings())
		}
		if output.JSON() {
			return cmp.Or(display.WriteJSON(cmd.OutOrStdout(), validateReport{failure == nil, append(diag.List{}, diags...)}), failure)
		}
		if display.PrintDiagnostics(cmd, diags); failure != nil {
			return failure
		}
		if len(cases) > 0 {
			counts = append(counts, display.Counted(len(cases), "test case"))
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "valid: %s\n", cmp.Or(strings.Join(counts, ", "), "no documents"))
		return err
	}
	return cmd
}

// validateReport is the JSON of `validate`.
type validateReport struct {
	Valid       bool      `json:"valid"`
	Diagnostics diag.List `json:"diagnostics"`
}
