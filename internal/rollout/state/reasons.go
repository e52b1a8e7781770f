package state

import "slices"

// Reason says why a rule is in its Phase.
type Reason string

// ReasonInfo is a row of the table of reasons.
type ReasonInfo struct {
	Reason Reason
	Phase  Phase
	Alert  Alert
	// Meaning and Remedy are the reason's entry in docs/reasons.md.
	Meaning, Remedy string
}

// Alert says who is told of a Reason.
type Alert uint8

// The values of Alert. Each includes the one before it.
const (
	// Quiet is only shown by `hwrules status`.
	Quiet Alert = iota
	// Warns is also a warning Event on the node.
	Warns
	// NeedsPerson also ends `hwrules status --wait` with a failure.
	NeedsPerson
)

// The table of reasons. The planner takes each status's phase from it, and Events, `status --wait` and the manual read it.
// The names are stored on nodes and printed, so they never change.
var (
	Verified = define("", Ready, Quiet, "The pod is ready, and the host state is verified in this boot.", "")

	PodPending = define("PodPending", Starting, Quiet,
		"The node has the rule's label, and the pod is not ready yet.",
		"If it lasts, look at the pod with `kubectl describe pod` in the controller's namespace.")
	Replacing = define("Replacing", Starting, Quiet,
		"The pod is being replaced by one from a new template, as after an upgrade of hwrules.",
		"Wait.")
	Installing = define("Installing", Starting, Quiet,
		"The rule's installer is running.",
		"If it lasts, read the log of the node's one-shot pod.")
	AwaitsDaemon = define("AwaitsDaemon", Starting, Warns,
		"One of the rule's `modules` is not loaded, and only its `daemon` can load that.",
		"If it lasts, read the daemon's log, and check the module's name.")
	Applying = define("Applying", Starting, Quiet,
		"A one-shot pod is changing the drained host.",
		"Wait.")
	Rebooting = define("Rebooting", Starting, Quiet,
		"The node has been told to reboot.",
		"If the node does not go down, check the chart's `reboot.command`, or kured's schedule.")
	Testing = define("Testing", Starting, Quiet,
		"A one-shot pod is counting the node's devices after a change, or is running the rule's `test`.",
		"Wait.")
	Resetting = define("Resetting", Starting, Quiet,
		"A device is being reset. The node's other changes come after that.",
		"Wait.")
	Drifted = define("Drifted", Starting, Warns,
		"The host no longer has what was applied, so the pod is restarted to apply it again.",
		"If it comes back, find what unloads the module or rebinds the device on that host.")

	Dependency = define("Dependency", Waiting, Quiet,
		"A rule in `requires` or `after` is not ready, or does not run here.",
		"Look at the reason of the rule that the message names, on the same node.")
	Predecessor = define("Predecessor", Waiting, Quiet,
		"A rule of the former mode, or the group's former winner, must leave first.",
		"Look at the reason of the rule that the message names. If it is skipped, end the skip.")
	MaxStarting = define("MaxStarting", Waiting, Quiet,
		"As many nodes as `maxStarting` allows are starting the rule, or have failed.",
		"Wait, or mend the nodes on which the rule has failed. Raise `rollout.maxStarting` to go faster.")
	NodeDown = define("NodeDown", Waiting, Quiet,
		"The node is not Ready.",
		"Bring the node back. hwrules goes on by itself.")
	Building = define("Building", Waiting, Quiet,
		"A one-shot pod is building a driver that the node is to get. A revision that runs keeps running.",
		"Wait. The build pod's log shows how far it is.")
	Pulling = define("Pulling", Waiting, Quiet,
		"A one-shot pod is pulling, before any drain, the images that the node is to get.",
		"Wait.")
	Checking = define("Checking", Waiting, Quiet,
		"A one-shot pod is checking, before any drain, that the node's hardware suits the rule.",
		"Wait.")
	NoSlot = define("NoSlot", Waiting, Quiet,
		"The pool's budget is filled by disrupted, NotReady or cordoned nodes.",
		"Wait, or mend the nodes that `hwrules status` names. Raise the Pool's `maxUnavailable` to go faster.")
	PoolPaused = define("PoolPaused", Waiting, Quiet,
		"The pool's `maxUnavailable` is 0.",
		"Raise `maxUnavailable` when the nodes may change.")
	WindowClosed = define("WindowClosed", Waiting, Quiet,
		"None of the pool's `windows` is open. The message says when the next one opens.",
		"Wait, or give `hwrules.io/now` a new value on the node.")
	EarlierPool = define("EarlierPool", Waiting, Quiet,
		"An edit is not yet ready in a pool that the node's pool comes `after`. The node runs what it ran before.",
		"Look at the node that the message names. If the edit is at fault, revert it.")
	Soaking = define("Soaking", Waiting, Quiet,
		"An edit is ready in the pools that the node's pool comes `after`, and must stay so until the `soak` ends.",
		"Wait, or shorten the Pool's `soak`.")
	CanaryNotScanned = define("CanaryNotScanned", Waiting, Quiet,
		"An edit waits until a canary has been scanned with the Devices in force.",
		"See that the source runs on the node that the message names. If it has its Devices in a variable, restart its pod.")
	NoCanary = define("NoCanary", Waiting, NeedsPerson,
		"Fewer canaries than the Pool's `minCanaries` would try an edit that changes this node.",
		"Add a canary with the same hardware, or list the edition under the Pool's `promote`.")
	PodsFinishing = define("PodsFinishing", Waiting, Quiet,
		"The node is tainted, and pods that `rollout.waitFor` selects may finish before the drain.",
		"Wait, or delete the pod that the message names.")
	Draining = define("Draining", Waiting, Quiet,
		"Pods are being evicted. The message names the one that is awaited, or the budget that protects it.",
		"If a PodDisruptionBudget is named, give its pods room on another node, or relax it.")
	NotScanned = define("NotScanned", Waiting, Quiet,
		"The rule applies only because a device is absent, and hwrules-source has not scanned the node yet.",
		"See that the source and nfd-worker both run on the node, and tolerate its taints.")
	Changing = define("Changing", Waiting, Quiet,
		"Another rule of the node's disruption comes first.",
		"Look at the node's other rules.")
	DeviceLost = define("DeviceLost", Waiting, Warns,
		"The rule no longer matches, because a device is gone that a pod still holds. The rule's pod stays, to hand the device over when it returns.",
		"Plug the device back in, or delete the pod that holds it.")
	Conflict = define("Conflict", Waiting, Warns,
		"Another rule on the node wants a module or a device in another way, and was there first.",
		"Make the two rules agree, or put them in one `group` so that only one applies.")
	PodInTheWay = define("PodInTheWay", Waiting, Warns,
		"A pod has no controller, or has the device and would outlast the drain.",
		"Delete the pod, or follow the message.")
	TooManyRevisions = define("TooManyRevisions", Waiting, Warns,
		"The rule resolves in more ways than it may have DaemonSets.",
		"Make the rule's `vars` differ on fewer nodes, or split the rule.")
	SeveralPools = define("SeveralPools", Waiting, Warns,
		"Several Pools select the node, so it is never disrupted.",
		"Change the Pools' selectors, or the node's labels, so that only one selects it.")
	DrainTimedOut = define("DrainTimedOut", Waiting, Warns,
		"A drain took longer than `rollout.timeout`. The node gave up its slot, and tries again later.",
		"Let the pod that the message names go. Give `hwrules.io/retry` a new value on the node to try again at once.")

	Dependent = define("Dependent", Leaving, Quiet,
		"A rule or a DaemonSet's pod that depends on this rule must leave first.",
		"If it lasts, find out why the pod that the message names does not end.")
	ClaimInUse = define("ClaimInUse", Leaving, Warns,
		"A rule with `via: DRA` is skipped or deleted. Its driver stays, with the rules that it needs, while a pod holds one of its claims.",
		"Delete the pod that the message names, and keep its owner from making another. Or bring the rule back.")
	PodLeaving = define("PodLeaving", Leaving, Quiet,
		"The rule's label is off, and its pod is stopping.",
		"If it lasts, find out why the pod does not end.")
	Undoing = define("Undoing", Leaving, Quiet,
		"A one-shot pod is undoing the rule's changes to the host.",
		"Wait.")

	HoldLabel = define("HoldLabel", Held, Quiet,
		"The node is labelled `hwrules.io/hold=true`.",
		"Remove the label when the node may change.")
	LabelsLost = define("LabelsLost", Held, Warns,
		"NFD no longer publishes the source's labels, so a missing device label means nothing.",
		"See that the source, nfd-worker and nfd-master run. If you removed the source for good, set `hwrules.feature.node.kubernetes.io/scanned=true` on the node.")
	CELError = define("CELError", Held, NeedsPerson,
		"The rule's `when`, or its mode's `choose`, fails on this node.",
		"Run `hwrules explain NODE RULE --cluster` to see which clause fails, and mend it.")
	Unresolved = define("Unresolved", Held, NeedsPerson,
		"A variable's value does not match its pattern, or no mapping fits the node's kernel.",
		"Mend the label or annotation that the variable reads, or add a kernel mapping or a `build`.")
	DependsOnUndecided = define("DependsOnUndecided", Held, NeedsPerson,
		"A rule that this one depends on, or a better one of its group, cannot be decided on this node.",
		"Mend the rule that the message names.")
	Rejected = define("Rejected", Held, NeedsPerson,
		"The API server refuses the rule's DaemonSet. For `via: DRA`, the cluster or the chart may also have that turned off.",
		"Mend the field that the message quotes, or turn on what it names.")
	NoDRA = define("NoDRA", Held, NeedsPerson,
		"The rule has `via: DRA`, and the node's kubelet or runtime is not known to support that. The message says what to turn on.",
		"Follow the message, or serve the device through the device plugin.")
	PodRejected = define("PodRejected", Held, NeedsPerson,
		"The API server refuses a pod that the rule needs, or a policy changes it so that it cannot be used.",
		"Label the namespace as Pod Security `privileged`, or make room in the quota, or exempt the namespace from the policy.")
	BuildFailed = define("BuildFailed", Held, NeedsPerson,
		"A driver that the node is to get does not build. The message names the step, and the build is tried again later.",
		"Mend the recipe, or install the kernel headers that the message names.")
	PullFailed = define("PullFailed", Held, NeedsPerson,
		"An image that the node is to get cannot be pulled, so the node is not drained. The pull is tried again.",
		"Mend the image's name, the registry or the pull Secret.")
	Unsuitable = define("Unsuitable", Held, NeedsPerson,
		"The check of the node's hardware has failed, so the node is not drained. The message says what to do.",
		"Mend the Device, or mend the host and give `hwrules.io/retry` a new value on the node. Or take back the edit or the mode.")
	TaintRemoved = define("TaintRemoved", Held, NeedsPerson,
		"A policy or another controller keeps removing hwrules' taint. The node gave up its slot, and tries again later.",
		"Exempt the taint `hwrules.io/draining` in whatever removes it.")
	DocumentMissing = define("DocumentMissing", Held, NeedsPerson,
		"The document of a running `driver.daemon` was lost. That rule stays as it is, and so do the rules that it needs.",
		"Restore the rule's ConfigMap.")
	Successor = define("Successor", Held, NeedsPerson,
		"The rule that is to replace this one cannot be started here.",
		"Mend the new rule, or take back the edit or the mode.")
	RevisionLost = define("RevisionLost", Held, NeedsPerson,
		"The rule is held, and the DaemonSet of the revision that it should keep is gone.",
		"End the hold, or mend what causes it, so that the node can take the present revision.")

	SkipLabel = define("SkipLabel", Skipped, Quiet,
		"A skip label covers the rule.",
		"Remove the label to give the node the rule again.")
	NotTheFirst = define("NotTheFirst", Skipped, Warns,
		"The rule is `distinct`, and the node's device was seen while another node had the rule's first. It does not inherit the resource, even once the first is gone.",
		"Give the device a Rule with `hwrules adopt`. To let it take the place of a first that is gone, give `hwrules.io/retry` a new value on the node.")

	PodFailing = define("PodFailing", Failed, NeedsPerson,
		"A pod cannot be scheduled, pulled or started, or keeps exiting. Or a one-shot pod has not finished in time.",
		"Look at the pod's Events and log. Mend the rule or the node, or raise `rollout.timeout`, which does not apply to builds.")
	ApplyFailed = define("ApplyFailed", Failed, NeedsPerson,
		"Changing the host failed. The message says what to do.",
		"Revert or mend the rule. If the host was at fault, mend it and give `hwrules.io/retry` a new value on the node.")
	FewerDevices = define("FewerDevices", Failed, NeedsPerson,
		"A device that worked before the rule's change is gone, Faulty or without a driver.",
		"Revert the rule, or reset the device. [Health](health.md#going-on-anyway) says how to go on without it.")
	TestFailed = define("TestFailed", Failed, NeedsPerson,
		"The rule's `test` has failed. The message has its last line.",
		"Revert or mend the rule, or give `hwrules.io/retry` a new value on the node.")
	Unhealthy = define("Unhealthy", Failed, NeedsPerson,
		"The rule's `healthy` is false on the node.",
		"Look at the node's conditions. Revert the rule if its edit is the cause.")
	ResetFailed = define("ResetFailed", Failed, NeedsPerson,
		"A device's reset was refused, or has not helped.",
		"Follow the message.")
	RebootDidNotHelp = define("RebootDidNotHelp", Failed, NeedsPerson,
		"The node has had its one reboot for this host state, and still does not have it.",
		"Mend the cause, which is often a module in the initramfs, and reboot the node yourself.")
	TimedOut = define("TimedOut", Failed, NeedsPerson,
		"A step took longer than `rollout.timeout` after the rule's pods had been stopped. The node keeps its slot.",
		"Deal with what the message names, and the node goes on. To free its slot first, label it `hwrules.io/skip=true`.")
)

