package cli

import (
	"cmp"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/localnode"
	"github.com/hwrules/hwrules/internal/cli/rulefiles"
	"github.com/hwrules/hwrules/internal/hardware/hwids"
	"github.com/hwrules/hwrules/internal/hardware/libusb"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

func newScan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan",
		Short: "List this machine's devices and labels",
		Long: `List this machine's USB, PCI and device tree devices, the Devices that match each,
and the labels that it would get as a node. No cluster and no privilege are needed.`,
		Example: `  hwrules scan
  hwrules scan -f devices.yaml       # try out your own Devices
  hwrules scan --sysfs ./sys -o json # a tree copied from a node
  hwrules scan --record box.tar.gz   # save the devices, without serials, for a bug report`,
	}
	files, output := rulefiles.AddRecursiveFlag(cmd), display.AddFormatFlag(cmd)
	root := cmd.Flags().String("sysfs", "/sys", "the `directory` where sysfs is mounted, one that holds sys/, or a file from --record")
	recordTo := cmd.Flags().String("record", "", "also save the devices in this .tar.gz `file`, with serial numbers replaced")
	backend := cmd.Flags().String("usb-backend", "sysfs", "sysfs, or libusb for a machine without it")
	nodeName := cmd.Flags().String("node-name", "", "the `name` that Devices' nodeName is compared with (default: the host name)")
	cobra.CheckErr(cmd.MarkFlagFilename("sysfs", "gz", "tgz"))
	backends := []string{"sysfs", "libusb"}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("usb-backend", cobra.FixedCompletions(backends, cobra.ShellCompDirectiveNoFileComp)))
	cmd.Args = files.TakeArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !slices.Contains(backends, *backend) {
			return display.Usagef("--usb-backend is %q; expected sysfs or libusb", *backend)
		}
		if cmd.Flags().Changed("record") && (*recordTo == "" || *recordTo == "-") {
			return display.Usagef("--record is %q; expected a file such as machine.tar.gz", *recordTo)
		}
		if *recordTo != "" && *backend != "sysfs" {
			return display.Usagef("--record saves sysfs, so it cannot go with --usb-backend=%s", *backend)
		}
		documents, err := files.Load(cmd)
		if err != nil {
			return err
		}
		set, err := match.NewSet(documents.AllDevices())
		if err != nil {
			return err
		}
		machine := sysfs.Scan(localnode.SysfsMount(*root), set.DevPaths()...)
		if *backend == "libusb" {
			if err := useLibusb(cmd, &machine); err != nil {
				return err
			}
		}
		if len(machine.Errors) == len(sysfs.Buses) {
			return machine.Errors[sysfs.PCI]
		}
		report := newScanReport(machine, set, cmp.Or(*nodeName, localnode.HostName()), hwids.Load(hwids.Dirs))
		if err := output.Write(cmd, report, report.text); err != nil {
			return err
		}
		if err := machine.Err(); err != nil {
			return err
		}
		if *recordTo == "" {
			return nil
		}
		return record(cmd, localnode.SysfsMount(*root), *recordTo)
	}
	return cmd
}

// useLibusb replaces the machine's USB devices with those that libusb finds.
func useLibusb(cmd *cobra.Command, machine *sysfs.Result) error {
	devices, unopened, err := libusb.Scan()
	if err != nil {
		return err
	}
	if len(unopened) > 0 {
		cmd.PrintErrf("hwrules: warning: cannot open %s, so their strings are unknown; try as root\n", strings.Join(unopened, ", "))
	}
	machine.Devices = append(slices.DeleteFunc(machine.Devices, func(d sysfs.Device) bool { return d.Bus == sysfs.USB }), devices...)
	delete(machine.Errors, sysfs.USB)
	if runtime.GOOS != "linux" {
		// There is no sysfs here to have failed.
		clear(machine.Errors)
	}
	return nil
}
