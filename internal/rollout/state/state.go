// Package state is the format of the annotation in which a node's progress lives.
// Released controllers have written it, so fields are only ever added.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hwrules/hwrules/pkg/label"
)

const version = 1

// ErrNewer means that a later release wrote the state, so this one must leave the node alone.
var ErrNewer = errors.New("written by a later release of hwrules")

// Node is a node's progress. The controller's labels and taint follow from it.
type Node struct {
	// Scanned records that NFD has published the source's labels, so that their loss can be told from unplugging.
	Scanned bool `json:"scanned,omitempty"`
	// Retry is the last value of the retry annotation that was acted on.
	Retry  string `json:"retry,omitempty"`
	Urgent Urgent `json:"urgent,omitzero"`
	// StartupTaint is the key of the start-up taint, for as long as the node has to keep it.
	StartupTaint string `json:"startupTaint,omitempty"`
	// Modes are the modes that the node has reached.
	Modes map[string]string `json:"modes,omitempty"`
	// PendingModes are those that the node has chosen but not reached, as during a switch or a skip. A mistyped label falls back on them.
	PendingModes map[string]string `json:"pendingModes,omitempty"`
	// Notes are faults that stop nothing, such as a mode label with an unknown value.
	Notes []string        `json:"notes,omitempty"`
	Rules map[string]Rule `json:"rules,omitempty"`
	// Admitted is by rule. It outlasts a rule's devices.
	Admitted map[string]Admission `json:"admitted,omitempty"`
	// PassedOver is by the name of a distinct rule. It outlasts the devices that it is about.
	PassedOver map[string]PassedOver `json:"passedOver,omitempty"`
	// Disruption is set exactly while the node holds a slot of its pool.
	Disruption *Disruption `json:"change,omitempty"`
	Backoff    *Backoff    `json:"backoff,omitempty"`
	Reset      *Reset      `json:"reset,omitempty"`
	// Stamp is the controller's when the rest last changed.
	Stamp Stamp `json:"stamp,omitzero"`
	// Newcomer means that the node has joined while its pool's nodes keep what they have, and so had nothing to keep.
	Newcomer bool `json:"newcomer,omitempty"`
}

// Admission says that a node has had its one slot, and any reboot, for a revision.
type Admission struct {
	// Key is the revision's SlotKey.
	Key string `json:"key"`
	// Devices are those that the node had, of the ones that the rule and its dependencies name.
	Devices []string `json:"devices,omitempty"`
}

// Stamp names one version of the controller's record: the documents in force, and the pools' stages.
// A backup of a namespace does not cover nodes, so their stamps show that a restored record is not the one that they run by.
type Stamp struct {
	// Origin tells records apart, and Serial counts the changes of one.
	Origin int64 `json:"origin"`
	Serial int   `json:"serial"`
	// Staged says that some pool comes after another.
	Staged bool `json:"staged,omitempty"`
}

// Knows reports whether a node's stamp is from this record, or from an earlier version of it.
func (s Stamp) Knows(onNode Stamp) bool {
	return onNode == Stamp{} || (onNode.Origin == s.Origin && onNode.Serial <= s.Serial)
}

// Urgent is what the annotation hwrules.io/now has asked for.
type Urgent struct {
	// Value is the last that was acted on.
	Value string `json:"value"`
	// Targets are the changes that were pending then and still are, as in a Disruption.
	Targets map[string]string `json:"targets,omitempty"`
}

// PassedOver holds the devices that a node has had while a distinct rule's first was on another node.
type PassedOver struct {
	Fingerprints []string `json:"fingerprints,omitempty"`
	// TwinSince is when the node came to have a device that looks like the first. It is set until that has proved to be another.
	TwinSince time.Time `json:"twinSince,omitzero"`
}

// maxFingerprints keeps the state small.
const maxFingerprints = 32

// With returns a copy that has one more fingerprint, in place of the oldest if it is full.
func (p PassedOver) With(fingerprint string) PassedOver {
	kept := p.Fingerprints[max(0, len(p.Fingerprints)-maxFingerprints+1):]
	p.Fingerprints = append(slices.Clone(kept), fingerprint)
	return p
}

