package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// checkNoClaims keeps the DRA drivers while pods hold their claims, since such a pod cannot finish terminating without its driver.
func (c uninstaller) checkNoClaims(ctx context.Context) error {
	revisions, err := c.Revisions(ctx)
	if err != nil {
		return err
	}
	drivers := map[string]bool{}
	for _, rev := range revisions {
		if rev.ViaDRA() {
			drivers[protocol.DRADriver(rev.Rule)] = true
		}
	}
	if len(drivers) == 0 {
		return nil
	}
	claims, err := c.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("looking for pods that hold hwrules' devices: %w", err)
	}
	ours := func(result resourcev1.DeviceRequestAllocationResult) bool { return drivers[result.Driver] }
	for _, claim := range claims.Items {
		if status := claim.Status; len(status.ReservedFor) > 0 && status.Allocation != nil && slices.ContainsFunc(status.Allocation.Devices.Results, ours) {
			return fmt.Errorf("pod %s/%s holds the claim %s, and could not finish terminating without hwrules' DRA driver; delete it first, or use --undo to drain",
				claim.Namespace, status.ReservedFor[0].Name, claim.Name)
		}
	}
	return nil
}

// removeDeviceClasses only warns a user who may not, since most installs have none.
func (c uninstaller) removeDeviceClasses(cmd *cobra.Command) error {
	err := c.ResourceV1().DeviceClasses().DeleteCollection(cmd.Context(), metav1.DeleteOptions{}, connection.ManagedByHwrules)
	switch {
	case err == nil || apierrors.IsNotFound(err):
		return nil
	case apierrors.IsForbidden(err):
		cmd.PrintErrln("warning: any DeviceClasses of rules with via: DRA are left, because you may not delete them")
		return nil
	}
	return fmt.Errorf("deleting DeviceClasses: %w", err)
}
