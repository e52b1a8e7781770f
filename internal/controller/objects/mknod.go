package objects

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// PodWebhook names the chart's MutatingWebhookConfiguration. The API server calls them in order of name,
// and this one must also see the containers and resources that the others add.
const PodWebhook = "zz-hwrules-pods"

// MayMakeNodes reports whether root in a container has the capability MKNOD.
// It is false for a privileged container, which has every device anyway.
func MayMakeNodes(c *corev1.Container) bool {
	security := ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
	if ptr.Deref(security.Privileged, false) {
		return false
	}
	capabilities := ptr.Deref(security.Capabilities, corev1.Capabilities{})
	// containerd adds ALL, drops ALL, adds single capabilities and drops single ones, in that order.
	// It ignores case, and takes CAP_MKNOD for an unknown name. Another runtime may know it, so it counts as adding, and not as dropping.
	switch {
	case names(capabilities.Drop, "MKNOD"):
		return false
	case names(capabilities.Drop, "ALL"):
		return names(capabilities.Add, "MKNOD") || names(capabilities.Add, "CAP_MKNOD")
	}
	return true
}

func names(capabilities []corev1.Capability, name string) bool {
	// EqualFold would accept a Kelvin sign for the K, which containerd does not.
	return slices.ContainsFunc(capabilities, func(c corev1.Capability) bool { return strings.ToUpper(string(c)) == name })
}
