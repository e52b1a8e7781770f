package removal

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreconfig "k8s.io/client-go/applyconfigurations/core/v1"
	metaconfig "k8s.io/client-go/applyconfigurations/meta/v1"
	rbacconfig "k8s.io/client-go/applyconfigurations/rbac/v1"

	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
)

// Every tool deletes the controller's account and roles within moments of its Deployment. A finalizer could hold them back,
// and a Helm hook could bring others, but either would block the removal of an install that does not run.
// So the controller makes a second account, with some of its own rights. No manifest lists that, so no tool deletes it.
const (
	// cleanupName names that account, its roles and their bindings.
	cleanupName       = "hwrules-cleanup"
	controllerAccount = "hwrules-controller"

	rbacGroup = "rbac.authorization.k8s.io"
)

type policyRule = *rbacconfig.PolicyRuleApplyConfiguration

func allow(group, resource string, verbs ...string) policyRule {
	return rbacconfig.PolicyRule().WithAPIGroups(group).WithResources(resource).WithVerbs(verbs...)
}

// clusterRules and namespaceRules must be among the chart's, since the API server lets no one grant more than they have.
func (c *Cleaner) clusterRules() []policyRule {
	rules := []policyRule{
		allow("", "nodes", "get", "list", "patch"),
		allow("", "namespaces", "get").WithResourceNames(c.Namespace),
		allow("coordination.k8s.io", "leases", "list").WithResourceNames(objects.Lease),
		allow("resource.k8s.io", "resourceclaims", "list"),
		allow(rbacGroup, "clusterroles", "delete").WithResourceNames(cleanupName),
	}
	if c.DRA {
		rules = append(rules, allow("resource.k8s.io", "deviceclasses", "list", "delete"))
	}
	if c.Webhook {
		rules = append(rules, allow("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "get", "update").WithResourceNames(objects.PodWebhook))
	}
	return rules
}

func namespaceRules() []policyRule {
	return []policyRule{
		allow("apps", "deployments", "list"),
		allow("", "serviceaccounts", "get").WithResourceNames(controllerAccount),
		allow("apps", "daemonsets", "list", "delete"),
		allow("", "pods", "list", "delete"),
		allow("", "configmaps", "get", "list", "patch"),
		allow("", "configmaps", "delete").WithResourceNames(ownConfigMaps...),
		allow("coordination.k8s.io", "leases", "delete").WithResourceNames(objects.Lease),
	}
}

// grant applies the objects, since RBAC can limit that to a name, unlike a plain create.
// The ClusterRole owns the others, so the account can give them all up with one request.
func (c *Cleaner) grant(ctx context.Context) error {
	rbac, options := c.RbacV1(), metav1.ApplyOptions{FieldManager: controllerAccount, Force: true}
	labels := map[string]string{"app.kubernetes.io/managed-by": "hwrules"}
	root, err := rbac.ClusterRoles().Apply(ctx, rbacconfig.ClusterRole(cleanupName).WithLabels(labels).WithRules(c.clusterRules()...), options)
	if err != nil {
		return err
	}
	owner := metaconfig.OwnerReference().WithAPIVersion(rbacGroup + "/v1").WithKind("ClusterRole").WithName(root.Name).WithUID(root.UID)
	subject := rbacconfig.Subject().WithKind("ServiceAccount").WithNamespace(c.Namespace).WithName(cleanupName)
	roleRef := func(kind string) *rbacconfig.RoleRefApplyConfiguration {
		return rbacconfig.RoleRef().WithAPIGroup(rbacGroup).WithKind(kind).WithName(cleanupName)
	}

	account := coreconfig.ServiceAccount(cleanupName, c.Namespace).WithLabels(labels).WithOwnerReferences(owner).WithAutomountServiceAccountToken(false)
	if _, err := c.CoreV1().ServiceAccounts(c.Namespace).Apply(ctx, account, options); err != nil {
		return err
	}
	role := rbacconfig.Role(cleanupName, c.Namespace).WithLabels(labels).WithOwnerReferences(owner).WithRules(namespaceRules()...)
	if _, err := rbac.Roles(c.Namespace).Apply(ctx, role, options); err != nil {
		return err
	}
	binding := rbacconfig.RoleBinding(cleanupName, c.Namespace).WithLabels(labels).WithOwnerReferences(owner).WithRoleRef(roleRef("Role")).WithSubjects(subject)
	if _, err := rbac.RoleBindings(c.Namespace).Apply(ctx, binding, options); err != nil {
		return err
	}
	clusterBinding := rbacconfig.ClusterRoleBinding(cleanupName).WithLabels(labels).WithOwnerReferences(owner).WithRoleRef(roleRef("ClusterRole")).WithSubjects(subject)
	_, err = rbac.ClusterRoleBindings().Apply(ctx, clusterBinding, options)
	return err
}

// DeleteCleanupAccount comes last.
func (i Install) DeleteCleanupAccount(ctx context.Context) error {
	if err := kube.Ignore(i.RbacV1().ClusterRoles().Delete(ctx, cleanupName, metav1.DeleteOptions{}), apierrors.IsNotFound); err != nil {
		return fmt.Errorf("deleting ClusterRole %s: %w", cleanupName, err)
	}
	return nil
}
