package lastgood

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
)

const (
	grace      = time.Minute
	broken     = "spec: ["
	unreadable = "unreadable"
)

func document(kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: hwrules.io/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
}

// ruleAt is a rule whose version shows in summary.
func ruleAt(name string, version int, fields string) string {
	return document("Rule", name, fmt.Sprintf("when: true, driver: {remove: v%d}, %s", version, fields))
}

func summary(set *ruleset.Set) string {
	var names []string
	for _, r := range set.Rules {
		names = append(names, r.Name+strings.Join(append([]string{""}, r.Spec.Driver.Remove...), "."))
	}
	for _, d := range set.UserDevices {
		names = append(names, d.Metadata.Name)
	}
	for _, m := range set.Modes {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

type files map[string]string

// history feeds Next, and checks at each step that a controller restarted there would change nothing.
type history struct {
	t interface {
		Helper()
		Fatalf(string, ...any)
	}
	state   *State
	files   files
	now     time.Time
	running bool
	result  Result
}

func start(t *testing.T) *history {
	return &history{t: t, now: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
}

func (h *history) next(prev *State) (*State, Result) {
	var read []File
	for _, name := range slices.Sorted(maps.Keys(h.files)) {
		if h.files[name] == unreadable {
			read = append(read, File{Name: name, Err: errors.New("permission denied")})
		} else {
			read = append(read, File{Name: name, Data: []byte(h.files[name])})
		}
	}
	return Next(prev, read, h.now, grace, func(string) bool { return h.running })
}

func (h *history) save(f files) *history {
	h.t.Helper()
	prev, prevStored := h.state, h.state.Marshal()
	h.files = f
	h.state, h.result = h.next(prev)
	if !bytes.Equal(prev.Marshal(), prevStored) {
		h.t.Fatalf("Next modified the previous state")
	}
	stored := h.state.Marshal()
	restored, err := Unmarshal(stored)
	if err != nil {
		h.t.Fatalf("%v", err)
	}
	again, result := h.next(restored)
	if !bytes.Equal(again.Marshal(), stored) || summary(result.Set) != summary(h.result.Set) ||
		!slices.Equal(result.Diagnostics, h.result.Diagnostics) || !result.Recheck.Equal(h.result.Recheck) {
		h.t.Fatalf("a restart changed\n%s%v\nto\n%s%v", h.state.plain(), h.result.Diagnostics, again.plain(), result.Diagnostics)
	}
	return h
}

func (h *history) wait(d time.Duration) *history {
	h.t.Helper()
	h.now = h.now.Add(d)
	return h.save(h.files)
}

// want checks what is in force, and that each diagnostic holds the corresponding text.
func (h *history) want(inForce string, diagnostics ...string) {
	h.t.Helper()
	got := h.result.Diagnostics
	matches := len(got) == len(diagnostics)
	for i := 0; matches && i < len(got); i++ {
		matches = strings.Contains(got[i].String(), diagnostics[i])
	}
	if summary(h.result.Set) != inForce || !matches {
		h.t.Fatalf("got %q with %v\nwant %q with %q", summary(h.result.Set), got, inForce, diagnostics)
	}
}

func TestABadFileKeepsItsLastGoodVersionAndSparesTheOthers(t *testing.T) {
	h := start(t)
	h.save(files{"a": ruleAt("a", 1, ""), "b": ruleAt("b", 1, "")}).want("a.v1 b.v1")
	h.save(files{"a": broken, "b": ruleAt("b", 2, "")}).wait(time.Hour).want("a.v1 b.v2", "a:2:1: invalid YAML")
	h.save(files{"a": unreadable, "b": ruleAt("b", 3, "")}).wait(time.Hour).want("a.v1 b.v3", "a: cannot be read: permission denied")
	h.save(files{"a": ruleAt("a", 2, "requires: c"), "b": ruleAt("b", 4, "")}).want("a.v1 b.v4", `no Rule or group is named "c"`)
	h.save(files{"a": ruleAt("a", 2, "requires: c"), "b": ruleAt("c", 1, "requires: d"), "d": ruleAt("d", 1, "") + ruleAt("e", 1, "after: a")}).
		want("a.v2 b.v4 c.v1 d.v1 e.v1")
}

func TestAnEditThatBreaksAnotherFileIsTheOneRejected(t *testing.T) {
	mode := func(values string) string { return document("WorkloadMode", "m", "default: x, values: "+values) }
	user := ruleAt("user", 1, "requires: g, mode: {m: y}")
	h := start(t)
	h.save(files{"m": mode("[x, y]"), "member": ruleAt("a", 1, "group: g"), "user": user}).want("a.v1 m user.v1")
	h.save(files{"m": mode("[x]"), "member": ruleAt("a", 2, ""), "user": user + ruleAt("z", 1, "")}).
		want("a.v1 m user.v1 z.v1", `m:2:1: WorkloadMode "m" would break user:2:`, `member:2:1: Rule "a" would break user:2:`)
	h.save(files{"m": mode("[x, y]"), "member": ruleAt("a", 2, "group: g, after: user"), "user": user + ruleAt("z", 1, "")}).
		want("a.v1 m user.v1 z.v1", "cycle")
}

func TestOverlappingFilesHandOverAtOnce(t *testing.T) {
	h := start(t)
	h.save(files{"old": ruleAt("a", 1, "")}).want("a.v1")
	h.save(files{"old": ruleAt("a", 1, ""), "copy": ruleAt("a", 1, "")}).want("a.v1")
	h.save(files{"old": ruleAt("a", 1, ""), "new": ruleAt("a", 2, "")}).want("a.v1", `new:2:1: Rule "a" differs from the one at old:2:1`)
	h.save(files{"new": ruleAt("a", 2, "")}).want("a.v2")
	if !h.result.Recheck.IsZero() {
		t.Errorf("nothing is pending, but Recheck is %s", h.result.Recheck)
	}
}

func TestADeletedDocumentStaysForTheGracePeriod(t *testing.T) {
	for _, after := range []files{{}, {"f": ""}, {"f": "# later"}} {
		h := start(t).save(files{"f": ruleAt("a", 1, "")}).wait(time.Hour).save(after)
		if want := h.now.Add(grace); !h.result.Recheck.Equal(want) {
			t.Errorf("Recheck is %s, want %s", h.result.Recheck, want)
		}
		h.wait(grace - 1).want("a.v1")
		h.wait(1).want("")
	}
}

func TestADocumentThatMayHaveMovedToABadFileStays(t *testing.T) {
	const held = `Rule "coral" was deleted, but stays in force because it may have moved to`
	coral := ruleAt("coral", 1, "")
	for name, steps := range map[string][]files{
		"renamed and garbled": {{"old": coral}, {"new": broken}},
		"copied and broken":   {{"old": coral}, {"old": coral, "new": coral + broken}, {"new": coral + broken}},
		"cut and pasted":      {{"old": coral, "new": ""}, {"old": "", "new": ruleAt("coral", 2, "requires: absent")}},
		"unreadable":          {{"old": coral, "new": unreadable}, {"new": unreadable}},
		"suffixed, refused":   {{"configmap/r-5bk2tt7f9c/k": coral}, {"configmap/r-g82hm6d4bb/k": ruleAt("other", 1, "requires: absent")}},
		"hash-suffixed":       {{"configmap/r-5bk2tt7f9c/k": coral, "configmap/r-g82hm6d4bb/k": broken}, {"configmap/r-g82hm6d4bb/k": broken}},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t)
			for _, step := range steps {
				h.save(step)
			}
			h.wait(time.Hour).want("coral.v1", "", held)
			h.save(files{}).want("coral.v1")
			h.wait(grace).want("")
		})
	}
	start(t).save(files{"a": coral, "stray": broken}).save(files{"stray": broken}).wait(grace).want("", "invalid YAML")
	start(t).save(files{"a": coral, "known": ""}).save(files{"known": unreadable}).wait(grace).want("", "cannot be read")
}

