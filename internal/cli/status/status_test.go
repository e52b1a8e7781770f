package status

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/config/lastgood"
	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// statusWith reports on nodes that run the one rule, each in the status that the function gives it.
func statusWith(t *testing.T, nodes int, status func(i int, entry *state.Rule)) *Report {
	w := inputWith(t, nodes, status)
	return newStatusReport(w, connection.Documents{}, deviceUsers{})
}

func inputWith(t *testing.T, nodes int, status func(i int, entry *state.Rule)) *view {
	w := &view{planner: rollout.New(docs.Set(t, docs.Rule("app", `when: "true"`, docs.Workload)), render.Options{})}
	forecast, err := w.forecast(&corev1.Node{})
	if err != nil {
		t.Fatal(err)
	}
	w.revisions = map[string]*revision.Revision{render.DaemonSetName("app", forecast.Outcomes[0].To): forecast.Outcomes[0].Revision}
	for i := range nodes {
		entry := state.Rule{Revision: forecast.Outcomes[0].To, Status: state.Status{Phase: state.Ready}}
		status(i, &entry)
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("node-%04d", i)}}
		w.nodes = append(w.nodes, rollout.WithState(node, state.Node{Rules: map[string]state.Rule{"app": entry}}))
	}
	return w
}

func TestStatusOfThreeNodes(t *testing.T) {
	report := statusWith(t, 3, func(i int, entry *state.Rule) {
		if i == 1 {
			entry.Status = state.Status{Phase: state.Failed, Reason: state.ApplyFailed, Message: "no \x1b[2J\nmodule"}
			entry.Since = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
		}
	})
	const want = `NODE       app
node-0000  Ready
node-0001  Failed
node-0002  Ready

RULE  POOL       STAGE   NODES  REVISION    VERSION
app   (default)  Done    2      128469386e  app
app   (default)  Failed  1      128469386e  app

NODE       RULE  STATE   REASON       VERSION  SINCE                 WHY
node-0001  app   Failed  ApplyFailed  app      2026-01-02 03:04:05Z  no \x1b[2J\nmodule
`
	if diff := cmp.Diff(want, report.Text(false)); diff != "" || report.Result != resultFailed {
		t.Errorf("result %s\n%s", report.Result, diff)
	}
}

func TestStatusOfThreeThousandNodesFitsAScreen(t *testing.T) {
	report := statusWith(t, 3000, func(i int, entry *state.Rule) {
		switch entry.Since = time.Unix(int64(i), 0); {
		case i < 500:
			entry.Status = state.Status{Phase: state.Waiting, Reason: state.Draining, Message: fmt.Sprint("waiting for pod ", i)}
		case i < 2000:
			entry.Status = state.Status{Phase: state.Waiting, Reason: state.NoSlot, Message: "every slot is taken"}
		}
	})
	text := report.Text(false)
	if strings.Count(text, "\n") > 24 || !strings.Contains(text, "node-0500 and 1499 more  app   Waiting  NoSlot    app      1970-01-01 00:08:20Z  every slot is taken") || !strings.Contains(text, "app   1000 ") {
		t.Error(text)
	}
	if lines := strings.Count(report.Text(true), "\n"); lines < 2000 {
		t.Errorf("--all gives %d lines for 2000 waits", lines)
	}
}

func TestWordOnAnEarlierRevisionSettlesNothing(t *testing.T) {
	for _, phase := range []state.Phase{state.Ready, state.Failed} {
		report := statusWith(t, 1, func(_ int, entry *state.Rule) { entry.Revision, entry.Phase = "earlier", phase })
		if report.Result != resultProgressing {
			t.Errorf("%s on an earlier revision gives %s", phase, report.Result)
		}
	}
}

