package lastgood

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// content draws from so few names that files often clash, and often need each other.
var content = rapid.Custom(func(t *rapid.T) string {
	var text strings.Builder
	for range rapid.IntRange(0, 2).Draw(t, "documents") {
		fields := rapid.SampledFrom([]string{
			"", "", "requires: a", "after: b", "group: g", "group: c", "requires: g", "mode: {m: y}", "after: rdma.p", "expose: {device: d}",
		}).Draw(t, "fields")
		name := rapid.SampledFrom([]string{"a", "b", "c", "e"}).Draw(t, "name")
		text.WriteString(rapid.SampledFrom([]string{
			ruleAt(name, 1, fields), ruleAt(name, 2, fields), ruleAt(name, 1, ""), ruleAt(name, 3, fields), broken,
			document("WorkloadMode", "m", "values: [x, y], default: x"), document("WorkloadMode", "m", "values: x, default: x"),
			document("Pool", "p", "nodeSelector: {}, rdmaMode: shared"), document("Pool", "p", "nodeSelector: {}"),
			document("Device", "d", "match: [{pci: {vendor: 1234}}]"),
		}).Draw(t, "document"))
	}
	return text.String()
})

// Pass -rapid.seed and -rapid.checks for other and more histories.
func TestAnyHistoryKeepsAValidSetAndConverges(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		h := &history{t: t, now: time.Unix(1e9, 0), files: files{}}
		lastHeld := map[ruleset.ID]time.Time{}
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			edited := maps.Clone(h.files)
			for range rapid.IntRange(0, 3).Draw(t, "edits") {
				name := rapid.SampledFrom([]string{"1", "2", "3", "4"}).Draw(t, "file")
				if delete(edited, name); rapid.IntRange(0, 3).Draw(t, "keep") > 0 {
					edited[name] = content.Draw(t, "content")
				}
			}
			h.now = h.now.Add(rapid.SampledFrom([]time.Duration{0, grace / 2, grace}).Draw(t, "wait"))
			for _, v := range h.state.clone().good {
				for _, d := range v.documents {
					lastHeld[d.ID] = h.now
				}
			}
			h.save(edited)
			checkStep(t, h, lastHeld)
		}
		checkConvergence(t, h)
	})
}

func checkStep(t *rapid.T, h *history, lastHeld map[ruleset.ID]time.Time) {
	for id, at := range lastHeld {
		inForce := slices.ContainsFunc(h.state.Documents(), func(d *ruleset.Document) bool { return d.ID == id })
		if !inForce && h.now.Sub(at) < grace {
			t.Fatalf("%v lapsed after %s", id, h.now.Sub(at))
		}
	}
	blamed := map[string]bool{}
	for _, d := range h.result.Diagnostics {
		blamed[d.File] = blamed[d.File] || !d.Warning
	}
	for v := range h.state.rejected {
		if admitted, _ := h.state.admitTogether([]*version{v}); admitted != nil {
			t.Fatalf("file %s is refused, and could come into force: %v", v.Name, h.result.Diagnostics)
		}
	}
	for name, text := range h.files {
		if h.state.good[name].hasContentOf(File{Data: []byte(text)}) == blamed[name] {
			t.Fatalf("file %s must be either in force or blamed: %v", name, h.result.Diagnostics)
		}
	}
}

// checkConvergence replaces every file with a set that is valid by itself. History must then leave no trace.
func checkConvergence(t *rapid.T, h *history) {
	final := files{"1": content.Draw(t, "first"), "5": content.Draw(t, "second")}
	want, _ := ruleset.Load([]yamldoc.File{{Name: "1", Data: []byte(final["1"])}, {Name: "5", Data: []byte(final["5"])}})
	if want == nil {
		final, want = files{}, &ruleset.Set{}
	}
	h.save(final).wait(grace).wait(grace).wait(grace)
	if got := summary(h.result.Set); got != summary(want) || len(h.state.deleted) > 0 {
		t.Fatalf("settled on %q with %v, want %q", got, h.result.Diagnostics, summary(want))
	}
}
