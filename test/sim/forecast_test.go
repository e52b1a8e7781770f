package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/hwrules/hwrules/internal/cli"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// editedRule has every field that bears on what an edit costs.
type editedRule struct {
	name                            string
	absent, unload                  bool
	when, place, via, drain, runsOn string
	level, daemon, functions, image int
	vfio                            bool
	relations                       [4]string
}

// ruleEdits each draw one field anew. A number of 0 leaves its block out.
var ruleEdits = []func(*rapid.T, *editedRule){
	func(t *rapid.T, r *editedRule) { r.absent = oneOf(t, false, false, false, true) },
	func(t *rapid.T, r *editedRule) { r.unload = oneOf(t, false, true) },
	func(t *rapid.T, r *editedRule) {
		r.when = oneOf(t, "true", "true", "label('x') == 'true'", "label('y') == 'true'")
	},
	func(t *rapid.T, r *editedRule) {
		r.place = oneOf(t, "", "", "mode: {m: p}", "mode: {m: q}", "group: g", "group: g, priority: 5")
	},
	func(t *rapid.T, r *editedRule) { r.via = oneOf(t, "", "", "DevicePlugin", "DRA") },
	func(t *rapid.T, r *editedRule) { r.drain = oneOf(t, "", "", "None", "DeviceUsers", "All") },
	func(t *rapid.T, r *editedRule) { r.runsOn = oneOf(t, "", "", `x: "true"`, `y: "true"`) },
	func(t *rapid.T, r *editedRule) { r.level = oneOf(t, 0, 1, 2, 3) },
	func(t *rapid.T, r *editedRule) { r.daemon = oneOf(t, 0, 0, 0, 1, 2) },
	func(t *rapid.T, r *editedRule) { r.functions = oneOf(t, 0, 0, 0, 2, 4) },
	func(t *rapid.T, r *editedRule) { r.image = oneOf(t, 1, 2) },
	func(t *rapid.T, r *editedRule) { r.vfio = oneOf(t, false, false, false, true) },
	func(t *rapid.T, r *editedRule) {
		r.relations[oneOf(t, 0, 1, 2)] = oneOf(t, "", "after", "requires", "requires")
	},
}

func oneOf[T any](t *rapid.T, options ...T) T { return rapid.SampledFrom(options).Draw(t, "value") }

type editedRules struct {
	rules       [4]editedRule
	defaultMode string
}

func drawEditedRules(t *rapid.T) editedRules {
	all := editedRules{defaultMode: oneOf(t, "p", "q")}
	for i := range all.rules {
		all.rules[i].name = fmt.Sprint("r", i)
		for _, edit := range ruleEdits {
			edit(t, &all.rules[i])
		}
	}
	return all
}

func (all editedRules) String() string {
	text := document("WorkloadMode", "m", "values: [p, q], default: %s", all.defaultMode)
	for i, r := range all.rules {
		text += document("Device", r.name, `match: [{pci: {vendor: "100%d"}}]`, i) + document("Device", r.name+"-nic", `match: [{pci: {vendor: "200%d"}}]`, i)
		if !r.absent {
			text += document("Rule", r.name, "%s", strings.Join(r.fields(all.rules[:i]), ", "))
		}
	}
	return text
}

func (r editedRule) fields(earlier []editedRule) []string {
	var driver []string
	relations := map[string][]string{}
	fields := []string{
		fmt.Sprintf("when: %q", r.when),
		fmt.Sprintf(`workload: {spec: {nodeSelector: {%s}, containers: [{name: main, image: "app:%d"}]}}`, r.runsOn, r.image),
	}
	add := func(list *[]string, wanted bool, format string, args ...any) {
		if wanted {
			*list = append(*list, fmt.Sprintf(format, args...))
		}
	}
	for i, other := range earlier {
		if rivals := strings.HasPrefix(r.place, "group") && strings.HasPrefix(other.place, "group"); !other.absent && !rivals {
			relations[r.relations[i]] = append(relations[r.relations[i]], other.name)
		}
	}
	rollout := []string{fmt.Sprintf(`resources: ["example.com/*"], unload: %t`, r.unload)}
	add(&rollout, r.drain != "", "drain: %s", r.drain)
	add(&driver, r.level == 1, "modules: [{name: %s}]", r.name)
	add(&driver, r.level > 1, "modules: [{name: %s, parameters: {level: %d}}]", r.name, r.level)
	add(&driver, r.daemon > 0, `daemon: {spec: {containers: [{name: d, image: "d:%d"}]}}`, r.daemon)
	add(&fields, len(driver) > 0, "driver: {%s}", strings.Join(driver, ", "))
	add(&fields, r.place != "", "%s", r.place)
	add(&fields, r.via != "", "expose: {device: %s, via: %s}", r.name, r.via)
	add(&fields, r.vfio, "vfio: {device: %s}", r.name)
	add(&fields, r.functions > 0, "sriov: {device: %s-nic, numVFs: %d}", r.name, r.functions)
	add(&fields, true, "requires: [%s], after: [%s], rollout: {%s}", strings.Join(relations["requires"], ","), strings.Join(relations["after"], ","), strings.Join(rollout, ", "))
	return fields
}

