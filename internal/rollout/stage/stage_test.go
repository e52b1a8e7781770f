package stage_test

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/rollout/stage"
)

// The simulation in test/sim shows what nodes get. These tests are about the record alone.

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

var pools = docs.Document("Pool", "canary", "nodeSelector: {}") +
	docs.Document("Pool", "staging", "nodeSelector: {}", "after: canary") +
	docs.Document("Pool", "production", "nodeSelector: {}", "after: staging", "soak: 1h")

func app(name, image string, fields ...string) string {
	return docs.Rule(name, append(fields, `when: "true"`, "workload: {spec: {containers: [{name: main, image: "+image+"}]}}")...)
}

type fleet struct {
	t      *testing.T
	set    *ruleset.Set
	record stage.Record
}

// newFleet runs these documents in every pool.
func newFleet(t *testing.T, documents ...string) *fleet {
	set := docs.Set(t, append(documents, pools)...)
	return &fleet{t, set, stage.Record{}.WithEdits(set, set, start)}
}

func (f *fleet) put(documents ...string) { f.putWithPools(pools, documents...) }

func (f *fleet) putWithPools(pools string, documents ...string) {
	f.t.Helper()
	after := docs.Set(f.t, append(documents, pools)...)
	f.record, f.set = f.record.WithEdits(f.set, after, start), after
}

// promote applies documents with some of their editions under each pool's promote.
func (f *fleet) promote(names []string, documents ...string) {
	f.t.Helper()
	f.put(documents...)
	var editions []string
	for id, edit := range f.record.Pools["production"].Waiting {
		if slices.Contains(names, id.Name) {
			editions = append(editions, edit.Edition)
		}
	}
	f.putWithPools(strings.ReplaceAll(pools, "after: ", "promote: ["+strings.Join(editions, ", ")+"], after: "), documents...)
}

// expectTrains wants production's, each as the names of its edits.
func (f *fleet) expectTrains(want ...string) {
	f.t.Helper()
	var got []string
	for _, train := range f.record.Pools["production"].Trains(f.set) {
		var names []string
		for _, id := range train.Edits {
			names = append(names, id.Name)
		}
		got = append(got, strings.Join(names, " "))
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.t.Errorf("the trains that wait (-want +got):\n%s", diff)
	}
}

func TestWhatTiesTwoEdits(t *testing.T) {
	mode := docs.Document("WorkloadMode", "m", "values: [x, z]", "default: x")
	for name, c := range map[string]struct {
		a, b, other string
		apart       bool
	}{
		"nothing":                   {a: "priority: 0", b: "priority: 0", apart: true},
		"requires":                  {a: "priority: 0", b: "requires: a"},
		"a third rule":              {a: "priority: 0", b: "after: c", other: app("c", "v1", "requires: a")},
		"a group":                   {a: "group: g", b: "group: g, priority: 1"},
		"a Device":                  {a: "expose: {device: ups, resource: x.io/a}", b: "nodeSelector: {matchLabels: {feature.node.kubernetes.io/custom-ups: 'true'}}"},
		"a resource":                {a: "expose: {device: ups, resource: x.io/r}", b: "rollout: {resources: [x.io/r]}"},
		"a module":                  {a: "driver: {modules: [{name: a-b}]}", b: "driver: {modules: [{name: c}], remove: [a_b]}"},
		"a mode that is not edited": {a: "mode: {m: x}", b: "mode: {m: z}", other: mode, apart: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, app("a", "v1", c.a), app("b", "v1", c.b), c.other)
			f.put(app("a", "v2", c.a), app("b", "v2", c.b), c.other)
			if c.apart {
				f.expectTrains("a", "b")
			} else {
				f.expectTrains("a b")
			}
		})
	}

	f := newFleet(t, mode, app("a", "v1", "mode: {m: x}"), app("b", "v1", "mode: {m: z}"))
	f.put(strings.Replace(mode, "default: x", "default: z", 1), app("a", "v2", "mode: {m: x}"), app("b", "v2", "mode: {m: z}"))
	f.expectTrains("a b m")
}

func TestPacingIsNotStaged(t *testing.T) {
	f := newFleet(t, app("a", "v1"), app("b", "v1"))
	f.put(app("a", "v1", "rollout: {timeout: 1h, maxStarting: 9, drain: None}"), app("b", "v1", "rollout: {unload: true}"))
	f.expectTrains("b")

	f.put(app("a", "v2", "rollout: {timeout: 1h, drain: None, unload: true}"), app("b", "v1"))
	got := f.record.Lags(f.set)["production"].Set.Rule("a")
	if got.Timeout != time.Hour || got.Spec.Rollout.Drain != "None" || got.Spec.Rollout.Unload || got.Spec.Workload.Spec.Containers[0].Image != "v1" {
		t.Errorf("production runs %+v", got)
	}
}

