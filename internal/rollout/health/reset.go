package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// A reset goes through these steps, one plan at a time. Whatever ends it frees the slot.
//
//	Inspect ─► (slot) ─► Reset ⇄ evictions ─► Test ─► Withhold, if the test has failed ─► Over

// ResultLifetime is how long `status` shows how a reset has ended.
const ResultLifetime = time.Hour

// maxAddress is longer than any that a kernel gives.
const maxAddress = 100

// Node is what a reset needs of the planner. Each Status that it returns is a wait, or nil for none.
type Node interface {
	// Run sees to it that a one-shot pod runs, and returns its report once it has ended. A new attempt has another pod.
	Run(op render.Operation, task protocol.HealthTask, attempt string) (protocol.Report, *state.Status)
	// AskForSlot returns nil if the node may be tainted now, or already is.
	AskForSlot(urgent bool) *state.Status
	// Users returns the pods that must leave: the holders, and those that a vendor's plugin may have given the device.
	Users(reset state.Reset) []User
	// Evict returns nil once the pods have gone.
	Evict(pods []User) *state.Status
	// Test runs the tests of the rules that name one of the Devices.
	Test(reset state.Reset) (*state.Status, Blame)
	// KnowsUsers reports whether a rule exposes the device, or names the resources by which pods get it.
	KnowsUsers(reset state.Reset) bool
	// Timeout bounds a step.
	Timeout(reset state.Reset) time.Duration
}

// User is a pod that a reset disturbs.
type User struct {
	*corev1.Pod
	// Obstacle says why it cannot be evicted, if it cannot.
	Obstacle string
}

// Requested returns the reset that the node's annotation asks for, or how the last one has ended. It may return nil.
func Requested(node *corev1.Node, stored *state.Reset, now time.Time) *state.Reset {
	switch address := AddressIn(node); {
	case stored.IsPending() && stored.Address == address:
		return new(*stored)
	case address != "":
		return &state.Reset{Address: address, Step: state.ResetInspect, Since: now}
	case stored == nil || stored.IsPending() || now.Sub(stored.Since) >= ResultLifetime:
		return nil
	}
	return stored
}

// AddressIn returns that of the node's annotation, or "".
func AddressIn(node *corev1.Node) string {
	return fmt.Sprintf("%.*s", maxAddress, node.Annotations[label.ResetAnnotation])
}

// Advance takes a pending reset one step on. It returns when that step times out, or the zero time.
func Advance(reset *state.Reset, node Node, now time.Time) (deadline time.Time) {
	// This comes first, so that no plan both starts a pod and frees the slot.
	if timeout := node.Timeout(*reset); reset.HasSlot() && now.Sub(reset.Since).Abs() >= timeout {
		End(reset, now, "it has taken more than %s: %s", timeout, reset.Message)
		return time.Time{}
	}
	r := run{reset, node, now}
	switch reset.Step {
	case state.ResetInspect:
		r.inspect()
	case state.ResetDevice:
		r.resetDevice()
	case state.ResetTest:
		r.test()
	case state.ResetWithhold:
		r.withhold()
	default:
		End(reset, now, "its stored step %.40q is unknown", reset.Step)
	}
	if !reset.HasSlot() {
		return time.Time{}
	}
	return reset.Since.Add(node.Timeout(*reset))
}

// End ends a reset as a failure.
func End(reset *state.Reset, now time.Time, format string, args ...any) {
	*reset = state.Reset{Address: reset.Address, Step: state.ResetOver, Since: now, Status: state.NewStatus(state.ResetFailed, fmt.Sprintf(format, args...))}
}

// Describe is for `status` and Events.
func Describe(reset state.Reset) string {
	if reset.Reason == state.ResetFailed {
		return fmt.Sprintf("the reset of %q has failed: %s", reset.Address, reset.Message)
	}
	return fmt.Sprintf("the reset of %q: %s", reset.Address, reset.Message)
}

type run struct {
	*state.Reset
	node Node
	now  time.Time
}

