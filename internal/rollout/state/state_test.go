package state

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func readFixture(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(data))
}

func TestVersion1OpensWholeAndIsWrittenBackUnchanged(t *testing.T) {
	text := readFixture(t, "version-1.json")
	got, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}

	minute := func(n int) time.Time { return time.Date(2026, 1, 1, 0, n, 0, 0, time.UTC) }
	want := Node{
		Scanned: true, Retry: "2", Modes: map[string]string{"npu": "container"}, Notes: []string{"a note"},
		Rules: map[string]Rule{
			"driver": {
				Status:   Status{Starting, Rebooting, "waiting for the node to reboot"},
				Revision: "0123456789", Stopped: true, Unproven: true, Kernel: "6.1.0", HostState: "abcdef0123", NeedsUndo: true, Daemon: true, AppliedIn: "boot-1", RebootedFor: "fedcba9876", RebootFrom: "boot-1",
			},
			"plugin": {Status: Status{Phase: Ready}, Revision: "9876543210", Ready: true},
		},
		Disruption: &Disruption{
			Step: StepReboot, Targets: map[string]string{"driver": "1111111111", "old": ""}, Attempt: 1,
			Began: minute(0), Since: minute(1), Committed: true, Dependents: []string{"plugin"}, RebootRule: "driver",
		},
		Backoff: &Backoff{Until: minute(2), Timeouts: 2, Blocker: "a budget"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got.String() != text {
		t.Errorf("an upgrade would rewrite every node:\n%s", got)
	}
	labels := map[string]string{"rule.hwrules.io/plugin": "9876543210", "ready.hwrules.io/plugin": "true", "mode.hwrules.io/npu": "container"}
	if diff := cmp.Diff(labels, got.Labels()); diff != "" {
		t.Error(diff)
	}
}

func TestTheFieldsAddedToVersion1OpenWhole(t *testing.T) {
	for _, name := range []string{"version-1-cordon.json", "version-1-declared.json", "version-1-dra.json", "version-1-facts.json", "version-1-urgent.json"} {
		text := readFixture(t, name)
		got, err := Parse(text)
		if err != nil || got.String() != text {
			t.Errorf("%s was written back as %s, with the error %v", name, got, err)
		}
	}
}

func TestWhatEarlierReleasesDidNotStoreIsFilledIn(t *testing.T) {
	got, err := Parse(readFixture(t, "version-1-without-facts.json"))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"failed": true, "down": true, "waiting": false, "ready": false} {
		if got.Rules[name].Trying != want {
			t.Errorf("%s is being tried: %t, want %t", name, !want, want)
		}
	}
	if !got.Backoff.TaintRemoved {
		t.Error("the back-off is taken for a drain's")
	}
}

func TestLaterVersionIsToldFromDamage(t *testing.T) {
	for text, newer := range map[string]bool{`{"version":2}`: true, `{"rules":[1],"version":2}`: true, `{"version":1,"rules":[1]}`: false, `{`: false} {
		if _, err := Parse(text); err == nil || errors.Is(err, ErrNewer) != newer {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestNothingToRememberIsNoAnnotation(t *testing.T) {
	if text := (Node{Rules: map[string]Rule{}}).String(); text != "" {
		t.Errorf("got %s", text)
	}
}
