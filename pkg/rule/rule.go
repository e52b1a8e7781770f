// Package rule defines the documents that the controller acts on: Rule, WorkloadMode and Pool.
package rule

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hwrules/hwrules/pkg/device"
)

// The kinds of document in this package.
const (
	Kind             = "Rule"
	WorkloadModeKind = "WorkloadMode"
	PoolKind         = "Pool"
)

// Rule says what runs on the nodes that it matches.
type Rule struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   device.Metadata `json:"metadata"`
	Spec       Spec            `json:"spec"`
}

// Spec has at least one of driver, settings, sriov, vfio, expose and workload. Without when and nodeSelector, it applies where the exposed Device is.
type Spec struct {
	// When is a CEL condition on the node.
	When string `json:"when,omitempty"`
	// NodeSelector is ANDed with when.
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	// Mode limits the rule to these values of each named WorkloadMode.
	Mode map[string]device.Values `json:"mode,omitempty"`
	// Requires names rules or groups that must be ready on the node first. This rule leaves before they do.
	Requires device.Values `json:"requires,omitempty"`
	// After gives the same order as requires, but only where the other rule applies.
	After device.Values `json:"after,omitempty"`
	// Group makes rules alternatives: of those that match, only the highest priority applies.
	Group string `json:"group,omitempty"`
	// Priority ranks the rule in its group. A tie goes to the first name.
	Priority int `json:"priority,omitempty"`
	// Vars are substituted for $(NAME).
	Vars map[string]Var `json:"vars,omitempty"`
	// Driver loads kernel modules or runs a vendor's driver.
	Driver *Driver `json:"driver,omitempty"`
	// Settings are written to devices' attributes in sysfs, in order.
	Settings []Setting `json:"settings,omitempty"`
	// SRIOV makes virtual functions.
	SRIOV *SRIOV `json:"sriov,omitempty"`
	// VFIO binds devices to vfio-pci.
	VFIO *VFIO `json:"vfio,omitempty"`
	// Expose offers devices to pods as a resource.
	Expose *Expose `json:"expose,omitempty"`
	// Workload is a pod to run on each node.
	Workload *corev1.PodTemplateSpec `json:"workload,omitempty"`
	// Healthy is a CEL condition that the node must meet for a change to count as good. Only it can call condition().
	Healthy string `json:"healthy,omitempty"`
	// Test is a pod that gets the free units of the rule's resource, and must exit 0 before a disruption or a start-up taint ends.
	Test *corev1.PodTemplateSpec `json:"test,omitempty"`
	// ImagePullSecrets are Secrets in the controller's namespace.
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	// ImagePullPolicy applies to each of the rule's images that has none of its own.
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	// Rollout says how changes reach nodes.
	Rollout Rollout `json:"rollout,omitzero"`
}

// Var has either a value, or an expression and a pattern.
type Var struct {
	// Value is a literal.
	Value *string `json:"value,omitempty"`
	// Expression is CEL that gives a string.
	Expression string `json:"expression,omitempty"`
	// Pattern is a regular expression that must match the whole value.
	Pattern string `json:"pattern,omitempty"`
}

// SRIOV makes virtual functions on each of a Device's PCI functions.
type SRIOV struct {
	// Device is the name of a Device that matches the physical functions.
	Device string `json:"device"`
	// NumVFs is how many virtual functions each of those gets.
	NumVFs int `json:"numVFs"`
}

// VFIO hands a Device's PCI functions to virtual machines.
type VFIO struct {
	// Device is a Device's name.
	Device string `json:"device"`
	// AllowBootDisplay permits taking the GPU that the firmware booted on.
	AllowBootDisplay bool `json:"allowBootDisplay,omitempty"`
}

