package rollout

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func parsePod(t *testing.T, name, text string) *corev1.Pod {
	t.Helper()
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte(text), &pod); err != nil {
		t.Fatal(err)
	}
	pod.Namespace, pod.Name = "ns", name
	if pod.OwnerReferences == nil {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
	}
	return &pod
}

func nodeIn(progress state.Node) *corev1.Node {
	return WithState(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n"},
		Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{BootID: "boot"}},
	}, progress)
}

// changingDriver plans a node whose driver change is at a step, with these pods on it.
func changingDriver(t *testing.T, drain string, step state.Step, residents ...*corev1.Pod) Decision {
	t.Helper()
	p := New(docs.Set(t,
		docs.Rule("driver", `when: "true"`, `driver: {modules: [{name: m}]}`, `rollout: {resources: ["gpu.intel.com/*"], drain: `+drain+`}`),
		docs.Rule("plugin", `when: "true"`, `requires: driver`, `expose: {device: conbee}`)), render.Options{})
	target := p.latest.evaluator.Node(nodeIn(state.Node{})).Verdicts[0].Revision.ID
	node := nodeIn(state.Node{
		Rules:      map[string]state.Rule{"driver": {Revision: "old", HostState: "old", AppliedIn: "boot", Stopped: step != state.StepDrain}},
		Disruption: &state.Disruption{Step: step, Since: noon, Targets: map[string]string{"driver": target}, Committed: step != state.StepDrain},
	})
	decision, err := p.Plan(Input{Node: Read(node), OtherPods: residents, PodsListed: true, Now: noon}, budget.NewLedger())
	if err != nil {
		t.Fatal(err)
	}
	return decision
}

const (
	usesGPU        = `containers: [{name: c, resources: {limits: {gpu.intel.com/i915: 1}}}]`
	ofADaemonSet   = `ownerReferences: [{kind: DaemonSet, name: d, controller: true, apiVersion: apps/v1, uid: u}]`
	affinityPrefix = `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: ready.hwrules.io/driver, operator: `
)

func TestWhoIsEvicted(t *testing.T) {
	var residents []*corev1.Pod
	for name, text := range map[string]string{
		"bystander":        `{spec: {containers: [{name: c, resources: {limits: {cpu: 1, gpu.intel.com/i915: 0}}}]}}`,
		"shuns-driver":     `{spec: {` + affinityPrefix + `DoesNotExist}]}]}}}}}`,
		"named-resource":   `{spec: {` + usesGPU + `}}`,
		"exposed-resource": `{spec: {initContainers: [{name: c, resources: {requests: {hwrules.io/conbee: 1}}}]}}`,
		"selector":         `{spec: {nodeSelector: {ready.hwrules.io/plugin: "true"}}}`,
		"affinity":         `{spec: {` + affinityPrefix + `Exists}]}]}}}}}`,
		"daemonset":        `{metadata: {` + ofADaemonSet + `}, spec: {nodeSelector: {ready.hwrules.io/driver: "true"}, ` + usesGPU + `}}`,
		"mirror":           `{metadata: {annotations: {kubernetes.io/config.mirror: x}}, spec: {nodeSelector: {ready.hwrules.io/driver: "true"}}}`,
		"tolerant":         `{spec: {tolerations: [{key: hwrules.io/draining, operator: Exists}], ` + usesGPU + `}}`,
		"finished":         `{spec: {` + usesGPU + `}, status: {phase: Succeeded}}`,
	} {
		residents = append(residents, parsePod(t, name, text))
	}
	for drain, want := range map[string][]string{
		"None":        nil,
		"DeviceUsers": {"affinity", "exposed-resource", "named-resource", "selector"},
		"All":         {"affinity", "bystander", "exposed-resource", "named-resource", "selector", "shuns-driver"},
	} {
		var got []string
		for _, pod := range changingDriver(t, drain, state.StepDrain, residents...).Evict {
			got = append(got, pod.Name)
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", drain, diff)
		}
	}
}