func TestADeletedDocumentStaysWhileItIsNamed(t *testing.T) {
	stick := document("Device", "d", "match: [{pci: {vendor: 1234}}], labels: {example.com/d: 'true'}")
	when := func(condition string) string {
		return document("Rule", "user", fmt.Sprintf("when: %q, driver: {remove: v1}", condition))
	}
	for _, tc := range []struct{ deleted, name, user string }{
		{ruleAt("d", 1, ""), "d.v1", ruleAt("user", 1, "requires: d")},
		{ruleAt("d", 1, "group: g"), "d.v1", ruleAt("user", 1, "after: g")},
		{document("WorkloadMode", "d", "values: x, default: x"), "d", ruleAt("user", 1, "mode: {d: x}")},
		{stick, "d", ruleAt("user", 1, "vfio: {device: d}")},
		{stick, "d", ruleAt("user", 1, "nodeSelector: {matchLabels: {example.com/d: 'true'}}")},
		{stick, "d", when("deviceCount('d') > 0")},
		{stick, "d", when("'feature.node.kubernetes.io/custom-d' in node.labels")},
	} {
		h := start(t).save(files{"d": tc.deleted, "user": tc.user}).save(files{"user": tc.user})
		h.wait(time.Hour).want(tc.name+" user.v1", `stays in force because Rule "user" at user:2:1 still names it`)
		h.save(files{}).wait(grace).want("")
	}
}

