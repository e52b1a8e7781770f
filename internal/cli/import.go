package cli

import (
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/importer"
	"github.com/hwrules/hwrules/internal/cli/rulefiles"
)

func newImport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Convert NFD rules, KMM Modules, the SR-IOV operator's settings and generic-device-plugin's devices",
		Long: `Convert what you already have into documents, on standard output, keeping the names of labels and resources:

  NFD's rules, legacy matchOn ones too, in whatever file holds them  ->  Devices
  KMM Modules                                                        ->  Rules
  SriovNetworkPoolConfigs                                            ->  Pools
  SriovNetworkNodePolicies                                           ->  Devices and Rules
  generic-device-plugin's DaemonSet, Helm values or config file      ->  Devices and Rules

Whatever is not carried over, or will behave differently, is named on standard error.
Legacy rules that are not about devices come out as a NodeFeatureRule, for kubectl apply.`,
		Example: `  hwrules import nfd-values.yaml > devices.yaml
  hwrules import nfd-worker.conf --nfd-output for-nfd.yaml > devices.yaml
  hwrules import generic-device-plugin.yaml config.yaml > rules.yaml
  kubectl get nodefeaturerules -o yaml | hwrules import -`,
	}
	files := rulefiles.AddFlag(cmd)
	nfdOutput := cmd.Flags().String("nfd-output", "", "write the NodeFeatureRule, if there is one, to this `file` and not to standard output")
	var options importer.Options
	cmd.Flags().StringVar(&options.DeviceDomain, "device-domain", "", "the `domain` of generic-device-plugin's resources, such as squat.ai, where the files set none")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		files.Paths = append(files.Paths, args...)
		if !files.Given() {
			return display.Usagef("nothing to import; give a file, a directory, or - for standard input")
		}
		if d := options.DeviceDomain; d != "" && validation.IsDNS1123Subdomain(d) != nil {
			return display.Usagef("--device-domain is %q; expected the part of a resource's name before the slash, such as squat.ai", d)
		}
		result := options.Import(files.Read(cmd))
		display.PrintDiagnostics(cmd, result.Notes)
		if *nfdOutput == "" {
			result.Documents = append(result.Documents, result.NodeFeatureRule...)
		} else if result.NodeFeatureRule != nil {
			if err := os.WriteFile(*nfdOutput, result.NodeFeatureRule, 0o644); err != nil {
				return err
			}
		}
		if _, err := cmd.OutOrStdout().Write(result.Documents); err != nil {
			return err
		}
		if result.Notes.HasErrors() {
			return display.ErrReported
		}
		return nil
	}
	return cmd
}
