package stage_test

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/rollout/stage"
)

// fleet has the pools canary, staging and production, one after the other.
type fleet struct {
	t        *testing.T
	inForce  []*ruleset.Document
	set      *ruleset.Set
	progress stage.Progress
	now      time.Time
	// blockers are by pool, and asked holds the rules that the witness was last asked about.
	blockers map[string]string
	asked    []string
}

var pools = docs.Document("Pool", "canary", "nodeSelector: {}") +
	docs.Document("Pool", "staging", "nodeSelector: {}", "after: canary") +
	docs.Document("Pool", "production", "nodeSelector: {}", "after: staging", "soak: 1h")

func app(name, image string, fields ...string) string {
	return docs.Rule(name, append(fields, `when: "true"`, "workload: {spec: {containers: [{name: main, image: "+image+"}]}}")...)
}

// newFleet runs these documents in every pool.
func newFleet(t *testing.T, documents ...string) *fleet {
	f := &fleet{t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), blockers: map[string]string{}}
	f.put(documents...)
	f.progress = stage.Progress(nil).WithEdits(f.inForce, f.inForce)
	return f
}

func (f *fleet) put(documents ...string) {
	f.t.Helper()
	after, diags := ruleset.Parse("rules.yaml", []byte(pools+strings.Join(documents, "")))
	if diags.HasErrors() {
		f.t.Fatal(diags)
	}
	f.set = docs.Set(f.t, append(documents, pools)...)
	f.progress, f.inForce = f.progress.WithEdits(f.inForce, after), after
}

func (f *fleet) pass(d time.Duration) {
	f.now = f.now.Add(d)
	f.progress, _ = f.progress.Promoted(f.set, func(pool string, rules []string) stage.Evidence {
		f.asked = rules
		return stage.Evidence{Blocker: f.blockers[pool], Wanted: rules}
	}, f.now)
}

func (f *fleet) promoteEverywhere() {
	f.pass(0)
	f.pass(0)
	f.pass(time.Hour)
}

func (f *fleet) expectWaiting(pool string, want ...string) {
	f.t.Helper()
	var got []string
	for _, id := range f.progress[pool].Edits() {
		got = append(got, id.Name)
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.t.Errorf("the edits that wait for %s (-want +got):\n%s", pool, diff)
	}
}

func TestAPoolWaitsForThePoolBeforeItToHaveTheEdit(t *testing.T) {
	f := newFleet(t, app("a", "v1"))
	f.put(app("a", "v2"))
	f.pass(0)
	f.expectWaiting("staging")
	// What staging's nodes showed in that pass was of the former edition.
	if got := f.progress["production"].Status(f.set.Pool("production")).Message; got != "the edit has yet to reach pool staging" {
		t.Errorf("production says %q", got)
	}
	f.pass(0)
	f.pass(time.Hour - time.Second)
	f.expectWaiting("production", "a")
	f.pass(time.Second)
	f.expectWaiting("production")
}

func TestAFurtherEditBeginsTheSoakAgain(t *testing.T) {
	f := newFleet(t, app("a", "v1"), app("b", "v1"))
	f.put(app("a", "v2"), app("b", "v1"))
	f.pass(0)
	f.pass(0)
	f.put(app("a", "v2"), app("b", "v2"))
	f.pass(time.Hour)
	f.pass(0)
	f.expectWaiting("production", "a", "b")
}

func TestPacingIsNotStaged(t *testing.T) {
	f := newFleet(t, app("a", "v1"), app("b", "v1"))
	f.put(app("a", "v1", "rollout: {timeout: 1h, maxStarting: 9, drain: None}"), app("b", "v1", "rollout: {unload: true}"))
	f.expectWaiting("production", "b")
}

func TestPacingReachesARuleWhoseEditWaits(t *testing.T) {
	f := newFleet(t, app("a", "v1"))
	f.put(app("a", "v2", "rollout: {timeout: 1h, drain: None, unload: true}"))
	got := f.progress.Lags(f.inForce, f.set)["production"].Set.Rule("a")
	if got.Timeout != time.Hour || got.Spec.Rollout.Drain != "None" || got.Spec.Rollout.Unload || got.Spec.Workload.Spec.Containers[0].Image != "v1" {
		t.Errorf("production runs %+v", got)
	}
}

