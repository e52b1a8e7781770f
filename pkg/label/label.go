// Package label names the labels, annotations and taint that hwrules reads and writes.
package label

import (
	"strconv"
	"strings"
)

// Written on nodes by NFD, from the feature source's file.
const (
	// DevicePrefix is followed by a Device's name.
	DevicePrefix = "feature.node.kubernetes.io/custom-"
	// Scanned is "true" while NFD publishes the source's labels.
	Scanned = "hwrules.feature.node.kubernetes.io/scanned"
	// ScannedWith has a digest of each file of users' Devices that the node's labels follow, joined by dots.
	ScannedWith = "hwrules.feature.node.kubernetes.io/scanned-with"
	// SignedModules is "true" if the node's kernel loads only signed modules, as under Secure Boot, and is absent otherwise.
	SignedModules = "hwrules.feature.node.kubernetes.io/signed-modules"
	// BuiltPrefix is followed by the key of a driver's build; the value is "true" while the node keeps that build.
	BuiltPrefix = "hwrules.feature.node.kubernetes.io/built."
	// LostPrefix is followed by a Rule's name; the value is how many of the rule's devices are gone while a pod holds them.
	// It is absent when there are none.
	LostPrefix = "hwrules.feature.node.kubernetes.io/lost."
	// USBPrefix is followed by a Device's name; the value is the fingerprints of the node's USB devices that match it,
	// sorted and joined by dots. A fingerprint is a hash of a device's ids and serial, so a twin's is repeated.
	USBPrefix = "hwrules.feature.node.kubernetes.io/usb."
	// FaultyPrefix is followed by a Device's name; the value is how many of its devices are Faulty. It is absent when there are none.
	FaultyPrefix = "hwrules.feature.node.kubernetes.io/faulty."
	// SuspectPrefix is the same for devices that have had PCIe errors, or keep dropping off their bus, and are still offered.
	SuspectPrefix = "hwrules.feature.node.kubernetes.io/suspect."
	// WorkingPrefix is followed by a Device's name. The value has, joined by dots, how many of its physical devices
	// are not Faulty, how many of those have a driver, how many may be lent to a VM or a program, and a digest of the Device.
	WorkingPrefix = "hwrules.feature.node.kubernetes.io/working."
	// Attention is a digest of the node's report, and is present while that has something for the controller to judge.
	Attention = "hwrules.feature.node.kubernetes.io/attention"
)

// Lost returns how many of a rule's devices are gone from a node while a pod holds them. A value that is no count means none.
func Lost(labels map[string]string, rule string) int { return Count(labels, LostPrefix+rule) }

// Count reads a label that holds a number of devices. A value that is no count means none.
func Count(labels map[string]string, key string) int {
	count, err := strconv.ParseUint(labels[key], 10, 16)
	if err != nil {
		return 0
	}
	return int(count)
}

// Fingerprints returns those of a node's USB devices that match a Device.
func Fingerprints(labels map[string]string, device string) []string {
	return strings.FieldsFunc(labels[USBPrefix+device], func(r rune) bool { return r == '.' })
}

// Written on nodes by the controller.
const (
	// RulePrefix is followed by a Rule's name; the value is the revision that the node runs.
	RulePrefix = "rule.hwrules.io/"
	// ReadyPrefix is followed by a Rule's name; the value is "true" once the rule is verified.
	ReadyPrefix = "ready.hwrules.io/"
	// ModePrefix is followed by a WorkloadMode's name; the value is the mode that the node has reached.
	ModePrefix = "mode.hwrules.io/"
	// StateAnnotation holds a node's progress.
	StateAnnotation = "hwrules.io/state"
	// CordonAnnotation marks a cordon as the controller's own, which it lifts when the node's change is over.
	CordonAnnotation = "hwrules.io/cordoned"
	// ProtectedAnnotation lists the autoscalers' annotations that the controller has set, and removes with the node's slot.
	ProtectedAnnotation = "hwrules.io/protected"
	// DrainingTaint keeps new pods off a node while its host state changes.
	DrainingTaint = "hwrules.io/draining"
)

// Set on nodes by users.
const (
	// Skip, when "true", makes every rule's pods leave and leaves the host as it is.
	Skip = "hwrules.io/skip"
	// SkipPrefix is followed by a Rule's name, and skips that rule alone.
	SkipPrefix = "skip.hwrules.io/"
	// Hold, when "true", keeps the revisions that the node has.
	Hold = "hwrules.io/hold"
	// ModeOverridePrefix is followed by the name of a WorkloadMode that names no label of its own.
	ModeOverridePrefix = "hwrules.io/mode."
	// RetryAnnotation retries a failed node whenever its value changes.
	RetryAnnotation = "hwrules.io/retry"
	// NowAnnotation lets the changes that are pending when its value changes begin outside a maintenance window.
	NowAnnotation = "hwrules.io/now"
	// ResetAnnotation holds the address of a device to reset. The controller removes it when the reset is over.
	ResetAnnotation = "hwrules.io/reset"
)

// StartingTaint is the default key of the start-up taint. A node registers with it, and loses it once its rules are ready.
const StartingTaint = "hwrules.io/starting"

// CDI, when "true" on a node, says that its container runtime has the Container Device Interface turned on, as DRA needs.
const CDI = "hwrules.io/cdi"

// Rules, when "true" on a ConfigMap in the controller's namespace, marks it as holding documents.
const Rules = "hwrules.io/rules"

// WrittenByController reports whether the controller owns a node's label or annotation.
// Rules cannot read such keys, so that they cannot feed back on themselves.
func WrittenByController(key string) bool {
	return key == StateAnnotation || key == CordonAnnotation || key == ProtectedAnnotation ||
		strings.HasPrefix(key, RulePrefix) ||
		strings.HasPrefix(key, ReadyPrefix) ||
		strings.HasPrefix(key, ModePrefix)
}
