package protocol

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSpecLeavesTheKubeletNothingToExpand(t *testing.T) {
	want := Spec{Rule: "r", State: State{Modules: []Module{{
		Name: "m", Parameters: map[string]string{"p": "$(HOME) $$ \\$ \"a=b\"\n"},
	}}}}
	text := want.Encode()
	if strings.Contains(text, "$") {
		t.Errorf("Encode left a $ in %s", text)
	}
	got, err := ParseSpec(text)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSpecOfALaterReleaseIsRefused(t *testing.T) {
	if _, err := ParseSpec(`{"rule":"r","later":true}`); err == nil {
		t.Error("an unknown field was accepted")
	}
}

func TestLongReportStillParses(t *testing.T) {
	holders := slices.Repeat([]string{strings.Repeat("r", 45)}, 40)
	for _, text := range []string{"x", "é", "<", "\n"} {
		data := Report{BootID: "boot", Outcome: NeedsSlot, Message: strings.Repeat(text, 5000), Holders: holders}.Encode()
		got, ok := ParseReport(string(data))
		if len(data) > MaxReport || !ok || got.BootID != "boot" || len(got.Holders) == 0 || !strings.HasPrefix(got.Message, text) {
			t.Errorf("%q: %d bytes: %s", text, len(data), data)
		}
	}
}
