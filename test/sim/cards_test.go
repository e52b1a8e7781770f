package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/hostmodel"
)

// card is a device that can fall sick.
type card struct {
	// lasting is a fault that no reset mends, and miscounts one that only the test finds.
	faulty, lasting, miscounts bool
	// dropsFor is a version of the driver that does not bind it.
	dropsFor string
	resets   int
}

const anyVersion = "any"

// alarm is the condition that a vendor's monitor sets.
const alarm = "NpuXid"

func cardAddress(i int) string { return fmt.Sprintf("0000:%02d:00.0", i+1) }

func (w *world) fitCards(nodes ...*node) {
	w.documents.tested = true
	for _, n := range nodes {
		n.cards = make([]card, 2)
	}
}

func (n *node) census() (census protocol.Census) {
	for _, c := range n.cards {
		if c.faulty || n.object.Labels[npu] == "" {
			continue
		}
		census.Working++
		if n.machine.Loaded["vfio:npu"] != "" {
			census.Lent++
		} else if loaded := n.machine.Loaded["npu"]; loaded != "" && c.dropsFor != anyVersion && !strings.Contains(loaded, "version:"+c.dropsFor+"]") {
			census.Bound++
		}
	}
	return census
}

// publishCards is the source, with NFD.
func (w *world) publishCards(n *node) {
	census, value := n.census(), ""
	if census.Working > 0 {
		census.Digest = protocol.MatchDigest(w.files.inForce.Devices["npu"])
		value = census.Label()
	}
	if n.object.Labels[label.WorkingPrefix+"npu"] != value {
		w.setLabel(n, label.WorkingPrefix+"npu", value)
	}
}

// answerForCards is hwrules-apply, and the rule's test.
func (w *world) answerForCards(host *hostmodel.Host, container *corev1.Container) hostmodel.Result {
	n := w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.machine == host })]
	command, spec := hostmodel.CommandOf(container)
	report := protocol.Report{Outcome: protocol.Done}
	fail := func(message string) { report.Outcome, report.Message = protocol.Failed, message }
	switch at := slices.Index([]string{cardAddress(0), cardAddress(1)}, spec.Task.Address); {
	case command == "":
		if slices.ContainsFunc(n.cards, func(c card) bool { return c.miscounts && !c.faulty }) {
			fail("the sum is wrong")
		}
	case command == protocol.CommandVerify:
		now := n.census()
		report.Units = protocol.Units{Free: now.Bound, FreeDevices: now.Bound}
		if now.IsBelow(spec.Task.Expected["npu"]) {
			fail("a card is lost")
		}
	case at < 0 || at >= len(n.cards):
		fail("the node has no such device")
	case command == protocol.CommandWithhold:
		n.cards[at].faulty = true
	default:
		if report.Devices, report.Faulty = []string{"npu"}, n.cards[at].faulty; at == 0 && n.userPod() != nil && !slices.Contains(spec.Task.Evicted, "ml/"+n.userPod().object.Name) {
			report.Holders = []string{"ml/" + n.userPod().object.Name}
		}
		if command == protocol.CommandReset && len(report.Holders) > 0 {
			report.Outcome = protocol.NeedsSlot
		} else if command == protocol.CommandReset && !w.resetCard(n, at) {
			fail("the reset has not helped")
		}
	}
	return hostmodel.Result{Report: report}
}

// resetCard reports whether that has helped.
func (w *world) resetCard(n *node, at int) bool {
	switch {
	case !rollout.Tainted(n.object):
		w.violate(n, "a card was reset without a slot")
	case at == 0 && n.userPod() != nil:
		w.violate(n, "a card was reset under its user")
	}
	c := &n.cards[at]
	c.faulty, c.resets = c.lasting, c.resets+1
	return !c.faulty
}

func (w *world) setAlarm(n *node, on bool) {
	w.edit(n, func(object *corev1.Node) {
		object.Status.Conditions = slices.DeleteFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == alarm })
		if on {
			object.Status.Conditions = append(object.Status.Conditions, corev1.NodeCondition{Type: alarm, Status: corev1.ConditionTrue})
		}
	})
}

// mendCards replaces them, and has the node try again.
func (w *world) mendCards(n *node) {
	if n.cards != nil {
		clear(n.cards)
		w.setLabel(n, npu, "true")
		w.setAnnotation(n, label.RetryAnnotation, w.nextSerial())
	}
}

// ailments happen only to nodes with cards.
var ailments = map[string]func(w *world, n *node, choice int){
	"fault":    func(_ *world, n *node, c int) { n.cards[c%2].faulty, n.cards[c%2].lasting = true, c > 4 },
	"miscount": func(_ *world, n *node, c int) { n.cards[c%2].miscounts = c < 4 },
	"drop":     func(_ *world, n *node, c int) { n.cards[1].dropsFor = pick(c, "", "1", "2") },
	"alarm":    func(w *world, n *node, c int) { w.setAlarm(n, c%2 == 0) },
	"reset": func(w *world, n *node, c int) {
		w.setAnnotation(n, label.ResetAnnotation, pick(c, cardAddress(0), cardAddress(1), cardAddress(0), "nonsense", ""))
	},
	"reset all": func(w *world, _ *node, c int) {
		for _, n := range w.nodes[:5] {
			w.setAnnotation(n, label.ResetAnnotation, cardAddress(c%2))
		}
	},
}

// TestHistoriesWithFaults holds sick devices and resets to all that TestHistories checks, the budgets among it.
func TestHistoriesWithFaults(t *testing.T) {
	checkHistories(t, historiesOf(kinds(happenings), kinds(turns), kinds(ailments), rapid.Just("progress")), play)
}