// Expose offers a Device to pods.
type Expose struct {
	// Device is a Device's name.
	Device string `json:"device"`
	// Resource is what pods request. The default is hwrules.io/<device>.
	Resource string `json:"resource,omitempty"`
	// Shares is how many units each physical device makes. The default is 1.
	Shares int `json:"shares,omitempty"`
	// Nodes picks device nodes, by subsystem or by a glob of host paths. The default is the nodes that its drivers made, else its own.
	Nodes device.Values `json:"nodes,omitempty"`
	// Path renames the device's main node inside the container: its tty, its render node or its accelerator.
	Path string `json:"path,omitempty"`
	// Rename gives further nodes other names in the container. Its keys are host paths or globs, and its values paths in /dev. One that ends in / is a directory.
	Rename map[string]string `json:"rename,omitempty"`
	// ReadOnly lets containers open the nodes only for reading.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Mounts are files and directories of the host that come with every unit.
	Mounts []Mount `json:"mounts,omitempty"`
	// Follow lets a running container open a USB device again after it has come back under another number.
	Follow bool `json:"follow,omitempty"`
	// Also names Devices whose nodes come with every unit.
	Also device.Values `json:"also,omitempty"`
	// Except names Devices whose matches are left out, because another rule serves them.
	Except device.Values `json:"except,omitempty"`
	// Via is how pods get the devices. The default is DevicePlugin.
	Via Via `json:"via,omitempty"`
	// OnLoss says when a pod that has lost its device is replaced. The default is Recover.
	OnLoss OnLoss `json:"onLoss,omitempty"`
	// Distinct says that these USB devices are not interchangeable: the first keeps the resource, and one seen beside it never inherits it.
	Distinct bool `json:"distinct,omitempty"`
	// TakeOver takes the devices from any other rule that offers them, once that rule's pods have let go.
	TakeOver bool `json:"takeOver,omitempty"`
}

// Mount is a file or a directory of the host that a container gets with its device.
type Mount struct {
	// HostPath is absolute.
	HostPath string `json:"hostPath"`
	// Path is where the container finds it. The default is HostPath.
	Path string `json:"path,omitempty"`
	// ReadOnly keeps the container from writing to it.
	ReadOnly bool `json:"readOnly,omitempty"`
}

// OnLoss says when a pod that has lost its device is replaced.
type OnLoss string

// The values of OnLoss.
const (
	// OnLossRecover replaces a pod whose device is back and out of its reach, or whose nodes have come to lead to another device.
	OnLossRecover OnLoss = "Recover"
	// OnLossEvict also replaces it when its device stays lost.
	OnLossEvict OnLoss = "Evict"
	// OnLossKeep never replaces it.
	OnLossKeep OnLoss = "Keep"
)

// Via is one of Kubernetes' two ways to hand devices to pods.
type Via string

// The values of Via. With DRA, pods claim devices of the DeviceClass <rule>.hwrules.io.
const (
	ViaDevicePlugin Via = "DevicePlugin"
	ViaDRA          Via = "DRA"
)

// Drain says which pods are evicted before a node's host state changes.
type Drain string

// The values of Drain.
const (
	DrainNone        Drain = "None"
	DrainDeviceUsers Drain = "DeviceUsers"
	DrainAll         Drain = "All"
)

// Rollout paces changes, and says what happens when a rule stops matching.
type Rollout struct {
	// Drain defaults to All for sriov, vfio, a disruptive setting and any reboot, else to DeviceUsers.
	Drain Drain `json:"drain,omitempty"`
	// Resources are further resource names, with * as a wildcard, whose users count as DeviceUsers.
	Resources device.Values `json:"resources,omitempty"`
	// WaitFor selects pods that may finish before the drain, for up to WaitTimeout.
	WaitFor *metav1.LabelSelector `json:"waitFor,omitempty"`
	// WaitTimeout is how long those pods are waited for. The default is Timeout.
	WaitTimeout *metav1.Duration `json:"waitTimeout,omitempty"`
	// Force also evicts pods that have no controller. Otherwise such a pod keeps its node from taking a slot.
	Force bool `json:"force,omitempty"`
	// Timeout bounds each step of a change. The default is 10m.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// MaxStarting is how many nodes may be unverified at once, failed ones included. The default is 25%, and at least 3.
	MaxStarting *intstr.IntOrString `json:"maxStarting,omitempty"`
	// Unload unloads the modules when the rule stops matching.
	Unload bool `json:"unload,omitempty"`
	// RebootIfNeeded persists parameters, and reboots when a module cannot be reloaded.
	RebootIfNeeded bool `json:"rebootIfNeeded,omitempty"`
	// Disruptive makes each new revision take a slot on a node. Unset, the first of an installer or a daemon does. False spares even that.
	Disruptive *bool `json:"disruptive,omitempty"`
	// Reboot implies Disruptive, and reboots the node once for each revision, after that has done its work.
	Reboot bool `json:"reboot,omitempty"`
}

// DisruptsAlways reports whether each new revision takes a slot.
func (r Rollout) DisruptsAlways() bool { return r.Reboot || (r.Disruptive != nil && *r.Disruptive) }
