package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/cli/adopt"
	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/lint"
	"github.com/hwrules/hwrules/internal/cli/localnode"
	"github.com/hwrules/hwrules/internal/cli/plan"
	"github.com/hwrules/hwrules/internal/cli/rulefiles"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

func newAdopt() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt NODE ADDRESS --name NAME",
		Short: "Write a Device and a Rule for one device, so that a pod can ask for it",
		Long: `Write a ConfigMap with a Device and a Rule for one device that "hwrules devices" lists. Pods then request it as hwrules.io/NAME.
It changes nothing itself: apply what it prints, or commit that.

With --sysfs it takes only the address, on one machine. Give the node's name too if that is not this machine's.`,
		Example: `  hwrules adopt attic 1-2 --name printer | kubectl apply -f -
  hwrules adopt --sysfs /sys 1-2 --name printer > printer.yaml`,
		Args: cobra.RangeArgs(1, 2),
	}
	flags := &deviceFlags{files: rulefiles.AddRecursiveFlag(cmd), cluster: connection.AddFlags(cmd)}
	cmd.Flags().StringVar(&flags.sysfs, "sysfs", "", "look at the machine with the devices in this `directory`, or in a file from scan --record")
	name := cmd.Flags().String("name", "", "the name of the Device, the Rule and the resource")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := adopt.Request{Node: args[0], Address: args[len(args)-1], Name: *name}
		switch {
		case *name == "":
			return display.Usagef("--name is missing; pods will request the device as hwrules.io/NAME")
		case flags.files.Given() && flags.sysfs == "":
			return display.Usagef("-f needs --sysfs; a cluster has its own documents")
		case len(args) == 1 && flags.sysfs == "":
			return display.Usagef("expected a node and an address, as `hwrules devices` lists them")
		case len(args) == 1:
			request.Node = localnode.HostName()
		}
		choose := flags.adoptInCluster
		if flags.sysfs != "" {
			choose = flags.adoptOnMachine
		}
		adoption, err := choose(cmd, request)
		if err != nil {
			return err
		}
		return printAdoption(cmd, adoption, flags.cluster.Namespace)
	}
	return cmd
}

func shippedRules() *ruleset.Set {
	set, _ := ruleset.Load(rulefiles.Shipped("*.yaml")) // Their own test loads them.
	return set
}

func (f *deviceFlags) adoptOnMachine(cmd *cobra.Command, request adopt.Request) (adopt.Adoption, error) {
	own, err := f.files.Load(cmd)
	if err != nil {
		return adopt.Adoption{}, err
	}
	report, err := plan.MachineReport(f.sysfs, request.Node, own)
	if err != nil {
		return adopt.Adoption{}, err
	}
	return adopt.Cluster{Devices: map[string][]protocol.PresentDevice{request.Node: report.Devices}, Documents: own.Documents, Shipped: shippedRules()}.Adopt(request)
}

func (f *deviceFlags) adoptInCluster(cmd *cobra.Command, request adopt.Request) (adopt.Adoption, error) {
	c, err := f.cluster.Connect()
	if err != nil {
		return adopt.Adoption{}, err
	}
	cluster := adopt.Cluster{Shipped: shippedRules()}
	if cluster.Devices, err = readDevices(cmd, c, request.Node); err != nil {
		return adopt.Adoption{}, err
	}
	if cluster.Documents, err = readDocuments(cmd, c); err != nil {
		return adopt.Adoption{}, err
	}
	adoption, err := cluster.Adopt(request)
	if err != nil {
		return adoption, err
	}
	// Applying the manifest would replace whatever that holds.
	if _, err = c.CoreV1().ConfigMaps(c.Namespace).Get(cmd.Context(), adoption.ConfigMapName(), metav1.GetOptions{}); err == nil {
		return adoption, fmt.Errorf("the name %q is taken: ConfigMap %s exists; choose another", request.Name, adoption.ConfigMapName())
	}
	return adoption, kube.Ignore(err, apierrors.IsNotFound)
}

// readDevices returns all of one node's, and the USB devices of the others, which may have the same serial. Only that node must have a report.
func readDevices(cmd *cobra.Command, c *connection.Cluster, name string) (map[string][]protocol.PresentDevice, error) {
	own, err := readReports(cmd.Context(), c, name, true)
	if err != nil {
		return nil, err
	}
	if err := own[name].Err; err != nil {
		return nil, fmt.Errorf("node %s: %w", name, err)
	}
	reports, err := readReports(cmd.Context(), c, "", false)
	devices := map[string][]protocol.PresentDevice{}
	for node, report := range reports {
		devices[node] = report.Devices
	}
	devices[name] = own[name].Devices
	return devices, err
}

// readDocuments returns those in force, and those that the controller has yet to read or has refused.
func readDocuments(cmd *cobra.Command, c *connection.Cluster) ([]*ruleset.Document, error) {
	stored, err := c.Documents(cmd.Context())
	if err != nil {
		return nil, err
	}
	if stored.InForce == nil {
		return nil, c.NotInstalled(cmd.Context())
	}
	documents := slices.Concat(stored.InForce.Documents(), stored.Stages.Documents())
	for _, file := range stored.Files {
		found, _ := ruleset.ParseFile(file, nil) // `status` reports a broken file.
		documents = append(documents, found...)
	}
	return documents, nil
}

// printAdoption passes on what `validate` would say of the documents.
func printAdoption(cmd *cobra.Command, adoption adopt.Adoption, namespace string) error {
	_, diags := lint.Load([]yamldoc.File{{Name: adoption.Name + ".yaml", Data: []byte(adoption.Documents())}})
	if display.PrintDiagnostics(cmd, diags); diags.HasErrors() {
		return display.ErrReported
	}
	for line := range strings.Lines(adoption.Advice()) {
		cmd.PrintErrln(display.Printable(strings.TrimSuffix(line, "\n")))
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), adoption.Manifest(namespace))
	return err
}
