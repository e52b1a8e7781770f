package cli

import (
	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/display"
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
	output := display.AddFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report := versionReport{version.String(), version.Image}
		return output.Write(cmd, report, report.text)
	}
	return cmd
}

// versionReport is the JSON of `version`.
type versionReport struct {
	Version string `json:"version"`
	Image   string `json:"image,omitempty"`
}

func (r versionReport) text() string {
	if r.Image == "" {
		return "hwrules " + r.Version + "\n"
	}
	return "hwrules " + r.Version + "\nimage " + r.Image + "\n"
}