// Rule is one rule's progress on a node.
type Rule struct {
	// Status is about the way to Wanted. Since is when it got its reason, or zero if an earlier release wrote it.
	Status
	Since  time.Time `json:"since,omitzero"`
	Wanted Wanted    `json:"wanted,omitzero"`
	// Health says why the revision that runs is not ready, if Status is about something else.
	Health Health `json:"health,omitzero"`
	// Trying means that the rule's pod has yet to show that it works, which takes a share of maxStarting.
	Trying bool `json:"trying,omitempty"`
	// Revision is the last one that the node was given.
	Revision string `json:"revision,omitempty"`
	// Stopped means that the node's label is withdrawn, so the revision's pod leaves.
	Stopped bool `json:"stopped,omitempty"`
	Ready   bool `json:"ready,omitempty"`
	// Unproven is set from when the node is given a host state until that is first verified.
	Unproven bool `json:"unproven,omitempty"`
	// Outdated means that the node runs Revision only until it may have another.
	Outdated bool `json:"outdated,omitempty"`
	// Vacant means that the node has a distinct rule without its first device, so that another node may take its place.
	Vacant bool `json:"vacant,omitempty"`
	// Kernel is the one for which the revision was last found right. A hold ends when it changes.
	Kernel string `json:"kernel,omitempty"`
	// HostState, NeedsUndo, Daemon and UsersLeaveFirst say what leaving involves, even once the revision's DaemonSet is gone.
	HostState       string `json:"hostState,omitempty"`
	NeedsUndo       bool   `json:"vfio,omitempty"`
	Daemon          bool   `json:"daemon,omitempty"`
	UsersLeaveFirst bool   `json:"dra,omitempty"`
	// NeedsRestore stays set until what an earlier revision has set on the host is taken back.
	NeedsRestore bool `json:"needsRestore,omitempty"`
	// StoppedForDaemon means that a daemon under the rule has restarted. DaemonSince is when that run began, in the node's Unix time.
	StoppedForDaemon bool  `json:"stoppedForDaemon,omitempty"`
	DaemonSince      int64 `json:"daemonSince,omitempty"`
	// AppliedIn is the id of the last boot in which the rule changed the host.
	AppliedIn string `json:"appliedIn,omitempty"`
	// RebootedFor is the host state whose one reboot was ordered, and RebootFrom the boot that it was to end.
	RebootedFor string `json:"rebootedFor,omitempty"`
	RebootFrom  string `json:"rebootFrom,omitempty"`

	Reboot      DeclaredReboot `json:"reboot,omitzero"`
	FailedBuild FailedBuild    `json:"failedBuild,omitzero"`
	Had         Had            `json:"had,omitzero"`
	Test        TestResult     `json:"test,omitzero"`
}

// DeclaredReboot is the one reboot that a rule with rollout.reboot asks for.
type DeclaredReboot struct {
	// For is the revision's SlotKey, and From the boot that the reboot is to end, once it has been ordered.
	For  string `json:"for"`
	From string `json:"from,omitempty"`
	// Devices are for the Admission that follows.
	Devices []string `json:"devices,omitempty"`
}

// Wanted is what was asked of a rule when its status was written. It is zero if that is just the revision that the node has.
type Wanted struct {
	Revision string `json:"revision,omitempty"`
	Version  string `json:"version,omitempty"`
	// But names what keeps the node from that revision, or from any.
	But string `json:"but,omitempty"`
}

// Health is the status of a running revision.
type Health struct {
	Status
	Since time.Time `json:"since,omitzero"`
}

// IsOnTrial reports whether the rule's own pod is what it waits for, as opposed to another rule or the end of a hold.
func (r Rule) IsOnTrial() bool {
	aboutItsPod := r.Phase == Starting || r.Phase == Failed || r.Reason == NodeDown || r.Reason == PodRejected
	return r.Running() && !r.Ready && aboutItsPod
}

// CountedPhase is the rule's phase, unless the revision that runs has failed meanwhile.
func (r Rule) CountedPhase() Phase {
	if r.Health.Phase == Failed {
		return Failed
	}
	return r.Phase
}

// FailedBuild counts how often a driver's build has been tried again, which sets the pause before the next try.
type FailedBuild struct {
	Key   string `json:"key"`
	Count int    `json:"count"`
}

// BuildFailures returns that count for one build.
func (r Rule) BuildFailures(key string) int {
	if r.FailedBuild.Key != key {
		return 0
	}
	return max(0, r.FailedBuild.Count)
}

// Running reports whether the node carries the rule's label.
func (r Rule) Running() bool { return r.Revision != "" && !r.Stopped }