func (r run) goTo(step state.ResetStep, message string) {
	r.Step, r.Since, r.Status = step, r.now, state.NewStatus(state.Resetting, message)
}

// waits reports whether the step stays where it is. A wait that needs a person ends the reset instead.
func (r run) waits(wait *state.Status) bool {
	switch {
	case wait == nil:
		return false
	case wait.Alert() == state.NeedsPerson:
		End(r.Reset, r.now, "%s", wait.Message)
	default:
		r.Status = *wait
	}
	return true
}

// task returns the report of a one-shot pod, which has no Outcome while the pod runs, or if the reset has ended.
func (r run) task(op render.Operation, task protocol.HealthTask) protocol.Report {
	task.Address = r.Address
	report, wait := r.node.Run(op, task, fmt.Sprint(r.Address, "|", r.Since.Unix(), "|", len(r.Holders)))
	switch {
	case r.waits(wait):
	case report.Outcome == protocol.Done || report.Outcome == protocol.NeedsSlot:
		return report
	default:
		End(r.Reset, r.now, "%s", report.Message)
	}
	return protocol.Report{}
}

func (r run) inspect() {
	report := r.task(render.Inspect, protocol.HealthTask{})
	if report.Outcome == "" {
		return
	}
	r.Devices, r.WasFaulty = report.Devices, report.Faulty
	// These holders may be long gone when the slot comes, so none is evicted on this word.
	mayHold := *r.Reset
	mayHold.Holders = report.Holders
	if r.waits(r.node.AskForSlot(r.Urgent)) || r.isObstructed(r.node.Users(mayHold)) {
		return
	}
	if !r.node.KnowsUsers(*r.Reset) {
		End(r.Reset, r.now, "its users are unknown; give the node a rule that names its Device, with expose or rollout.resources")
		return
	}
	r.Began = r.now
	r.goTo(state.ResetDevice, "looking for the device's users")
}

func (r run) isObstructed(users []User) bool {
	i := slices.IndexFunc(users, func(u User) bool { return u.Obstacle != "" })
	if i >= 0 {
		End(r.Reset, r.now, "pod %s/%s %s, and ask again", users[i].Namespace, users[i].Name, users[i].Obstacle)
	}
	return i >= 0
}

// resetDevice has the node itself say who holds the device, now that no pod can come.
func (r run) resetDevice() {
	if users := r.node.Users(*r.Reset); r.isObstructed(users) || r.waits(r.node.Evict(users)) {
		return
	}
	switch report := r.task(render.Reset, protocol.HealthTask{Evicted: r.Holders}); {
	case report.Outcome == protocol.Done:
		r.Holders = nil
		r.goTo(state.ResetTest, "the device is reset")
	case report.Outcome == "":
	case len(report.Holders) == 0 || len(r.Holders)+len(report.Holders) > state.MaxHolders:
		End(r.Reset, r.now, "its holders cannot be told")
	default:
		r.Holders, r.Status = slices.Concat(r.Holders, report.Holders), state.NewStatus(state.Draining, "evicting the device's users")
	}
}

func (r run) test() {
	wait, blame := r.node.Test(*r.Reset)
	switch {
	// A device that was well is not withheld for what may be its neighbour's failure.
	case blame == TheFreeDevice || (blame == SomeDevice && r.WasFaulty):
		r.goTo(state.ResetWithhold, wait.Message)
	case !r.waits(wait):
		*r.Reset = state.Reset{Address: r.Address, Step: state.ResetOver, Since: r.now, Status: state.NewStatus(state.Verified, "the device is reset, and fails no check")}
	}
}

// withhold keeps the test's message, which is the fault's cause.
func (r run) withhold() {
	failure := r.Status
	report := r.task(render.Withhold, protocol.HealthTask{Cause: protocol.Text(cmp.Or(failure.Message, "its test has failed"))})
	switch {
	case report.Outcome != "":
		End(r.Reset, r.now, "%s. The device stays out until another reset passes, or the node reboots", failure.Message)
	case r.IsPending():
		r.Status = failure
	}
}
