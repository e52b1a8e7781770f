package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/lint"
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
Errors and warnings go to standard error. Warnings alone exit 0.`,
		Example: `  hwrules validate -f rules/
  hwrules validate -f devices.yaml -f coral.yaml
  kubectl get configmap -n hwrules -l hwrules.io/rules=true -o yaml | hwrules validate -f -`,
	}
	files, output := addFileFlag(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// The shell turns -f *.yaml into one flag and further arguments.
		files.paths = append(files.paths, args...)
		if !files.given() {
			return usagef("nothing to validate; give -f FILE")
		}
		if output.json {
			return validateJSON(cmd, files)
		}
		set, err := files.load(cmd)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "valid: %s\n", countDocuments(set))
		return err
	}
	return cmd
}

func validateJSON(cmd *cobra.Command, files *fileFlag) error {
	_, diags := lint.Load(files.read(cmd))
	err := writeJSON(cmd.OutOrStdout(), struct {
		Valid       bool      `json:"valid"`
		Diagnostics diag.List `json:"diagnostics"`
	}{!diags.HasErrors(), append(diag.List{}, diags...)})
	if err == nil && diags.HasErrors() {
		return errReported
	}
	return err
}

func countDocuments(set *ruleset.Set) string {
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
	return cmp.Or(strings.Join(parts, ", "), "no documents")
}