// Disruption is a change of host state under a slot, with the node tainted and drained.
type Disruption struct {
	Step Step `json:"step"`
	// Targets maps each rule involved to the revision it is to get, or to "" if it is to leave.
	Targets map[string]string `json:"targets"`
	// Attempt counts how often the disruption began again, for new targets or a retry.
	Attempt int `json:"attempt,omitempty"`
	// Began is when the slot was taken, and Since when the step began.
	Began time.Time `json:"began"`
	Since time.Time `json:"since"`
	// Evicting means that the drain has asked for an eviction, so no window and no pod calls it off any more.
	Evicting bool `json:"evicting,omitempty"`
	// Committed means that pods have been stopped, so the disruption can no longer simply be dropped.
	Committed bool `json:"committed,omitempty"`
	// Dependents were ready when the disruption stopped them, and must be again before it ends.
	Dependents []string `json:"dependents,omitempty"`
	// RebootRule is the rule that StepReboot is for.
	RebootRule string `json:"rebootRule,omitempty"`
	// Pool is the one whose slot the node has, should it come to be in several.
	Pool string `json:"pool,omitempty"`
	// Cordon is set for a drain of all pods.
	Cordon bool `json:"cordon,omitempty"`
	// LostTaints counts the times that something else has removed the taint.
	LostTaints int `json:"lostTaints,omitempty"`
	// Staying names the first few pods that use the devices, but tolerate the taint and so are not evicted.
	Staying []string `json:"staying,omitempty"`
	Before  Before   `json:"before,omitzero"`
}

// Step is where a Disruption stands.
type Step string

// The steps, in order. StepWait is only for a rule with waitFor. StepReboot is a detour from StepApply or StepVerify, and returns to StepApply.
const (
	StepWait   Step = "Wait"
	StepDrain  Step = "Drain"
	StepLeave  Step = "Leave"
	StepUndo   Step = "Undo"
	StepApply  Step = "Apply"
	StepReboot Step = "Reboot"
	StepVerify Step = "Verify"
	// StepReset is no step of a change. The node has its slot only for a device's reset.
	StepReset Step = "Reset"
)

// Backoff keeps a node whose drain timed out from taking a slot again at once.
type Backoff struct {
	Until    time.Time `json:"until"`
	Timeouts int       `json:"timeouts"`
	Blocker  string    `json:"blocker"`
	// TaintRemoved means that no drain timed out, but that the taint would not stay on.
	TaintRemoved bool `json:"taintRemoved,omitempty"`
}

type versioned struct {
	Version int `json:"version"`
	Node
}

// Parse reads the annotation; "" is a node that hwrules has not touched.
func Parse(text string) (Node, error) {
	if text == "" {
		return Node{}, nil
	}
	var stored versioned
	// A later format may not fit these types, but its version is still read.
	err := json.Unmarshal([]byte(text), &stored)
	if stored.Version > version {
		err = ErrNewer
	}
	if err == nil {
		err = stored.check()
	}
	if err != nil {
		return Node{}, fmt.Errorf("annotation %s: %w", label.StateAnnotation, err)
	}
	stored.addFacts()
	return stored.Node, nil
}

// String is the annotation's value, or "" when there is nothing to remember.
func (n Node) String() string {
	if !n.Scanned && n.Retry == "" && n.Urgent.Value == "" && n.StartupTaint == "" && len(n.Modes)+len(n.PendingModes)+len(n.Notes)+len(n.Rules)+len(n.Admitted)+len(n.PassedOver) == 0 && n.Disruption == nil && n.Backoff == nil && n.Reset == nil {
		return ""
	}
	data, err := json.Marshal(versioned{Version: version, Node: n})
	if err != nil {
		panic(err) // Plain data always encodes.
	}
	return string(data)
}

// Labels returns every label that the controller should have on the node.
func (n Node) Labels() map[string]string {
	labels := map[string]string{}
	for name, rule := range n.Rules {
		if rule.Running() {
			labels[label.RulePrefix+name] = rule.Revision
		}
		if rule.Ready {
			labels[label.ReadyPrefix+name] = "true"
		}
	}
	for name, value := range n.Modes {
		labels[label.ModePrefix+name] = value
	}
	return labels
}

// Clone returns a copy that can be changed freely.
func (d *Disruption) Clone() *Disruption {
	if d == nil {
		return nil
	}
	clone := *d
	clone.Targets, clone.Dependents = maps.Clone(d.Targets), slices.Clone(d.Dependents)
	return &clone
}
