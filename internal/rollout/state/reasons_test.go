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

const reasonsIntro = `# Reasons

Each rule on a node has a [state](operating.md#states), and unless that is ` + "`Ready`" + `, a reason and a message.
` + "`hwrules status -o json`" + ` shows all three. Some reasons also become a warning Event on the node, and those that need a person
end ` + "`hwrules status --wait`" + ` with exit status 1. Those marked "last" end it only once nothing else is moving.

This page is made from the table in the code, by ` + "`go test ./internal/rollout/state -update`" + `.

| State | Reason | Means | Event | Needs a person |
|---|---|---|---|---|
`

func TestTheManualListsEveryReason(t *testing.T) {
	const file = "../../../docs/reasons.md"
	var page strings.Builder
	page.WriteString(reasonsIntro)
	mark := map[bool]string{true: "yes"}
	for _, info := range Reasons {
		if info.Reason != Verified {
			person := mark[info.Alert == NeedsPerson]
			if slices.Contains(Stalls, info.Reason) {
				person = "last"
			}
			fmt.Fprintf(&page, "| `%s` | `%s` | %s | %s | %s |\n", info.Phase, info.Reason, info.Meaning, mark[info.Alert >= Warns], person)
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
