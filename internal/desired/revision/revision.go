// Package revision holds what a Rule resolves to on a node, and the hashes that name it.
package revision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/pkg/device"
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
	// SlotKey names what a node takes one slot for even if nothing is seen to be in the way, or is "" if it needs no such slot.
	SlotKey string
	// VarVersion is the value of the variable that holds the rule's version, if it has one. No hash covers it.
	VarVersion string
	// Vars are the rule's variables by name. They are unknown for a revision that was read from a DaemonSet.
	Vars map[string]string
}

// Content is a rule with its variables substituted and its defaults left out.
// Its JSON is stored in clusters and hashed, so a new field must be omitted when unset.
//
// In containers, substituted values already have $ escaped for the kubelet. Elsewhere they are plain text.
// Devices appear by name, so that an update to the shipped Devices never drains nodes.
type Content struct {
	Rule string `json:"rule"`
	HostActions
	Expose *rule.Expose `json:"expose,omitempty"`

	Workload *corev1.PodTemplateSpec `json:"workload,omitempty"`
	Test     *corev1.PodTemplateSpec `json:"test,omitempty"`
	// StartsAfter names the rules whose host records must show them verified in this boot before the pod goes on.
	StartsAfter []string `json:"waitFor,omitempty"`
	// Persist keeps module parameters across boots, and permits asking for a reboot.
	Persist bool `json:"persist,omitempty"`
	// Disruptive means that the revision takes a slot on each node, and Reboot that the node then reboots once.
	Disruptive bool `json:"disruptive,omitempty"`
	Reboot     bool `json:"reboot,omitempty"`

	// Devices take the place of their namesakes for this revision alone. They set the pods that try an edited Device apart from the others.
	Devices map[string]device.Spec `json:"devices,omitempty"`

	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	ImagePullPolicy  corev1.PullPolicy             `json:"imagePullPolicy,omitempty"`
}

// ViaDRA reports whether the revision's pod is a DRA driver.
func (c *Content) ViaDRA() bool { return c.Expose != nil && c.Expose.Via == rule.ViaDRA }

// DaemonContainers returns those of the revision's driver.daemon, if it has one.
func (c *Content) DaemonContainers() []corev1.Container {
	if c.Driver == nil || c.Driver.Daemon == nil {
		return nil
	}
	return c.Driver.Daemon.Spec.Containers
}

// DeviceNames returns the Devices that the revision's pods go by.
func (c *Content) DeviceNames() []string {
	var names []string
	if c.Driver != nil {
		for _, module := range c.Driver.Modules {
			names = append(names, module.Device)
		}
	}
	for _, setting := range c.Settings {
		names = append(names, setting.Device)
	}
	if c.SRIOV != nil {
		names = append(names, c.SRIOV.Device)
	}
	if c.VFIO != nil {
		names = append(names, c.VFIO.Device)
	}
	if c.Expose != nil {
		names = slices.Concat(names, []string{c.Expose.Device}, c.Expose.Also, c.Expose.Except)
	}
	return names
}

// Device returns one of those. shared are the Devices of every revision that has none of its own.
func (c *Content) Device(name string, shared map[string]device.Spec) (spec device.Spec, known bool) {
	if spec, known = c.Devices[name]; !known {
		spec, known = shared[name]
	}
	return spec, known
}

// WithDevices returns the revision with Devices of its own. Its host state stays the same.
func (r *Revision) WithDevices(own map[string]device.Spec) *Revision {
	with := *r
	with.Devices = own
	with.ID = hash(with.Content)
	return &with
}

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
