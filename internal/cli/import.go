package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/importer"
	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/cli/rulefiles"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

func newImport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Convert NFD rules, KMM Modules, SR-IOV settings, device plugins and pods that mount devices",
		Long: `Convert what you already have into documents, on standard output, keeping the names of labels and resources:

  NFD's rules, legacy matchOn ones too, in whatever file holds them  ->  Devices
  KMM Modules                                                        ->  Rules
  SriovNetworkPoolConfigs                                            ->  Pools
  SriovNetworkNodePolicies                                           ->  Devices and Rules
  generic-device-plugin's DaemonSet, Helm values or config file      ->  Devices and Rules
  Intel's GPU plugin, as a GpuDevicePlugin, Helm values or DaemonSet ->  Devices and Rules
  pods and Helm values that reach a device by hostPath or privileged ->  Devices and Rules

Standard error ends with tables of what was converted, what was left and why, and the lines to change in each pod.
Legacy rules that are not about devices come out as a NodeFeatureRule, for kubectl apply.`,
		Example: `  hwrules import -R . > rules.yaml
  hwrules import nfd-values.yaml > devices.yaml
  hwrules import nfd-worker.conf --nfd-output for-nfd.yaml > devices.yaml
  hwrules import generic-device-plugin.yaml config.yaml > rules.yaml
  kubectl get nodefeaturerules -o yaml | hwrules import -`,
	}
	files := rulefiles.AddRecursiveFlag(cmd)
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
		if !files.Recursive() {
			result.Left = append(result.Left, unreadSubfolders(files.Paths)...)
		}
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
		display.PrintDiagnostics(cmd, result.Notes)
		cmd.PrintErr(result.Summary())
		switch {
		case result.Notes.HasErrors():
			return display.ErrReported
		case len(result.Documents)+len(result.NodeFeatureRule)+len(result.Changes) > 0:
			return nil
		case len(result.Left) > 0:
			return errors.New("nothing was converted")
		}
		return errors.New("nothing to import; expected " + importer.Expected)
	}
	return cmd
}

func unreadSubfolders(paths []string) []report.Left {
	var log report.Log
	for _, path := range paths {
		// A path that is no readable folder has no subfolders to name.
		if subfolders, _ := yamldoc.Subfolders(path); len(subfolders) > 0 {
			log.Leavef(diag.Position{File: path}, display.Counted(len(subfolders), "subfolder"), "add -R to read them")
		}
	}
	return log.Left
}