func TestStatusFailsOnceTheControllerHasRefusedAFile(t *testing.T) {
	for text, want := range map[string]string{
		"kind: Rul":             resultFailed,
		"kind: 'a: warning: b'": resultFailed,
		"kind: ConfigMap\ndata: {a: 'kind: Rul'}": resultFailed,
		"kind: ConfigMap":                         resultSettled,
	} {
		s := connection.Documents{Files: []lastgood.File{{Name: "configmap/rules/a.yaml", Data: []byte(text)}}}
		var result lastgood.Result
		s.InForce, result = lastgood.Next(nil, s.Files, time.Time{}, 0, nil)
		for _, d := range result.Diagnostics {
			s.Problems = append(s.Problems, d.String())
		}
		planner := rollout.New(result.Set, render.Options{})
		if report := newStatusReport(&view{planner: planner}, s, deviceUsers{}); report.Result != want {
			t.Errorf("%q gives %s, want %s", s.Problems, report.Result, want)
		}
	}
}

func TestTheProgressBarCountsSettledNodes(t *testing.T) {
	report := statusWith(t, 8, func(i int, entry *state.Rule) {
		if i >= 2 {
			entry.Status = state.NewStatus(state.NoSlot, "")
		}
	})
	if got, want := report.bar(), "[#####---------------] 2/8 nodes"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachReasonGivesItsResult(t *testing.T) {
	ofALaterRelease := state.ReasonInfo{Reason: "Overheating", Phase: state.Failed, Alert: state.NeedsPerson}
	for _, info := range append(state.Reasons[1:], ofALaterRelease) {
		// Each is tried for the revision that runs, and on the way to another.
		for _, outdated := range []bool{false, true} {
			w := inputWith(t, 1, func(_ int, entry *state.Rule) {
				entry.Status = state.Status{Phase: info.Phase, Reason: info.Reason, Message: "the planner's words"}
				if outdated {
					entry.Wanted.Revision, entry.Revision = entry.Revision, "earlier"
				}
			})
			report := newStatusReport(w, connection.Documents{}, deviceUsers{})
			if text := report.Text(false); !regexp.MustCompile(fmt.Sprintf(`%s +%s .*the planner's words`, info.Phase, info.Reason)).MatchString(text) {
				t.Errorf("status lacks %s:\n%s", info.Reason, text)
			}
			if fails := report.fault() != nil; fails != (info.Alert == state.NeedsPerson) || fails != (report.Result == resultFailed) {
				t.Errorf("%s gives %s, and the error %v", info.Reason, report.Result, report.fault())
			}
		}
	}
}

func TestAFailureOfWhatRunsFailsStatusButNotTheWaitForItsFix(t *testing.T) {
	report := statusWith(t, 1, func(_ int, entry *state.Rule) {
		entry.Wanted.Revision, entry.Revision = entry.Revision, "earlier"
		entry.Status, entry.Health.Status = state.NewStatus(state.WindowClosed, "it opens later"), state.NewStatus(state.PodFailing, "it keeps exiting")
	})
	const want = `node-0000  app   Failed   PodFailing    earlier        -      it keeps exiting
node-0000  app   Waiting  WindowClosed  earlier → app  -      it opens later
`
	if text := report.Text(false); !strings.HasSuffix(text, want) || !strings.Contains(text, "node-0000  Failed\n") {
		t.Error(text)
	}
	if report.fault() == nil || report.Result != resultProgressing {
		t.Errorf("got %s, and the error %v", report.Result, report.fault())
	}
}

func TestALeaseCountsOnlyWhileItIsRenewed(t *testing.T) {
	now := time.Now()
	lease := func(holder string, renewed time.Duration) coordinationv1.LeaseSpec {
		return coordinationv1.LeaseSpec{HolderIdentity: &holder, RenewTime: &metav1.MicroTime{Time: now.Add(renewed)}, LeaseDurationSeconds: new(int32(15))}
	}
	for name, c := range map[string]struct {
		first, second coordinationv1.LeaseSpec
		live          bool
	}{
		"just renewed":           {lease("a", -time.Second), lease("a", -time.Second), true},
		"released":               {lease("a", -time.Second), lease("", 0), false},
		"its holder was killed":  {lease("a", -10*time.Second), lease("a", -10*time.Second), false},
		"our clock is ahead":     {lease("a", -time.Hour), lease("a", 2*time.Second-time.Hour), true},
		"behind, with no leader": {lease("a", time.Hour), lease("a", time.Hour), false},
	} {
		var watch leaseWatch
		if watch.isLive(c.first, now); watch.isLive(c.second, now) != c.live {
			t.Errorf("%s: live is %t", name, !c.live)
		}
	}
}

func TestWhatCountsAsEvidence(t *testing.T) {
	const bySelector = `nodeSelector: {matchLabels: {` + label.DevicePrefix + `coral-usb: "true"}}`
	later := map[string]string{label.StateAnnotation: `{"version":2}`}
	for name, c := range map[string]struct {
		match string
		node  metav1.ObjectMeta
		want  string
	}{
		"a selector awaits the scan":        {bySelector, metav1.ObjectMeta{}, resultProgressing},
		"the scan has found nothing":        {bySelector, metav1.ObjectMeta{Labels: map[string]string{label.Scanned: "true"}}, resultSettled},
		"a held node needs no scan":         {bySelector, metav1.ObjectMeta{Labels: map[string]string{label.Hold: "true"}}, resultSettled},
		"no scan would make it match":       {`nodeSelector: {matchLabels: {` + label.DevicePrefix + `coral-usb: "true", zone: a}}`, metav1.ObjectMeta{}, resultSettled},
		"a later release wrote the state":   {`when: "false"`, metav1.ObjectMeta{Annotations: later}, resultFailed},
		"the same, but the node is skipped": {`when: "false"`, metav1.ObjectMeta{Annotations: later, Labels: map[string]string{label.Skip: "true"}}, resultSettled},
	} {
		w := &view{planner: rollout.New(docs.Set(t, docs.Rule("app", c.match, docs.Workload)), render.Options{}), nodes: []*corev1.Node{{ObjectMeta: c.node}}}
		report := newStatusReport(w, connection.Documents{}, deviceUsers{})
		if report.Result != c.want || (report.fault() == nil) != (c.want == resultSettled) {
			t.Errorf("%s: got %s, and the error %v; want %s", name, report.Result, report.fault(), c.want)
		}
	}
}

func TestEndingAHoldIsAChangeForARuleThatIsToLeave(t *testing.T) {
	w := inputWith(t, 1, func(_ int, entry *state.Rule) {
		entry.Status, entry.Wanted.But = state.NewStatus(state.HoldLabel, "held"), "Deleted,HoldLabel"
	})
	w.planner = rollout.New(docs.Set(t), render.Options{})
	for hold, want := range map[string]string{"true": resultSettled, "false": resultProgressing} {
		w.nodes[0].Labels[label.Hold] = hold
		if got := newStatusReport(w, connection.Documents{}, deviceUsers{}).Result; got != want {
			t.Errorf("with the hold label %s: got %s, want %s", hold, got, want)
		}
	}
}

func TestADeletionThatIsNotStoredIsUnread(t *testing.T) {
	files := []lastgood.File{{Name: "configmap/app/app.yaml"}, {Name: "/etc/rules/only-the-controller-sees.yaml"}}
	inForce, _ := lastgood.Next(nil, files, time.Now(), 0, nil)
	if diff := cmp.Diff([]string{files[0].Name}, connection.Documents{InForce: inForce}.Unread()); diff != "" {
		t.Error(diff)
	}
}

func TestThePoolsTableSaysWhichNodesCostItSlots(t *testing.T) {
	w := inputWith(t, 4, func(int, *state.Rule) {})
	w.planner = rollout.New(docs.Set(t, "{apiVersion: hwrules.io/v1alpha1, kind: Pool, metadata: {name: p}, spec: {nodeSelector: {}, maxUnavailable: 3}}"), render.Options{})
	w.nodes[0].Spec.Unschedulable = true
	w.nodes[1] = rollout.WithState(w.nodes[1], state.Node{Disruption: &state.Disruption{Cordon: true}})
	const want = `POOL  NODES  SLOTS  HELD BY
p     4      1/2    node-0001
Pool p has 2 of its 3 slots while these nodes are NotReady or cordoned: node-0000.
`
	if diff := cmp.Diff(want, (&Report{Pools: poolStatuses(w, stage.Record{}, time.Time{})}).poolsText()); diff != "" {
		t.Error(diff)
	}
}