// costs are in order.
var costs = []string{"none", "takes a slot", "drains the device's users", "drains all pods"}

// planFrom returns the highest cost that `hwrules plan --from` gives for any document, and for the node.
func planFrom(t *rapid.T, dir, before, after string, object *corev1.Node) (atWorst, onNode int) {
	node, err := json.Marshal(object)
	must(err)
	for name, text := range map[string]string{"before.yaml": before, "after.yaml": after, "node.json": string(node)} {
		must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	var out, warnings bytes.Buffer
	command := cli.NewCommand()
	command.SetArgs([]string{"plan", "--from", dir + "/before.yaml", "-f", dir + "/after.yaml", "--nodes", dir + "/node.json", "-o", "json"})
	command.SetOut(&out)
	command.SetErr(&warnings)
	if err := command.Execute(); err != nil {
		t.Fatalf("%v\n%s", err, &warnings)
	}
	var plan struct {
		Documents []struct{ Disruption string }
		Nodes     []struct{ Changes []struct{ Drain string } }
	}
	must(json.Unmarshal(out.Bytes(), &plan))
	for _, d := range plan.Documents {
		cost := slices.IndexFunc(costs, func(words string) bool { return strings.HasPrefix(cmp.Or(d.Disruption, "none"), words) })
		if cost < 0 {
			t.Fatalf("the plan says only %q", d.Disruption)
		}
		atWorst = max(atWorst, cost)
	}
	for _, change := range plan.Nodes[0].Changes {
		onNode = max(onNode, slices.Index([]string{"", "None", "DeviceUsers", "All"}, change.Drain))
	}
	return atWorst, onNode
}

// settledOn returns a world whose one node runs the documents, and has a user's pod.
func settledOn(t *rapid.T, text string) (*world, *node) {
	w := newWorld(oneOf(t, []string{}, []string{"x"}, []string{"y"}, []string{"x", "y"}))
	for _, name := range fileNames {
		w.documents.deleted[name] = true
	}
	w.rollOut(text)
	w.schedule(w.nodes[0])
	return w, w.nodes[0]
}

// rollOut returns the highest cost that the node has borne.
func (w *world) rollOut(text string) (cost int) {
	n := w.nodes[0]
	w.documents.extra, w.log, n.formerStates = text, nil, nil
	for range 2 {
		w.run()
		w.pass(2 * deleteGrace)
	}
	w.run()
	if slices.Contains(w.log, "n0: evict infer-n0") {
		cost = 2
	}
	for _, text := range n.formerStates {
		if stored, _ := state.Parse(text); stored.Disruption != nil {
			cost = max(cost, map[bool]int{false: 1, true: 3}[stored.Disruption.Cordon])
		}
	}
	return cost
}

func TestPlanNeverForecastsLessThanAnEditCosts(t *testing.T) {
	setRapidDefault(t, "rapid.seed", "1")
	setRapidDefault(t, "rapid.checks", "300")
	dir, seen := t.TempDir(), map[int]bool{}
	rapid.Check(t, func(t *rapid.T) {
		before := drawEditedRules(t)
		after := before
		for range rapid.IntRange(1, 4).Draw(t, "edits") {
			oneOf(t, ruleEdits...)(t, &after.rules[oneOf(t, 0, 1, 2, 3)])
		}
		after.defaultMode = oneOf(t, before.defaultMode, before.defaultMode, "p", "q")

		w, n := settledOn(t, before.String())
		atWorst, onNode := planFrom(t, dir, before.String(), after.String(), n.object)
		cost := w.rollOut(after.String())
		if seen[cost] = true; atWorst < cost || onNode < cost {
			t.Fatalf("the plan says %q at worst and %q on the node, which %s\n%v\n%s\n%s\n%s", costs[atWorst], costs[onNode], costs[cost], n.object.Labels, before, after, strings.Join(w.log, "\n"))
		}
	})
	if len(seen) < len(costs) {
		t.Errorf("the edits had only the costs %v", seen)
	}
}

func TestPlanForecastsNoDrainForAWorkloadsImage(t *testing.T) {
	setRapidDefault(t, "rapid.seed", "1")
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		before, i := drawEditedRules(t), oneOf(t, 0, 1, 2, 3)
		// A driver daemon shares the workload's pod, and cannot be restarted without a slot.
		before.rules[i].daemon, before.rules[i].absent = 0, false
		after := before
		after.rules[i].image++

		w, n := settledOn(t, before.String())
		atWorst, onNode := planFrom(t, dir, before.String(), after.String(), n.object)
		if cost := w.rollOut(after.String()); atWorst+onNode+cost > 0 {
			t.Fatalf("the plan says %q at worst and %q on the node, and it cost %q\n%s\n%s", costs[atWorst], costs[onNode], costs[cost], before, after)
		}
	})
}
