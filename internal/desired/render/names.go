// Package render turns revisions into the DaemonSets and one-shot pods that apply them.
package render

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

// Labels on generated DaemonSets and pods.
const (
	// RuleLabel is on everything generated.
	RuleLabel = "hwrules.io/rule"
	// RevisionLabel is on DaemonSets and their pods, and never on one-shot pods.
	RevisionLabel = "hwrules.io/revision"
	// TaskLabel holds a one-shot pod's Operation.
	TaskLabel = "hwrules.io/task"
)

// Annotations on generated DaemonSets and pods.
const (
	// ContentAnnotation holds a DaemonSet's revision.Content, which outlives edits of its rule.
	ContentAnnotation = "hwrules.io/content"
	// VersionAnnotation holds a DaemonSet's revision.Revision.VarVersion.
	VersionAnnotation = "hwrules.io/version"
	// TemplateAnnotation holds a hash of the pod template, on a DaemonSet's template and so on its pods.
	TemplateAnnotation = "hwrules.io/template"
	// AttemptAnnotation holds a one-shot pod's Task.Attempt.
	AttemptAnnotation = "hwrules.io/attempt"
)

// The containers whose termination messages the planner reads in a DaemonSet's pod.
const (
	// WaitContainer is the init container that ends once the rule's dependencies are verified.
	WaitContainer = "hwrules-wait"
	// ApplyContainer is the init container that converges the host.
	ApplyContainer = "hwrules-apply"
	// WatchContainer runs until the host drifts. It is also the device plugin, if the rule has one.
	WatchContainer = "hwrules-watch"
	// DRAContainer is the rule's DRA driver.
	DRAContainer = "hwrules-dra"
)

// DefaultPriorityClass is the usual one for drivers and device plugins.
const DefaultPriorityClass = "system-node-critical"

// DefaultKubeletDir is where most kubelets keep their files.
const DefaultKubeletDir = "/var/lib/kubelet"

// Options is what generated pods need beyond their revision. Changing it changes no revision.
type Options struct {
	Namespace string
	// Image is hwrules' own; PullPolicy and PullSecrets go with it.
	Image       string
	PullPolicy  string
	PullSecrets []string
	// PriorityClass is for the pods that hold hwrules' containers, unless their template names one.
	PriorityClass string
	// Resources, if set, is for each of hwrules' own containers.
	Resources *corev1.ResourceRequirements
	// KubeletDir is the kubelet's directory on hosts, which holds device-plugins.
	KubeletDir string
	// KubeletRootDir is the kubelet's --root-dir, in which it serves the pod resources API and looks for DRA drivers.
	KubeletRootDir string
	// RebootCommand runs in the host's namespaces, unless RebootSentinel names a host file to create instead.
	RebootCommand  []string
	RebootSentinel string
	// StartupTaint is the key of the taint that new nodes lose once their rules are ready, or "" for none.
	StartupTaint string
	// Devices are the current Devices, by name.
	Devices map[string]device.Spec
}

// Operation is what a one-shot pod does.
type Operation string

// The values of Operation.
const (
	// Check finds out, before a drain, whether the hardware or the kernel's keys rule the revision out.
	Check Operation = "check"
	// Build compiles the revision's driver, unless the host has kept the result.
	Build Operation = "build"
	// Pull gets the revision's images onto the node, before a drain.
	Pull Operation = "pull"
	// Displace converges the host to the revision, displacing what is in the way.
	Displace Operation = "displace"
	// Install runs the revision's installer, unless the host's record says that it has run.
	Install Operation = "install"
	// Undo reverts what the host's records say the rule did.
	Undo Operation = "undo"
	// Restore takes back what disturbs nobody, such as live settings.
	Restore Operation = "restore"
	// Reboot orders a reboot.
	Reboot Operation = "reboot"
	// Verify looks whether a change has cost the node a device, and counts the rule's free units.
	Verify Operation = "verify"
	// Test runs the revision's test.
	Test Operation = "test"
	// Inspect finds out, before any slot, whether a device can be reset.
	Inspect Operation = "inspect"
	// Reset resets a device, unless pods hold it.
	Reset Operation = "reset"
	// Withhold makes a device Faulty whose test has failed after its reset.
	Withhold Operation = "withhold"
)

// Task is one run of a one-shot pod.
type Task struct {
	Operation Operation
	Node      string
	Rule      string
	// BootID is the only boot in which the task may act.
	BootID string
	// Attempt distinguishes this run from an earlier one of the same name.
	Attempt string
	// Revision is for Check, Build, Pull, Displace, Install, Verify and Test.
	Revision *revision.Revision
	// OnTalos tells Check that no pod can load a module on the node. It has no capability by which to find that out.
	OnTalos bool
	// Signatures has Check read the modules too, which takes the driver image and the host's files.
	Signatures bool
	// Incumbents are the rules that stay on the node, whose holdings Check, Displace and Undo must respect.
	Incumbents []string
	// Slot permits Undo to displace. Without it Undo only deletes the rule's grant and persisted parameters,
	// and reports NeedsSlot if there is more to do.
	Slot bool
	// Unload makes Undo unload modules. It always releases vfio.
	Unload bool
	// Unplugged tells Undo that the rule is leaving for want of a device, and so may return as it was.
	Unplugged bool
	// Health is for Verify and the operations on one device. Devices are those that it expects.
	Health  protocol.HealthTask
	Devices map[string]device.Spec
	// Units of the rule's resource are added to the request of a Test, which ends at TimeLimit.
	Units     int
	TimeLimit time.Duration
}

// PodName is fixed, so that a task that is asked for twice runs once.
func (t Task) PodName() string {
	node := sha256.Sum256([]byte(t.Node))
	return "hwrules-" + string(t.Operation) + "-" + t.Rule + "-" + hex.EncodeToString(node[:5])
}

// DaemonSetName names the DaemonSet of a rule's revision.
func DaemonSetName(rule, id string) string {
	return "hwrules-" + rule + "-" + id
}

// SplitDaemonSetName is the inverse of DaemonSetName. Both results are "" for any other name.
func SplitDaemonSetName(name string) (rule, id string) {
	rest, ours := strings.CutPrefix(name, "hwrules-")
	cut := strings.LastIndexByte(rest, '-')
	if !ours || cut < 0 {
		return "", ""
	}
	return rest[:cut], rest[cut+1:]
}
