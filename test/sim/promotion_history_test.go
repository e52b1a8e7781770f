package sim

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout"
)

func saving(change func(f *fleet, choice int)) func(*fleet, *node, int) {
	return func(f *fleet, _ *node, choice int) {
		change(f, choice)
		f.save()
	}
}

func (f *fleet) soloName() string { return pick(min(f.versions["solo2"], 1), "solo", "solo2") }

var fleetEvents = map[string]func(f *fleet, n *node, choice int){
	"edit driver": saving(func(f *fleet, c int) { f.versions["drv"] = 1 + c%4 }),
	"edit app":    saving(func(f *fleet, c int) { f.versions["app"] = 1 + c%4 }),
	"edit solo":   saving(func(f *fleet, c int) { f.versions[f.soloName()] = c % 5 }),
	"edit rare":   saving(func(f *fleet, c int) { f.versions["rare"] = c % 3 }),
	"edit Device": saving(func(f *fleet, c int) { f.versions["card"] = pick(c, 1, 2, 4) }),
	"rename solo": saving(func(f *fleet, c int) {
		f.versions["solo"], f.versions["solo2"] = pick(min(f.versions["solo"], 1), 1+c%3, 0), pick(min(f.versions["solo"], 1), 0, 1+c%3)
	}),
	"rename Pool": saving(func(f *fleet, c int) {
		role := pick(c, canary, staging, production)
		f.renamed[role], f.doubted = !f.renamed[role], true
	}),
	"mistype Pool": saving(func(f *fleet, c int) { f.mistyped = pick(c, "", "", canary, staging, production, production) }),
	"delete Pools": saving(func(f *fleet, c int) { f.poolsGone, f.doubted = c < 2, true }),
	"pause":        saving(func(f *fleet, _ int) { f.paused = !f.paused }),
	"minCanaries":  saving(func(f *fleet, c int) { f.minCanaries = max(f.minCanaries, 1+c/5) }),
	"promote": saving(func(f *fleet, c int) {
		if f.promote = nil; c < 4 && len(f.waiting()) > 0 {
			f.promote = []string{pick(c, f.waiting()...)}
		}
	}),
	"back up": func(f *fleet, _ *node, _ int) { f.backups = append(f.backups, f.configMaps.Named(objects.LastGood)) },
	"restore": func(f *fleet, _ *node, c int) { f.replaceRecord(pick(c, f.backups...)) },
	"lose record": func(f *fleet, _ *node, c int) {
		f.replaceRecord(pick(c, nil, cutShort(f.backups[0]), foreignRecord()))
	},
	"restart": func(f *fleet, _ *node, _ int) { f.restartController() },
	"join": func(f *fleet, n *node, c int) {
		f.forget(n)
		f.replaceNode(n, c)
		// Some nodes get their pool's label only later.
		if c > 4 && n.object.Labels[roleLabel] == production {
			f.setLabel(n, roleLabel, "")
		}
	},
	"change role": func(f *fleet, n *node, c int) {
		f.forget(n)
		f.setLabel(n, roleLabel, pick(c, production, production, canary, staging, ""))
	},
	"scale production to zero": func(f *fleet, _ *node, _ int) {
		for _, n := range f.nodes {
			if n.object.Labels[roleLabel] == production {
				f.forget(n)
				f.setLabel(n, roleLabel, canary)
			}
		}
	},
	"pin": func(f *fleet, n *node, c int) {
		f.forget(n)
		f.setAnnotation(n, versionAnnotation, pick(c, "", "1", "2"))
	},
	"boot": func(f *fleet, n *node, c int) {
		f.forget(n)
		n.machine.Kernel = pick(c, n.machine.Kernel, "6.1.0", "6.8.0", "7.0.0")
		f.reboot(n)
	},
	"switch off or on": func(f *fleet, n *node, c int) { f.report(n, c%2 == 0) },
	"skew clock":       func(_ *fleet, n *node, c int) { n.clockSkew = pick(c, 1000*time.Hour, -1000*time.Hour) },
	"delete pod": func(f *fleet, n *node, c int) {
		if len(n.pods) > 0 {
			f.terminate(pick(c, n.pods...))
		}
	},
	"rescan": func(f *fleet, n *node, _ int) { f.rescan(n) },
}

// fleetPauses let things happen.
var fleetPauses = map[string]func(f *fleet, n *node, choice int){
	"steps": func(f *fleet, _ *node, c int) { f.advance(1 + c) },
	"wait": func(f *fleet, _ *node, c int) {
		f.rest()
		f.pass(pick(c, 70*time.Second, 6*time.Minute, 11*time.Minute, 31*time.Minute, 61*time.Minute, 61*time.Minute, 1000*time.Hour))
		f.advance(2)
	},
	"soak through": func(f *fleet, _ *node, _ int) { f.soakThrough() },
}

// replaceRecord swaps the ConfigMap while no controller runs. nil deletes it.
func (f *fleet) replaceRecord(with *corev1.ConfigMap) {
	if present := f.configMaps.Named(objects.LastGood); present != nil {
		must(f.configMaps.Delete(present))
	}
	if with != nil {
		must(f.configMaps.Add(with))
	}
	f.doubted, f.lastStaged, f.idleUntil = true, f.lastStagedTurn, f.now.Add(deleteGrace)
	f.restartController()
}

