package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/version"
)

func newVersion() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the release",
		Example:           "  hwrules version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if output.json {
			return writeJSON(cmd.OutOrStdout(), map[string]string{"version": version.String()})
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "hwrules", version.String())
		return err
	}
	return cmd
}
