package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/controller/removal"
)

func (c uninstaller) install() removal.Install {
	return removal.Install{Interface: c.Interface, Namespace: c.Namespace}
}

func (c uninstaller) checkNotInUse(ctx context.Context) error {
	inUse, err := c.install().InUse(ctx)
	if err != nil || len(inUse) == 0 {
		return err
	}
	return inUse[slices.Min(slices.Collect(maps.Keys(inUse)))]
}

// removeGenerated deletes what the controller made. It leaves the Lease, which tells where hwrules was if this is run again.
func (c uninstaller) removeGenerated(cmd *cobra.Command) error {
	ctx, install := cmd.Context(), c.install()
	// Many installs have none of these, so a user need not have the right.
	warnIfForbidden := func(err error, left string) error {
		if apierrors.IsForbidden(err) {
			cmd.PrintErrf("warning: any %s are left, because you may not delete them\n", left)
			return nil
		}
		return err
	}
	if err := install.StopPodWebhook(ctx); err != nil {
		return err
	}
	daemonSets, err := install.DeleteWorkloads(ctx, nil)
	if err != nil {
		return err
	}
	if err := warnIfForbidden(install.DeleteDeviceClasses(ctx), "DeviceClasses of rules with via: DRA"); err != nil {
		return err
	}
	nodes, err := install.ClearNodes(ctx, nil)
	if err != nil {
		return err
	}
	if err := install.ClearConfigMaps(ctx); err != nil {
		return err
	}
	if err := warnIfForbidden(install.DeleteCleanupAccount(ctx), "roles named hwrules-cleanup"); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "The controller is stopped. Removed %s, and the labels of %s.\n", display.Counted(daemonSets, "DaemonSet"), display.Counted(nodes, "node"))
	return err
}
