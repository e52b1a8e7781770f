package rollout

import (
	"fmt"
	"time"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/health"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/device"
)

// counting asks the node whether a change has cost it a device, and how many units a test can have.
var counting = preparation{
	result: podstatus.TaskReport,
	running: func(_ *snapshot, task render.Task) cause {
		return because(state.Testing, "counting the devices of %s", task.Rule)
	},
	failed:    func(_ render.Task, problem string) cause { return cause{state.FewerDevices, problem} },
	stuck:     podIsFailing,
	timeLimit: (*ruleState).timeout,
	retry:     retryAfterDelay,
}

// trying runs a rule's test. One that has failed does not run again unasked, or a flaky driver would pass in the end.
var trying = preparation{
	result: health.TestReport,
	running: func(_ *snapshot, task render.Task) cause {
		return because(state.Testing, "pod %s is running the test of %s", task.PodName(), task.Rule)
	},
	failed: testFailed, stuck: testFailed,
	timeLimit: (*ruleState).timeout,
	retry:     func(*executor, *ruleState, render.Task) {},
}

func testFailed(task render.Task, problem string) cause {
	return because(state.TestFailed, "the test of %s has failed: %s", task.Rule, problem)
}

// turnedAwayPause gives a device plugin time to register.
const turnedAwayPause = 10 * time.Second

// prove is for a ready rule on a tainted node. It returns nil once the node has the expected devices, and the rule's test has passed.
// occasion tells this proof from an earlier one with the same pod.
func (e *executor) prove(r *ruleState, expected map[string]protocol.Census, occasion string) *cause {
	if r.current == nil || r.pod == nil {
		return nil
	}
	// A result does not outlive the pod that has loaded the driver.
	occasion += "|" + string(r.pod.UID)
	var units protocol.Units
	if len(expected) > 0 || (r.current.Test != nil && r.current.Expose != nil) {
		task := render.Task{Operation: render.Verify, Revision: r.current, Health: protocol.HealthTask{Expected: expected}, Devices: map[string]device.Spec{}}
		for name := range expected {
			task.Devices[name] = render.MatchOnly(e.planner.set.Devices[name])
		}
		task = e.node.newTask(r, task, fmt.Sprint(occasion, expected), nil)
		if wait := e.prepare(&counting, r, task); wait != nil {
			// A loss is still one while it is counted again.
			if stored := e.node.stored.Rules[r.name]; wait.reason == state.Testing && stored.Reason == state.FewerDevices {
				return &cause{stored.Reason, stored.Message}
			}
			return wait
		}
		units = counting.resultOf(e.node, task).Units
	}
	if r.current.Test == nil {
		return nil
	}
	return e.runTest(r, units, occasion)
}

func (e *executor) runTest(r *ruleState, units protocol.Units, occasion string) *cause {
	added, canRun := health.UnitsToTest(r.current, units)
	task := e.node.newTask(r, render.Task{Operation: render.Test, Revision: r.current, Units: added, TimeLimit: r.timeout()}, occasion, nil)
	switch failed := r.hasFailedItsTest() && r.progress.Test.Attempt == task.Attempt; {
	case failed && e.node.podOf(task) == nil:
		return &cause{state.TestFailed, r.progress.Test.Message}
	case !failed && !canRun:
		r.progress.Test = state.TestResult{Revision: r.current.ID, Message: "its test has not run here, because too few units were free"}
		return nil
	}
	wait := e.prepare(&trying, r, task)
	switch pod := e.node.podOf(task); {
	case wait == nil:
		r.progress.Test = state.TestResult{Revision: r.current.ID, Message: withDetail("its test has passed", health.TestReport(pod).Message)}
	case wait.reason == state.TestFailed:
		r.progress.Test = state.TestResult{Revision: r.current.ID, Failed: true, Message: wait.message}
		if pod != nil && health.TestReport(pod).Outcome == protocol.Failed {
			r.progress.Test.Attempt, e.blame = task.Attempt, health.BlameOf(pod, units)
		}
	case pod != nil && health.WasTurnedAway(pod):
		e.runAgainAfter(task, turnedAwayPause)
	}
	return wait
}

func withDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + ": " + detail
}
