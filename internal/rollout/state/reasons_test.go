package state

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite docs/reasons.md")

// reasonsIntro has ~ for each backtick.
const reasonsIntro = `# Troubleshooting

Start with ~hwrules status~. For each rule that is not ready on a node, it shows a [state](operating.md#states), a reason and a message.

If a node does not have a rule at all, ~hwrules explain NODE --cluster~ says why. If a rule file has an error, ~hwrules status~ prints it last.
The reason ~Controller~ means only that the controller has yet to act on your latest change. If that lasts, read its log.
[Concepts](concepts.md) defines words such as slot and hold.

The last column says how else you hear of a reason. "Event" is a warning Event on the node. "Ends a wait" means that ~hwrules status --wait~ exits 1 at once.
"Ends a stalled wait" means that it does so only when nothing else is moving.

<!-- Generated from internal/rollout/state/reasons.go by ~go test ./internal/rollout/state -update~. -->
`

func alertsOf(info ReasonInfo) string {
	var alerts []string
	if info.Alert >= Warns {
		alerts = append(alerts, "Event")
	}
	if info.Alert == NeedsPerson {
		alerts = append(alerts, "Ends a wait")
	} else if slices.Contains(Stalls, info.Reason) {
		alerts = append(alerts, "Ends a stalled wait")
	}
	return strings.Join(alerts, ". ")
}

func TestTheManualListsEveryReason(t *testing.T) {
	const file = "../../../docs/reasons.md"
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(reasonsIntro, "~", "`"))
	for _, phase := range []Phase{Failed, Held, Waiting, Starting, Leaving, Skipped} {
		fmt.Fprintf(&page, "\n## %s\n\n| Reason | What it means | What to do | Alerts |\n|---|---|---|---|\n", phase)
		for _, info := range Reasons {
			if info.Phase == phase {
				fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", info.Reason, info.Meaning, info.Remedy, alertsOf(info))
			}
		}
	}
	if *update {
		if err := os.WriteFile(file, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	committed, err := os.ReadFile(file)
	if diff := cmp.Diff(page.String(), string(committed)); diff != "" {
		t.Errorf("run this test with -update (%v):\n%s", err, diff)
	}
}

func TestAReasonOfALaterReleaseGoesByItsPhase(t *testing.T) {
	for phase, want := range map[Phase]Alert{Failed: NeedsPerson, Held: NeedsPerson, Waiting: Quiet} {
		if got := (Status{Phase: phase, Reason: "New"}).Alert(); got != want {
			t.Errorf("%s gave %d, want %d", phase, got, want)
		}
	}
}