// Stalls lists the waits that the controller cannot end by itself.
// `status --wait` fails once nothing but these is left.
var Stalls = []Reason{Dependency, Predecessor, PoolPaused, EarlierPool, CanaryNotScanned, NoCanary, NotScanned, LabelsLost, DeviceLost, Conflict, TooManyRevisions, SeveralPools, ClaimInUse, PodInTheWay}

// Reasons holds the table's rows, in order.
var Reasons []ReasonInfo

func define(reason Reason, phase Phase, alert Alert, meaning, remedy string) Reason {
	Reasons = append(Reasons, ReasonInfo{reason, phase, alert, meaning, remedy})
	return reason
}

// NewStatus returns the status for one of the table's reasons.
func NewStatus(reason Reason, message string) Status {
	for _, info := range Reasons {
		if info.Reason == reason {
			return Status{Phase: info.Phase, Reason: reason, Message: message}
		}
	}
	panic("the table of reasons lacks " + reason)
}

// IsKnown reports whether the table has a status's reason, with that phase.
func (s Status) IsKnown() bool {
	return slices.ContainsFunc(Reasons, func(info ReasonInfo) bool { return info.Reason == s.Reason && info.Phase == s.Phase })
}

// Alert says who is told of a status. For a reason that a later release wrote, it goes by the phase.
func (s Status) Alert() Alert {
	for _, info := range Reasons {
		if info.Reason == s.Reason && info.Phase == s.Phase {
			return info.Alert
		}
	}
	if s.Phase == Failed || s.Phase == Held {
		return NeedsPerson
	}
	return Quiet
}
