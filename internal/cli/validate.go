package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/lint"
	"github.com/hwrules/hwrules/internal/cli/testcase"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

func newValidate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate -f FILE...",
		Short: "Check documents for errors",
		Long: `Check documents as the controller would, each alone and all together. No cluster is needed.
They may be in rule files, ConfigMaps, Helm values, HelmReleases or Argo CD Applications.
Errors and warnings go to standard error. Warnings alone exit 0, unless --strict is given.`,
		Example: `  hwrules validate -f devices.yaml -f coral.yaml
  hwrules validate -R --strict -f clusters/production
  kubectl kustomize clusters/production | hwrules validate -f -
  kubectl get configmap -n hwrules -l hwrules.io/rules=true -o yaml | hwrules validate -f -`,
	}
	files, output := addRecursiveFileFlag(cmd), addOutputFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "also exit 1 on a warning, or if there are no documents")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// The shell turns -f *.yaml into one flag and further arguments.
		files.paths = append(files.paths, args...)
		if !files.given() {
			return usagef("nothing to validate; give -f FILE")
		}
		read, diags := files.readPaths(cmd, files.paths)
		set, aboutRules := lint.Load(read)
		tested := set
		if set != nil && len(countDocuments(set)) == 0 {
			tested = nil // A file of tests may be validated by itself.
		}
		cases, aboutTests := testcase.ParseFor(tested, read)
		diags = slices.Concat(diags, aboutRules, aboutTests)

		var verdict error
		if diags.HasErrors() {
			verdict = errReported
		} else if *strict {
			verdict = strictVerdict(set, len(diags) > 0)
		}
		if output.json() {
			return cmp.Or(writeJSON(cmd.OutOrStdout(), validateReport{verdict == nil, append(diag.List{}, diags...)}), verdict)
		}
		if printDiagnostics(cmd, diags); verdict != nil {
			return verdict
		}
		counts := countDocuments(set)
		if len(cases) > 0 {
			counts = append(counts, counted(len(cases), "test case"))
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

// strictVerdict is what --strict makes of documents that have no errors.
func strictVerdict(set *ruleset.Set, warned bool) error {
	switch {
	case len(countDocuments(set)) == 0:
		return errors.New("--strict: there are no documents")
	case warned:
		return errors.New("--strict: there are warnings")
	}
	return nil
}

func countDocuments(set *ruleset.Set) []string {
	written := slices.DeleteFunc(slices.Clone(set.Rules), func(r *ruleset.Rule) bool { return r.Pool != "" })
	var parts []string
	add := func(n int, kind string) {
		if n > 0 {
			parts = append(parts, counted(n, kind))
		}
	}
	add(len(set.UserDevices), device.Kind)
	add(len(written), rule.Kind)
	add(len(set.Modes), rule.WorkloadModeKind)
	add(len(set.Pools), rule.PoolKind)
	return parts
}