func cutShort(lastGood *corev1.ConfigMap) *corev1.ConfigMap {
	cut := lastGood.DeepCopy()
	cut.BinaryData[objects.StagesKey] = cut.BinaryData[objects.StagesKey][:100]
	return cut
}

// foreignRecord is from a cluster that had the broken versions before it had Pools.
var foreignRecord = sync.OnceValue(func() *corev1.ConfigMap {
	other := newFleet(false, sabotage{})
	other.poolsGone = true
	other.save()
	other.soakThrough()
	// All worlds begin at one moment, and a record is known by when it began.
	other.replaceRecord(nil)
	other.versions["drv"], other.versions["solo"] = badVersion, badVersion
	other.save()
	other.pass(deleteGrace + time.Millisecond)
	other.poolsGone = false
	other.save()
	return other.configMaps.Named(objects.LastGood)
})

var fleetHistories = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) event {
	edits := rapid.SampledFrom([]string{"edit driver", "edit app", "edit solo", "edit Device"})
	return event{
		Kind:   rapid.OneOf(kinds(fleetEvents), kinds(fleetEvents), edits, kinds(fleetPauses), kinds(fleetPauses)).Draw(t, "kind"),
		Node:   rapid.IntRange(0, 5).Draw(t, "node"),
		Choice: rapid.IntRange(0, 6).Draw(t, "choice"),
	}
}), 12, 30)

func playFleet(history []event, broken sabotage) *world {
	f := newFleet(history[len(history)-1].Node%2 == 0, broken)
	f.backups = []*corev1.ConfigMap{f.configMaps.Named(objects.LastGood)}
	for _, e := range history {
		f.logf("* %s on n%d (%d) at %s", e.Kind, e.Node, e.Choice, f.now.Format(time.Stamp))
		if happen := fleetEvents[e.Kind]; happen != nil {
			happen(f, f.nodes[e.Node], e.Choice)
		} else {
			fleetPauses[e.Kind](f, f.nodes[e.Node], e.Choice)
		}
		f.noteEvidence()
		for _, n := range f.nodes {
			f.controller.watchNode(n)
		}
	}
	// This takes several times as long as all the rest, so one history in ten ends with it.
	if lot := crc32.ChecksumIEEE(fmt.Append(nil, history)); lot%10 == 0 {
		f.checkProgress(lot%20 == 0)
	} else {
		f.rest()
	}
	return f.world
}

// checkProgress mends the fleet, and makes a good edit of each rule. All must arrive by themselves, but the one that no canary can try.
// Then one of them is reverted, and merged again.
func (f *fleet) checkProgress(withDeadCanary bool) {
	f.logf("* the faults stop")
	f.poolsGone, f.mistyped, f.paused, f.promote = false, "", false, nil
	f.save()
	for i, role := range []string{canary, canary, staging, production, production, ""} {
		f.forget(f.nodes[i])
		f.setLabel(f.nodes[i], roleLabel, role)
		f.setAnnotation(f.nodes[i], versionAnnotation, "")
		f.report(f.nodes[i], true)
	}
	// A controller that has lost its record first waits for the files.
	f.pass(deleteGrace)
	living := f.nodes
	// One that went down with a slot would keep it.
	if f.rest(); withDeadCanary && f.minCanaries == 1 && !rollout.Tainted(f.nodes[0].object) {
		f.report(f.nodes[0], false)
		living = f.nodes[1:]
	}
	expect := func(what, rule string, version int) {
		if slices.ContainsFunc(living, func(n *node) bool { return n.readyVersion(rule) != version }) {
			f.violate(f.nodes[0], "%s of %s has not arrived: the nodes run %v, and these wait: %v", what, rule, f.running(rule), f.waits())
		}
	}
	solo := f.soloName()
	f.versions = map[string]int{"drv": 9, "app": 9, solo: 9, "card": 9, "rare": 9}
	f.save()
	f.soakThrough()
	f.checkStatusIsCurrent()
	for _, rule := range []string{"drv", "app", solo, "card"} {
		expect("a good edit", rule, 9)
	}
	if f.nodes[3].readyVersion("rare") == 9 {
		f.violate(f.nodes[3], "it has an edit that no canary has tried")
	}
	f.set(solo, 8)
	f.soakThrough()
	f.set(solo, 9)
	expect("invariant 2: the revert", solo, 9)
	if f.set(solo, 8); f.nodes[3].readyVersion(solo) != 9 {
		f.violate(f.nodes[3], "invariant 2: it has at once what its pool has left by going back")
	}
}

// TestPromotion plays 100 histories; -rapid.checks=100000 plays more, and -rapid.seed others.
func TestPromotion(t *testing.T) { checkHistories(t, fleetHistories, playFleet) }

func TestPromotionCatchesAControllerThatOverlooksItsCanaries(t *testing.T) {
	for seed := range 100 {
		violations := playFleet(fleetHistories.Example(seed), sabotage{overlookCanaries: true}).violations
		if slices.ContainsFunc(violations, func(v string) bool { return strings.Contains(v, "invariant 4") }) {
			return
		}
	}
	t.Error("none of 100 histories gives a node an edit that has not soaked")
}
