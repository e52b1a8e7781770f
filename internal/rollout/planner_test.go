package rollout

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestARuleHasAtMost64DaemonSetsAndCanStillBeEdited(t *testing.T) {
	ledger, nodes := budget.NewLedger(), make([]*corev1.Node, budget.MaxRevisions+1)
	for i := range nodes {
		nodes[i] = nodeIn(state.Node{})
		nodes[i].Name = fmt.Sprint("n", i)
	}
	for _, image := range []string{"one", "two"} {
		p := New(docs.Set(t, docs.Rule("r", `when: "true"`, `vars: {N: {expression: node.name, pattern: ".*"}}`,
			`workload: {spec: {containers: [{name: c, image: "`+image+`:$(N)"}]}}`)), render.Options{})
		got := map[string]int{}
		for i, node := range nodes {
			decision, err := p.Plan(Input{Node: Read(node)}, ledger)
			if err != nil {
				t.Fatal(err)
			}
			nodes[i] = WithState(node, decision.State)
			ledger.Set(node.Name, p.Usage(Read(nodes[i])))
			if len(decision.Revisions) == 0 {
				got[string(decision.State.Rules["r"].Reason)]++
			} else {
				got[decision.Revisions[0].Workload.Spec.Containers[0].Image[:3]]++
			}
		}
		if diff := cmp.Diff(map[string]int{image: 64, "TooManyRevisions": 1}, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestRejectedDaemonSetIsHeldAndTold(t *testing.T) {
	p := New(docs.Set(t, docs.Rule("r", `when: "true"`, docs.Workload)), render.Options{})
	node := nodeIn(state.Node{})
	name := render.DaemonSetName("r", p.latest.evaluator.Node(node).Verdicts[0].Revision.ID)
	decision, err := p.Plan(Input{Node: Read(node), DaemonSetErrors: map[string]string{name: "no"}}, budget.NewLedger())
	if err != nil || len(decision.State.Labels()) > 0 || decision.RequeueAfter != RejectionLifetime {
		t.Errorf("got %+v, %v", decision, err)
	}
	if diff := cmp.Diff([]Event{{Warning: true, Reason: "Rejected", Message: "rule r: no (on the way to app)"}}, decision.Events); diff != "" {
		t.Error(diff)
	}
}

func TestStateOfALaterReleaseIsLeftAloneButCounted(t *testing.T) {
	p := New(docs.Set(t), render.Options{})
	node := nodeIn(state.Node{Disruption: &state.Disruption{}})
	node.Annotations[label.StateAnnotation] = `{"version":2}`
	ledger := budget.NewLedger()
	ledger.Set("n", p.Usage(Read(node)))
	if _, err := p.Plan(Input{Node: Read(node)}, ledger); !errors.Is(err, state.ErrNewer) || ledger.Room(p.set, budget.Key{Kind: budget.PoolSlot}) != 0 {
		t.Errorf("got %v, with room for %d", err, ledger.Room(p.set, budget.Key{Kind: budget.PoolSlot}))
	}
}

func TestTroubleReadsTheSameOnEveryAttempt(t *testing.T) {
	for want, statuses := range map[string][]string{
		"image app cannot be pulled; check its name and imagePullSecrets": {
			`state: {waiting: {reason: ErrImagePull, message: timeout}}`, `state: {waiting: {reason: ImagePullBackOff, message: "back-off 10s"}}`,
		},
		"container c of pod p keeps exiting with status 2; see its log": {
			`restartCount: 2, state: {terminated: {exitCode: 2}}`, `restartCount: 9, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 2}}`,
		},
		"container c of pod p cannot be started: unable to apply caps": {
			`state: {terminated: {exitCode: 128, reason: StartError, message: unable to apply caps}}`,
		},
		"container c of pod p cannot be created: name is reserved for …": {
			`state: {waiting: {reason: CreateContainerError, message: name is reserved for ` + strings.Repeat("a", 64) + `}}`,
			`state: {waiting: {reason: CreateContainerError, message: name is reserved for ` + strings.Repeat("b", 64) + `}}`,
		},
		"": {`state: {waiting: {reason: PodInitializing}}`, `restartCount: 5, lastState: {terminated: {exitCode: 255, reason: Unknown}}`},
	} {
		for _, status := range statuses {
			if got := podstatus.Problem(parsePod(t, "p", `{status: {containerStatuses: [{name: c, image: app, `+status+`}]}}`)); got != want {
				t.Errorf("%s: got %q, want %q", status, got, want)
			}
		}
	}
}

func TestALogIsQuotedOnceForEachExitStatus(t *testing.T) {
	crash := func(exit string) state.Status {
		pod := parsePod(t, "p", `{status: {containerStatuses: [{name: c, restartCount: 2, state: {terminated: {`+exit+`}}}]}}`)
		return state.NewStatus(state.PodFailing, podstatus.Problem(pod))
	}
	first := crash(`exitCode: 2, message: "12:00 no device"`)
	if got := withStoredLog(crash(`exitCode: 2, message: "12:05 no device"`), state.Rule{Status: first}); got != first {
		t.Errorf("the same crash reads %q", got.Message)
	}
	if got := withStoredLog(crash(`exitCode: 3, message: "12:05 bad flag"`), state.Rule{Status: first}); !strings.HasSuffix(got.Message, "bad flag") {
		t.Errorf("another crash reads %q", got.Message)
	}
}

func TestInstallerFailureQuotesItsLastLine(t *testing.T) {
	pod := parsePod(t, "p", `{status: {phase: Failed, initContainerStatuses: [
    {name: guard, state: {terminated: {exitCode: 0, message: '{"outcome":"Done"}'}}},
    {name: installer, state: {terminated: {exitCode: 22, message: "fetching\ncurl: 404\n"}}}]}}`)
	want := protocol.Report{Outcome: protocol.Failed, Message: "container installer of pod p exited with status 22: curl: 404"}
	if diff := cmp.Diff(want, podstatus.TaskReport(pod)); diff != "" {
		t.Error(diff)
	}
}

func TestOutdatedPodStaysWhileItsDaemonSetCannotBeUpdated(t *testing.T) {
	p := New(docs.Set(t, docs.Rule("r", `when: "true"`, docs.Workload)), render.Options{})
	id := p.latest.evaluator.Node(nodeIn(state.Node{})).Verdicts[0].Revision.ID
	pod := parsePod(t, "p", `{status: {conditions: [{type: Ready, status: "True"}]}}`)
	pod.Labels = map[string]string{render.RuleLabel: "r", render.RevisionLabel: id}
	pod.Annotations = map[string]string{render.TemplateAnnotation: "old"}
	in := Input{Node: Read(nodeIn(state.Node{Rules: map[string]state.Rule{"r": {Revision: id}}})), ManagedPods: []*corev1.Pod{pod}, Now: noon}
	for why, deletions := range map[string]int{"": 1, "a policy says no": 0} {
		in.DaemonSetErrors = map[string]string{render.DaemonSetName("r", id): why}
		if decision, err := p.Plan(in, budget.NewLedger()); err != nil || len(decision.Delete) != deletions {
			t.Errorf("%q: %d deletions, %v", why, len(decision.Delete), err)
		}
	}
}

func TestForecastWarnsOfWhatMayBeInTheWay(t *testing.T) {
	for driver, want := range map[string]bool{
		`{modules: [{name: i915}]}`:                                                false,
		`{modules: [{name: i915, parameters: {enable_guc: 3}}]}`:                   true,
		`{modules: [{name: i915}], kernelMappings: [{regexp: ".*", image: mine}]}`: true,
		`{remove: [nouveau]}`:                                                      true,
	} {
		forecast, err := New(docs.Set(t, docs.Rule("r", `when: "true"`, "driver: "+driver)), render.Options{}).Forecast(Input{Node: Read(nodeIn(state.Node{}))})
		if err != nil || forecast.Outcomes[0].MaybeSlot != want {
			t.Errorf("%s: got %+v, %v", driver, forecast.Outcomes, err)
		}
	}
}

func TestAPodThatNeverStartsIsFailingAfterTheTimeout(t *testing.T) {
	p := New(docs.Set(t, docs.Rule("r", `when: "true"`, docs.Workload)), render.Options{})
	id := p.latest.evaluator.Node(nodeIn(state.Node{})).Verdicts[0].Revision.ID
	pod := parsePod(t, "p", `{status: {containerStatuses: [{name: c, state: {waiting: {reason: ContainerCreating}}}]}}`)
	pod.Labels, pod.CreationTimestamp.Time = map[string]string{render.RuleLabel: "r", render.RevisionLabel: id}, noon
	in := Input{Node: Read(nodeIn(state.Node{Rules: map[string]state.Rule{"r": {Revision: id}}})), ManagedPods: []*corev1.Pod{pod}}
	for waited, want := range map[time.Duration]state.Reason{9 * time.Minute: state.PodPending, 10 * time.Minute: state.PodFailing} {
		in.Now = noon.Add(waited)
		decision, err := p.Plan(in, budget.NewLedger())
		if got := decision.State.Rules["r"].Reason; got != want || err != nil {
			t.Errorf("after %s: got %s, %v; want %s", waited, got, err, want)
		}
	}
}

func TestATaskIsOverWhenItsOwnContainerHasExited(t *testing.T) {
	for exit, want := range map[string]protocol.Outcome{
		`running: {}`:               "",
		`terminated: {exitCode: 0}`: protocol.Done,
		`terminated: {exitCode: 1, message: '{"outcome":"NeedsReboot"}'}`: protocol.NeedsReboot,
	} {
		pod := parsePod(t, "p", `{status: {phase: Running, containerStatuses: [
    {name: istio-proxy, state: {running: {}}}, {name: hwrules-displace, state: {`+exit+`}}]}}`)
		if got := podstatus.TaskReport(pod).Outcome; got != want || podstatus.TaskEnded(pod) != (want != "") {
			t.Errorf("%s: got %q, want %q", exit, got, want)
		}
	}
}
