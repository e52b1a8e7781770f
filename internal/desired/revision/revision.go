// Package revision holds what a Rule resolves to on a node, and the hashes that name it.
package revision

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/pkg/rule"
)

// Revision is a Content with its hashes. It is never modified once made.
type Revision struct {
	Content
	// ID is the hash of the whole Content.
	ID string
	// HostState is the hash of the HostActions, or "" when there are none.
	HostState string
	// BuildKey names the driver's build on hosts, or is "" when it has none.
	BuildKey string
	// VarVersion is the value of the variable that holds the rule's version, if it has one. No hash covers it.
	VarVersion string
}

// Content is a rule with its variables substituted and its defaults left out.
// Its JSON is stored in clusters and hashed, so a new field must be omitted when unset.
//
// In containers, substituted values already have $ escaped for the kubelet. Elsewhere they are plain text.
// Devices appear by name alone, so that an update to the shipped Devices never drains nodes.
type Content struct {
	Rule string `json:"rule"`
	HostActions
	Expose *rule.Expose `json:"expose,omitempty"`

	Workload *corev1.PodTemplateSpec `json:"workload,omitempty"`
	// StartsAfter names the rules whose host records must show them verified in this boot before the pod goes on.
	StartsAfter []string `json:"waitFor,omitempty"`
	// Persist keeps module parameters across boots, and permits asking for a reboot.
	Persist bool `json:"persist,omitempty"`

	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	ImagePullPolicy  corev1.PullPolicy             `json:"imagePullPolicy,omitempty"`
}

// ViaDRA reports whether the revision's pod is a DRA driver.
func (c *Content) ViaDRA() bool { return c.Expose != nil && c.Expose.Via == rule.ViaDRA }

// Driver is a rule's driver for one kernel.
type Driver struct {
	// Kernel is the release, as uname gives it, that this was resolved for; "" when any will do.
	Kernel string `json:"kernel,omitempty"`
	// Modules and Remove spell names with _.
	Modules []rule.Module `json:"modules,omitempty"`
	Remove  []string      `json:"remove,omitempty"`
	// VerifyOnly leaves Modules and Remove to the host. Such a driver has no Image.
	VerifyOnly bool `json:"verifyOnly,omitempty"`
	// Image holds the modules; "" means the host's own.
	Image string `json:"image,omitempty"`
	// Build takes the place of Image.
	Build *Build `json:"build,omitempty"`
	// DirName is "" for DefaultDirName.
	DirName      string                  `json:"dirName,omitempty"`
	FirmwarePath string                  `json:"firmwarePath,omitempty"`
	Installer    *corev1.Container       `json:"installer,omitempty"`
	Daemon       *corev1.PodTemplateSpec `json:"daemon,omitempty"`
}

// Build is a recipe with its variables filled in. Its commands and its env are plain text.
type Build struct {
	rule.Build
	Arch string `json:"arch"`
}

// DefaultDirName is where a driver image keeps lib/modules unless the rule says otherwise.
const DefaultDirName = "/opt"
