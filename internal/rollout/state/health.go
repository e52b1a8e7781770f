package state

import (
	"fmt"
	"time"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Before is how well a node was when a disruption stopped its first pod.
type Before struct {
	// Devices is by the names of Devices, and Labels has the labels that those gave.
	Devices map[string]protocol.Census `json:"devices,omitempty"`
	Labels  map[string]string          `json:"labels,omitempty"`
	// Unhealthy are the rules whose healthy was false already.
	Unhealthy []string `json:"unhealthy,omitempty"`
}

// Had is the part of that which concerns one rule, from before it got its revision.
type Had struct {
	Devices   map[string]protocol.Census `json:"devices,omitempty"`
	Unhealthy bool                       `json:"unhealthy,omitempty"`
}

// TestResult is that of a rule's last test on a node.
type TestResult struct {
	Revision string `json:"revision"`
	Failed   bool   `json:"failed,omitempty"`
	// Attempt is set if the test has run to a failure, which then outlasts its pod.
	Attempt string `json:"attempt,omitempty"`
	Message string `json:"message"`
}

// Reset is the way of one device through what the annotation hwrules.io/reset has asked for.
type Reset struct {
	Address string    `json:"address"`
	Step    ResetStep `json:"step"`
	// Since is when the step began, and Began when the reset got its slot.
	Since time.Time `json:"since"`
	Began time.Time `json:"began,omitzero"`
	Status
	// BootID is the node's. A reset that crashes it must not run again.
	BootID string `json:"bootID,omitempty"`
	// WasFaulty is of the device before the reset.
	WasFaulty bool `json:"wasFaulty,omitempty"`
	// Urgent frees it from the pool's windows.
	Urgent bool `json:"urgent,omitempty"`
	// Devices are those that match the device.
	Devices []string `json:"devices,omitempty"`
	// Holders are the pods that have had it since Began, as namespace/name.
	Holders []string `json:"holders,omitempty"`
}

// ResetStep is where a Reset stands.
type ResetStep string

// The steps, in order. ResetWithhold follows only a test that has failed.
const (
	ResetInspect  ResetStep = "Inspect"
	ResetDevice   ResetStep = "Reset"
	ResetTest     ResetStep = "Test"
	ResetWithhold ResetStep = "Withhold"
	ResetOver     ResetStep = "Over"
)

// IsPending reports whether there is a reset that has yet to end.
func (r *Reset) IsPending() bool { return r != nil && r.Step != ResetOver }

// HasSlot reports whether there is one for which the node must stay tainted.
func (r *Reset) HasSlot() bool { return r.IsPending() && r.Step != ResetInspect }

// MaxHolders is above the pods that a node can run.
const MaxHolders = 1000

func (r *Reset) check() error {
	if r != nil && (!storable(r.Since) || !storable(r.Began) || max(len(r.Holders), len(r.Devices)) > MaxHolders) {
		return fmt.Errorf("its reset has %d holders and %d Devices, and the times %s and %s", len(r.Holders), len(r.Devices), r.Since, r.Began)
	}
	return nil
}
