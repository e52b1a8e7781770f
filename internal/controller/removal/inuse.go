package removal

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/label"
)

// InUse says, by rule, why its pods may not simply be stopped.
type InUse map[string]error

// InUse finds the driver daemons that run, and the DRA drivers whose claims are held.
func (i Install) InUse(ctx context.Context) (InUse, error) {
	list, err := i.AppsV1().DaemonSets(i.Namespace).List(ctx, generated)
	if err != nil {
		return nil, fmt.Errorf("listing DaemonSets: %w", err)
	}
	daemons, ruleOfDriver := map[string]*revision.Revision{}, map[string]string{}
	for _, daemonSet := range list.Items {
		rev, err := objects.Revision(&daemonSet)
		if err == nil && rev.HasDaemon() {
			daemons[daemonSet.Name] = rev
		}
		if err == nil && rev.ViaDRA() {
			ruleOfDriver[protocol.DRADriver(rev.Rule)] = rev.Rule
		}
	}
	inUse := InUse{}
	if err := i.addHeldClaims(ctx, inUse, ruleOfDriver); err != nil || len(daemons) == 0 {
		return inUse, err
	}
	return inUse, i.eachNode(ctx, func(node *corev1.Node) {
		for name, rev := range daemons {
			if node.Labels[label.RulePrefix+rev.Rule] == rev.ID {
				inUse[rev.Rule] = fmt.Errorf("rule %s runs a driver daemon on %s, which stopping takes from the pods that use it; "+
					"use --undo to drain first, or delete DaemonSet %s yourself once the controller is stopped", rev.Rule, node.Name, name)
			}
		}
	})
}

func (i Install) addHeldClaims(ctx context.Context, inUse InUse, ruleOfDriver map[string]string) error {
	if len(ruleOfDriver) == 0 {
		return nil
	}
	claims, err := i.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("looking for pods that hold hwrules' devices: %w", err)
	}
	for _, claim := range claims.Items {
		if len(claim.Status.ReservedFor) == 0 || claim.Status.Allocation == nil {
			continue
		}
		for _, result := range claim.Status.Allocation.Devices.Results {
			if rule := ruleOfDriver[result.Driver]; rule != "" {
				inUse[rule] = fmt.Errorf("pod %s/%s holds the claim %s, and could not finish terminating without hwrules' DRA driver; delete it first, or use --undo to drain",
					claim.Namespace, claim.Status.ReservedFor[0].Name, claim.Name)
			}
		}
	}
	return nil
}
