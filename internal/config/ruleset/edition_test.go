package ruleset_test

import "testing"

func TestWhatAChangeDoesToANodeIsStagedAndItsPacingIsNot(t *testing.T) {
	for rollout, staged := range map[string]bool{
		"disruptive: true": true, "disruptive: false": true, "reboot: true": true, "force: true": true, "unload: true": true,
		"timeout: 1h": false, "drain: All": false, "maxStarting: 1": false,
	} {
		before, _ := load(driver("modules: [{name: m}]"))
		after, diags := load(document("Rule", "a", "when: true, driver: {modules: [{name: m}]}, rollout: {"+rollout+"}"))
		if after == nil {
			t.Fatal(diags)
		}
		former, edited := before.Documents[0], after.Documents[0]
		if got := former.Edition() != edited.Edition(); got != staged {
			t.Errorf("%s makes a new edition: %t, want %t", rollout, got, staged)
		}
		if got := string(former.WithPacingOf(after).Text()) != string(edited.Text()); got != staged {
			t.Errorf("%s waits for promotion: %t, want %t", rollout, got, staged)
		}
	}
}