func TestARuleThatOnlyExposesOneDeviceIsNotStaged(t *testing.T) {
	stick := func(usb, more string) string {
		return docs.Document("Device", "stick", `match: [{usb: {vendor: "1234", `+usb+`}}]`) + docs.Rule("stick", `when: "hasDevice('stick')"`, "expose: {device: stick}"+more)
	}
	f := newFleet(t)
	f.put(stick("serial: A", ""))
	f.put(stick("port: 1-1", ""))
	f.expectTrains()
	f.put(stick("serial: [A, B]", ""))
	f.expectTrains("stick")
	f.put(stick("port: 1-1", ", driver: {modules: [{name: m}]}"))
	f.expectTrains("stick")
}

func TestTheLastFiveEditionsComeBackAtOnce(t *testing.T) {
	for back, waits := range map[string][]string{"v1": {"a"}, "v2": nil} {
		f := newFleet(t, app("a", "v1"))
		for version := 2; version <= 6; version++ {
			f.promote([]string{"a"}, app("a", fmt.Sprint("v", version)))
		}
		// Taking after away for a while does not lose them.
		f.putWithPools(regexp.MustCompile(`, (after|soak): \w+`).ReplaceAllString(pools, ""), app("a", "v6"))
		f.put(app("a", back))
		f.expectTrains(waits...)
	}
}

func TestAnEditDoesNotPassWithoutOneThatItNeeds(t *testing.T) {
	f := newFleet(t, app("a", "v1"))
	both := []string{app("a", "v2", "requires: b"), app("b", "v1")}
	f.promote([]string{"a"}, both...)
	f.expectTrains("a b")
	f.promote([]string{"b"}, both...)
	f.expectTrains("a")
}

func TestAFormerPromoteDoesNotPassALaterDeletion(t *testing.T) {
	f := newFleet(t, app("a", "v1"))
	f.put()
	first := f.record.Pools["production"].Waiting[ruleset.ID{Kind: "Rule", Name: "a"}].Edition
	f.promote([]string{"a"}, app("a", "v2"))
	f.putWithPools(strings.ReplaceAll(pools, "after: ", "promote: ["+first+"], after: "))
	f.expectTrains("a")
}

func TestTheRecordHoldsOnlyTheEditedDocuments(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	var noise []string
	for range 10 {
		data := make([]byte, 30<<10)
		_, _ = random.Read(data) // It never fails.
		noise = append(noise, "vars: {V: {value: x"+hex.EncodeToString(data)+"}}")
	}
	file := func(edited int) (documents []string) {
		for i := range noise {
			documents = append(documents, app(fmt.Sprint("r", i), fmt.Sprint("v", min(1, max(0, edited-i))), noise[i]))
		}
		return documents
	}
	f := newFleet(t, file(0)...)
	for edited := 1; edited <= 4; edited++ {
		f.put(file(edited)...)
	}
	// Three pools wait for each of four rules of 30 KiB.
	if size := len(f.record.Marshal()); size > 5*30<<10 {
		t.Errorf("it takes %d KiB", size>>10)
	}
}

func TestEveryExampleIsTheSameEditionOnceItIsStored(t *testing.T) {
	paths, _ := filepath.Glob("../../../examples/*.yaml")
	more, _ := filepath.Glob("../../../rules/*/*.yaml")
	checked := 0
	for _, path := range append(paths, more...) {
		documents, _ := ruleset.ParseFile(yamldoc.ReadFile(path), nil)
		for _, d := range documents {
			if !d.Staged() {
				continue
			}
			read, diags := ruleset.ParseStored(yamldoc.File{Name: path, Data: d.Text()})
			if checked++; len(read) != 1 || !read[0].Equal(d) {
				t.Errorf("%s of %s is read back differently: %v", d.Name, path, diags)
			}
		}
	}
	if checked < 50 {
		t.Errorf("only %d documents were found", checked)
	}
}

// Both fixtures are of a fleet that has promoted v2 of a. v2 of b and the rule new have reached staging, and wait for production.
func TestStoredRecordsStillOpen(t *testing.T) {
	for _, fixture := range []string{"testdata/v1.json.gz", "testdata/v2.json.gz"} {
		t.Run(fixture, func(t *testing.T) {
			stored, err := os.ReadFile(fixture)
			if err != nil {
				t.Fatal(err)
			}
			f := newFleet(t, app("a", "v2"), app("b", "v2"), app("new", "v1"))
			if f.record, err = stage.Unmarshal(stored, f.set); err != nil {
				t.Fatal(err)
			}
			f.expectTrains("b", "new")
			for _, pool := range []string{"production", stage.NoPool} {
				if runs := f.record.Lags(f.set)[pool].Set; runs.Rule("new") != nil || runs.Rule("b").Spec.Workload.Spec.Containers[0].Image != "v1" {
					t.Errorf("pool %q runs %v", pool, runs.Rules)
				}
			}
			if f.record.Pools["staging"].Waits() {
				t.Error("staging waits")
			}
			f.put(app("a", "v1"), app("b", "v2"), app("new", "v1"))
			f.expectTrains("b", "new")

			for size := 1; size < len(stored); size++ {
				if _, err := stage.Unmarshal(stored[:size], f.set); err == nil {
					t.Fatalf("its first %d bytes open too", size)
				}
			}
		})
	}
}
