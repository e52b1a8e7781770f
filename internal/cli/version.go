package cli

import (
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
		release := version.String()
		return output.write(cmd, map[string]string{"version": release}, func() string { return "hwrules " + release + "\n" })
	}
	return cmd
}
