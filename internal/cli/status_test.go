package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/config/lastgood"
	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// statusWith reports on nodes that run the one rule, each in the status that the function gives it.
func statusWith(t *testing.T, nodes int, status func(i int, entry *state.Rule)) *statusReport {
	w := &planInput{planner: rollout.New(docs.Set(t, docs.Rule("app", `when: "true"`, docs.Workload)), render.Options{})}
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
	return newStatusReport(w, w.planner, clusterDocuments{}, deviceUsers{})
}

func TestStatusOfThreeNodes(t *testing.T) {
	report := statusWith(t, 3, func(i int, entry *state.Rule) {
		if i == 1 {
			entry.Status = state.Status{Phase: state.Failed, Reason: state.ApplyFailed, Message: "no \x1b[2J\nmodule"}
		}
	})
	const want = `NODE       app
node-0000  Ready
node-0001  Failed
node-0002  Ready

RULE  POOL       STAGE   NODES  REVISION    VERSION
app   (default)  Failed  3      128469386e  app

NODE       RULE  STATE   REASON       WHY
node-0001  app   Failed  ApplyFailed  no \x1b[2J\nmodule
`
	if diff := cmp.Diff(want, report.text(false)); diff != "" || report.Result != resultFailed {
		t.Errorf("result %s\n%s", report.Result, diff)
	}
}

func TestStatusOfThreeThousandNodesFitsAScreen(t *testing.T) {
	report := statusWith(t, 3000, func(i int, entry *state.Rule) {
		switch {
		case i < 500:
			entry.Status = state.Status{Phase: state.Waiting, Reason: state.Draining, Message: fmt.Sprint("waiting for pod ", i)}
		case i < 2000:
			entry.Status = state.Status{Phase: state.Waiting, Reason: state.NoSlot, Message: "every slot is taken"}
		}
	})
	text := report.text(false)
	if strings.Count(text, "\n") > 24 || !strings.Contains(text, "node-0500 and 1499 more  app   Waiting  NoSlot    every slot is taken") || !strings.Contains(text, "app   1000 ") {
		t.Error(text)
	}
	if lines := strings.Count(report.text(true), "\n"); lines < 2000 {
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
		s := clusterDocuments{files: []lastgood.File{{Name: "configmap/rules/a.yaml", Data: []byte(text)}}}
		var result lastgood.Result
		s.inForce, result = lastgood.Next(nil, s.files, time.Time{}, 0, nil)
		for _, d := range result.Diagnostics {
			s.problems = append(s.problems, d.String())
		}
		planner := rollout.New(result.Set, render.Options{})
		if report := newStatusReport(&planInput{planner: planner}, planner, s, deviceUsers{}); report.Result != want {
			t.Errorf("%q gives %s, want %s", s.problems, report.Result, want)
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