func TestWhoIsInTheWay(t *testing.T) {
	const bare, toleratesAll = `metadata: {ownerReferences: []}`, `tolerations: [{operator: Exists}], `
	for _, c := range []struct{ rollout, pod, says string }{
		{"DeviceUsers", `{` + bare + `, spec: {` + usesGPU + `}}`, "has no controller"},
		{"DeviceUsers", `{` + bare + `}`, ""},
		{"All", `{` + bare + `}`, "has no controller"},
		{"All, force: true", `{` + bare + `}`, ""},
		{"All", `{` + bare + `, status: {phase: Failed}}`, ""},
		{"All", `{` + bare + `, spec: {` + toleratesAll + `}}`, ""},
		{"None", `{` + bare + `, spec: {` + toleratesAll + usesGPU + `}}`, ""},
		{"All, force: true", `{spec: {` + toleratesAll + usesGPU + `}}`, "tolerates every taint"},
		{"All, rebootIfNeeded: true", `{spec: {` + toleratesAll + usesGPU + `}}`, ""},
		{"All", `{spec: {` + toleratesAll + `nodeSelector: {ready.hwrules.io/driver: "true"}}}`, ""},
		{"All", `{metadata: {` + ofADaemonSet + `}, spec: {` + usesGPU + `}}`, "its DaemonSet would keep it"},
		{"All", `{metadata: {` + ofADaemonSet + `}, spec: {tolerations: [{key: hwrules.io/draining}], ` + usesGPU + `}}`, ""},
		{"All", `{metadata: {annotations: {kubernetes.io/config.mirror: x}}, spec: {` + usesGPU + `}}`, "is a static pod"},
	} {
		got := changingDriver(t, c.rollout, state.StepDrain, parsePod(t, "p", c.pod)).State
		if status := got.Rules["driver"].Status; (got.Disruption == nil) != (c.says != "") || !strings.Contains(status.Message, c.says) {
			t.Errorf("%s, %s: the slot is %+v, and the status %+v", c.rollout, c.pod, got.Disruption, status)
		}
	}
}

func TestNothingIsUndoneWhileAUserRemains(t *testing.T) {
	for text, want := range map[string]state.Step{
		`{metadata: {deletionTimestamp: "2026-01-01T12:00:00Z"}, spec: {` + usesGPU + `}}`:                   state.StepLeave,
		`{metadata: {` + ofADaemonSet + `}, spec: {nodeSelector: {ready.hwrules.io/driver: "true"}}}`:        state.StepLeave,
		`{metadata: {` + ofADaemonSet + `}, spec: {` + affinityPrefix + `Exists}]}]}}}}}`:                    state.StepLeave,
		`{metadata: {` + ofADaemonSet + `}, spec: {` + affinityPrefix + `Exists}]}, {matchFields: []}]}}}}}`: state.StepUndo,
		`{metadata: {` + ofADaemonSet + `}}`:                                                                 state.StepUndo,
	} {
		if got := changingDriver(t, "DeviceUsers", state.StepLeave, parsePod(t, "p", text)); got.State.Disruption.Step != want || len(got.Evict) > 0 {
			t.Errorf("%s: step %s and %d evictions, want step %s", text, got.State.Disruption.Step, len(got.Evict), want)
		}
	}
}

func TestAPodThatComesBackOntoTheTaintedNodeIsEvictedOnlyIfItUsesTheDevice(t *testing.T) {
	late := `metadata: {creationTimestamp: "2026-01-01T12:05:00Z"}`
	pods := []*corev1.Pod{parsePod(t, "early", `{}`), parsePod(t, "longhorn", `{`+late+`}`), parsePod(t, "user", `{`+late+`, spec: {`+usesGPU+`}}`)}
	var names []string
	for _, pod := range (drain.Scope{All: true, TaintedBy: noon, Resources: []string{"gpu.intel.com/*"}}).Pods(pods) {
		names = append(names, pod.Name)
	}
	if diff := cmp.Diff([]string{"early", "user"}, names); diff != "" {
		t.Error(diff)
	}
}

func TestAPodThatIsSlowToLeaveIsPolledLessAndLessOften(t *testing.T) {
	for waited, want := range map[time.Duration]time.Duration{0: time.Second, 32 * time.Second: 4 * time.Second, 5 * time.Minute: 30 * time.Second} {
		e := &executor{node: &snapshot{Input: Input{Now: noon.Add(waited)}}}
		e.disruption = &state.Disruption{Since: noon}
		e.pollPods()
		if e.RequeueAfter != want {
			t.Errorf("after %s, the pause is %s; want %s", waited, e.RequeueAfter, want)
		}
	}
}