func TestANewPoolDoesNotGetAnEditThatWaits(t *testing.T) {
	f := newFleet(t, app("a", "v1"))
	f.put(app("a", "v2"))
	f.put(app("a", "v2"), docs.Document("Pool", "split", "nodeSelector: {}", "after: canary"))
	f.expectWaiting("split", "a")
}

func TestDeletingARuleIsARevertOnlyUntilTheNextPromotion(t *testing.T) {
	f := newFleet(t, app("a", "v1"))
	addB := func() {
		f.put(app("a", "v1"), app("b", "v1"))
		f.promoteEverywhere()
	}
	addB()
	f.put(app("a", "v1"))
	f.expectWaiting("production")

	addB()
	f.put(app("a", "v2"), app("b", "v1"))
	f.promoteEverywhere()
	f.put(app("a", "v2"))
	f.expectWaiting("production", "b")
}

func TestAPoolMayGoBackToTheLastEditionThatItFinished(t *testing.T) {
	for blocker, waiting := range map[string][]string{"": {"a"}, "v2 has failed there": nil} {
		f := newFleet(t, app("a", "v1"))
		f.put(app("a", "v2"))
		f.promoteEverywhere()
		f.blockers["production"] = blocker
		f.put(app("a", "v3"))
		f.promoteEverywhere()
		f.put(app("a", "v1"))
		f.expectWaiting("production", waiting...)
	}
}

func TestARevertWaitsIfItNeedsAnEditThatDoes(t *testing.T) {
	f := newFleet(t, app("a", "v1", "requires: b"), app("b", "v1"))
	f.put(app("a", "v2"))
	f.promoteEverywhere()
	f.put(app("a", "v1", "requires: b"), app("b", "v2"))
	f.expectWaiting("production", "a", "b")
	f.put(app("a", "v1", "requires: b"), app("b", "v1"))
	f.expectWaiting("production")
}

func TestTheRulesThatAnEditMustLeaveReady(t *testing.T) {
	documents := func(image, mode string) []string {
		return []string{
			docs.Document("WorkloadMode", "m", "values: [x, z]", "default: "+mode),
			app("edited", image, "group: g"), app("rival", "v1", "group: g", "priority: 1"),
			app("dependent", "v1", "requires: g"), app("far", "v1", "after: dependent"),
			app("moded", "v1", "mode: {m: x}"), app("unrelated", "v1"),
		}
	}
	f := newFleet(t, documents("v1", "x")...)
	f.put(documents("v2", "z")...)
	f.pass(0)
	if diff := cmp.Diff([]string{"dependent", "edited", "far", "moded", "rival"}, f.asked); diff != "" {
		t.Error(diff)
	}
}

var update = flag.Bool("update", false, "write the fixture of a new format")

func TestVersion1StillOpens(t *testing.T) {
	const fixture = "testdata/v1.json.gz"
	f := newFleet(t, app("a", "v1"), app("b", "v1"))
	f.put(app("a", "v2"), app("b", "v1"))
	f.promoteEverywhere()
	f.put(app("a", "v2"), app("b", "v2"), app("new", "v1"))
	f.pass(0)
	f.pass(0)
	if *update {
		if err := os.WriteFile(fixture, f.progress.Marshal(), 0o644); err != nil {
			t.Fatal(err)
		}
	}

	stored, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	read, err := stage.Unmarshal(stored)
	if err != nil || !read.HoldsBackTheSame(f.progress) || !read["production"].ReadySince.Equal(f.now) || len(read["production"].Tried) != 2 {
		t.Fatalf("it reads as %v, %v", read, err)
	}
	f.progress = read
	f.put(app("a", "v1"), app("b", "v2"), app("new", "v1"))
	f.expectWaiting("production", "b", "new")

	if _, err := stage.Unmarshal(stored[:len(stored)/2]); err == nil {
		t.Error("half of it opens too")
	}
}