func TestAGroupOutlivesOneOfItsMembers(t *testing.T) {
	rest := ruleAt("b", 1, "group: g, priority: 1") + ruleAt("user", 1, "requires: g")
	start(t).save(files{"a": ruleAt("a", 1, "group: g"), "rest": rest}).save(files{"rest": rest}).wait(grace).want("b.v1 user.v1")
}

func TestADeletedDaemonStaysWithWhatItNeedsWhileItRuns(t *testing.T) {
	daemon := document("Rule", "daemon", "when: true, requires: base, driver: {daemon: {spec: {containers: [{name: c, image: i}]}}}")
	h := start(t)
	h.running = true
	h.save(files{"f": daemon + ruleAt("base", 1, "") + ruleAt("other", 1, "")}).save(files{})
	h.wait(grace).want("base.v1 daemon", "still names it", "its driver.daemon is running")
	h.running = false
	h.wait(0).want("")
}

func TestUnchangedDocumentsAreNotCompiledAgain(t *testing.T) {
	h := start(t).save(files{"f": ruleAt("a", 1, "") + ruleAt("b", 1, ""), "bad": broken})
	first, parsed := h.result.Set, h.state.seen["bad"]
	h.save(files{"f": ruleAt("b", 2, "") + ruleAt("a", 1, ""), "bad": broken})
	if a := h.result.Set.Rule("a"); a.When != first.Rule("a").When || a.Pos.Line != 4 || h.state.seen["bad"] != parsed {
		t.Errorf("a has program %p at %s, and had %p", a.When, a.Pos, first.Rule("a").When)
	}
}

// Allocations stand for work, since they do not depend on what else the machine runs.
func TestRefusedFilesCostInProportion(t *testing.T) {
	for kind, refused := range rulesettest.RefusedFiles {
		work := func(count int) float64 {
			read := refused(count)
			return testing.AllocsPerRun(1, func() {
				state, _ := Next(nil, read, time.Now(), grace, nil)
				if out := len(state.bad()); out != count {
					t.Errorf("%s: %d files are refused, want %d", kind, out, count)
				}
			})
		}
		if few, many := work(10), work(100); many > 12*few {
			t.Errorf("%s: ten times as many files cost %.0f times as much", kind, many/few)
		}
	}
}

func TestFilesBeyondTheStoresSizeAreRefusedLargestFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var read []File
	for i, kiB := range []int{500, 100, 600, 200, 400} {
		noise := make([]byte, kiB<<10)
		for j := range noise {
			noise[j] = byte(random.Uint32())
		}
		name := fmt.Sprint("r", i)
		read = append(read, File{Name: name, Data: []byte(ruleAt(name, 1, "") + "#" + base64.StdEncoding.EncodeToString(noise))})
	}
	if _, result := Next(nil, read, time.Now(), grace, nil); summary(result.Set) != "r1.v1 r3.v1 r4.v1" || len(result.Diagnostics) != 2 {
		t.Errorf("got %q, with %v", summary(result.Set), result.Diagnostics)
	}
}
