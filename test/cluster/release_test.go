package cluster_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// stepStopper sits between a controller and the API server. Once a node has reached the step that it is named for,
// no further write to it gets through.
type stepStopper struct {
	upstream http.RoundTripper
	stopped  sync.Map
}

func nodeAt(step state.Step) string { return "at-" + strings.ToLower(string(step)) }

func (s *stepStopper) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodPatch || !strings.HasPrefix(request.URL.Path, "/api/v1/nodes/") {
		return s.upstream.RoundTrip(request)
	}
	node := path.Base(request.URL.Path)
	if _, stopped := s.stopped.Load(node); stopped {
		return nil, errors.New("the node has reached its step")
	}
	patch, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	request.Body = io.NopCloser(bytes.NewReader(patch))
	response, err := s.upstream.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusOK && node == nodeAt(stepOf(patch)) {
		s.stopped.Store(node, true)
	}
	return response, err
}

func TestThisControllerFinishesWhatAnEarlierReleaseBegan(t *testing.T) {
	from := os.Getenv(lab.FromEnv)
	if from == "" {
		t.Skip("run this with make test-upgrade FROM=<commit>")
	}
	r := install(t, borrowPlane(t))
	binary, err := lab.BuildAt(from, "./cmd/hwrules-controller")
	r.check(err)
	stopper := &stepStopper{upstream: r.accountTransport()}
	former, err := r.StartControllerBinary(binary, r.kubeconfigThrough(stopper), r.namespace, "--lease-duration", "5s")
	r.check(err)
	t.Cleanup(former.Kill)

	steps := []state.Step{state.StepDrain, state.StepLeave, state.StepUndo, state.StepApply, state.StepReboot, state.StepVerify}
	var changing []string
	for _, step := range steps {
		r.addNode(nodeAt(step), inPools("open"))
		changing = append(changing, nodeAt(step))
	}
	r.addNode("paused", inPools("paused"))
	r.addNode("settled", inPools("open", "unused"))
	r.label("settled", label.SkipPrefix+"driver", "true")
	r.addApp("user", r.nodes...)
	daemon := document("Rule", "daemon", `nodeSelector: {matchLabels: {pool/unused: member}}, driver: {daemon: {spec: {containers: [{name: d, image: d}]}}}`)
	roll := func(image string) {
		r.put("rules", pool("open", fmt.Sprint(len(steps))), pool("paused", "0"), daemon, pluginRule, workloadRule("app", "app", everywhere),
			driverRule(image, "rebootIfNeeded: true", "maxStarting: 100%"))
	}
	roll("v1")
	r.eventually(r.runs("plugin", append(changing, "paused")...), r.runs("app", r.nodes...), r.runs("daemon", "settled"))
	before := map[string]labels{"paused": r.node("paused").Labels, "settled": r.node("settled").Labels}

	r.kubelets.Alter(nodeAt(state.StepReboot), func(h *kubelets.Host) { h.Busy = true })
	roll("v2")
	for _, step := range steps {
		r.eventually(func() error {
			_, stopped := stopper.stopped.Load(nodeAt(step))
			return same("whether a node has stopped at "+string(step), stopped, true)
		})
	}
	former.Kill()
	r.check(r.tainted(changing...)())

	r.controller = r.startController("--lease-duration", "5s")
	r.eventually(r.loaded("v2", changing...), r.runs("plugin", append(changing, "paused")...), r.tainted())
	r.settle()
	for _, node := range changing {
		want := oneDisplacement
		if node == nodeAt(state.StepReboot) {
			want = []protocol.Command{protocol.CommandReboot}
		}
		r.check(errors.Join(r.suffered(want, node)(), same("whether "+node+" is cordoned", r.node(node).Spec.Unschedulable, false)))
	}
	r.check(errors.Join(r.hasApp("user", "paused", "settled")(), r.suffered(nil, "paused", "settled")()))
	for node, labels := range before {
		r.eventually(func() error { return same("the labels of "+node, r.node(node).Labels, labels) })
	}
}
