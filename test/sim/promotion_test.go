package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// The nodes of these fleets are two canaries, one of staging, two of production, and one in no pool.

// beginFleet returns a fleet that has run its first versions for months. Without staging, that role's node is in no pool.
func beginFleet(t *testing.T, withStaging bool) (*fleet, scenario) {
	f := newFleet(withStaging, sabotage{})
	f.pass(4000 * time.Hour)
	t.Cleanup(func() {
		if len(f.violations) > 0 {
			t.Errorf("invariants were broken: %q", f.violations)
		}
		if t.Failed() {
			t.Log(strings.Join(f.log, "\n"))
		}
	})
	return f, scenario{f.world, t}
}

func (f *fleet) set(rule string, version int) {
	f.versions[rule] = version
	f.save()
	f.rest()
}

func (f *fleet) wait(d time.Duration) {
	f.pass(d)
	f.rest()
}

func everywhere(version int) []int { return slices.Repeat([]int{version}, 6) }

func onCanaries(version, others int) []int {
	return []int{version, version, others, others, others, others}
}

func TestAnEditPassesEachPoolInTurn(t *testing.T) {
	f, s := beginFleet(t, true)
	f.set("drv", 2)
	f.wait(soaks[staging] - 2*time.Minute)
	s.expect("before staging's soak has ended", f.running("drv"), onCanaries(2, 1))
	s.expectBlocker("the edit has yet to reach pool staging")
	f.wait(2 * time.Minute)
	s.expect("after it", f.running("drv"), []int{2, 2, 2, 1, 1, 1})
	f.wait(soaks[production])
	s.expect("after production's", f.running("drv"), everywhere(2))
}

func TestANewDeviceAndItsRuleWaitForTheCanariesScan(t *testing.T) {
	f, s := beginFleet(t, false)
	f.versions["card"] = 0
	f.save()
	f.soakThrough()
	f.soakThrough()
	s.expect("once the rule is deleted", f.running("card"), everywhere(0))
	for _, n := range f.nodes {
		f.setLabel(n, cardLabel, "")
	}

	f.set("card", 2)
	for _, n := range f.nodes[2:] {
		f.rescan(n)
	}
	f.wait(10 * soaks[production])
	s.expect("while no canary is scanned", f.running("card"), everywhere(0))
	s.expectBlocker("n0 has yet to be scanned")
	f.soakThrough()
	s.expect("once they are", f.running("card"), everywhere(2))
}

func TestLaterPoolsKeepTheEarlierDevice(t *testing.T) {
	f, s := beginFleet(t, false)
	// Version 2 also matches the cards of the last two nodes.
	f.set("card", 2)
	for _, n := range f.nodes {
		f.rescan(n)
	}
	f.terminate(f.nodes[3].podOf("card"))
	f.rest()
	s.expect("during the soak", f.running("card"), []int{2, 2, 1, 1, 0, 0})
	s.expectStatus(f.nodes[4], "card", state.Waiting, state.EarlierPool, "its labels already follow the edited Device card")

	f.replaceNode(f.nodes[3], 1)
	f.rest()
	f.rescan(f.nodes[3])
	f.rest()
	s.expect("what a new node gets", f.nodes[3].readyVersion("card"), 1)
	f.wait(soaks[production])
	s.expect("after the soak", f.running("card"), everywhere(2))
	f.checkStatusIsCurrent()
}

func TestAMistypedDeviceTakesNothingFromLaterPools(t *testing.T) {
	f, s := beginFleet(t, false)
	f.set("card", 4)
	f.soakThrough()
	s.expect("while it matches none of their cards", f.running("card"), []int{0, 0, 1, 1, 0, 0})

	f.replaceRecord(nil)
	f.soakThrough()
	f.terminate(f.nodes[3].podOf("card"))
	f.rest()
	s.expect("with the record lost too", f.running("card"), []int{0, 0, 1, 1, 0, 0})

	f.set("card", 1)
	s.expect("after the revert, until their labels follow it", f.running("card"), []int{0, 0, 1, 1, 0, 0})
	f.soakThrough()
	s.expect("afterwards", f.running("card"), []int{1, 1, 1, 1, 0, 0})
}

func TestAnEditWithoutEvidenceWaitsUntilItIsPromotedByHand(t *testing.T) {
	f, s := beginFleet(t, false)
	for _, n := range f.nodes[:2] {
		f.setAnnotation(n, versionAnnotation, "1")
	}
	f.versions["rare"] = 1
	f.set("drv", 2)
	f.soakThrough()
	s.expect("the driver", f.running("drv"), everywhere(1))
	s.expect("the rule that only production has", f.running("rare"), everywhere(0))
	s.expectBlocker("since n0 keeps a version of its own; add a canary, or list drv@")

	f.promote = []string{"rare@0123456789"}
	f.save()
	f.rest()
	s.expect("with another edition under promote", f.running("rare"), everywhere(0))
	f.promote = f.waiting()
	f.save()
	f.rest()
	s.expect("the driver", f.running("drv"), onCanaries(1, 2))
	s.expect("the other rule", f.running("rare"), []int{0, 0, 0, 1, 0, 0})
}

func TestEnoughCanariesMustHaveSoaked(t *testing.T) {
	f, s := beginFleet(t, false)
	f.minCanaries = 2
	f.setLabel(f.nodes[1], roleLabel, production)
	f.set("solo", 2)
	f.wait(10 * soaks[production])
	s.expectBlocker("minCanaries is 2, and the edit concerns only 1 of the nodes of pool canary")

	f.setLabel(f.nodes[1], roleLabel, canary)
	f.rest()
	f.wait(soaks[production] / 2)
	s.expect("before the second has soaked", f.running("solo"), onCanaries(2, 1))
	f.wait(soaks[production] / 2)
	s.expect("afterwards", f.running("solo"), everywhere(2))
}

func TestWhatBeginsNoSoakAgain(t *testing.T) {
	for name, happen := range map[string]func(*fleet){
		"an unrelated edit":    func(f *fleet) { f.set("drv", badVersion) },
		"an edited Device":     func(f *fleet) { f.set("card", 2) },
		"a canary that joins":  func(f *fleet) { f.setLabel(f.nodes[2], roleLabel, canary) },
		"a canary that leaves": func(f *fleet) { f.setLabel(f.nodes[0], roleLabel, "") },
		"a restart":            func(f *fleet) { f.restartController() },
	} {
		t.Run(name, func(t *testing.T) {
			f, s := beginFleet(t, false)
			f.nodes[0].clockSkew, f.nodes[1].clockSkew = 1000*time.Hour, -1000*time.Hour
			f.set("solo", 2)
			f.wait(soaks[production] / 2)
			happen(f)
			f.rest()
			s.expect("production half-way", f.nodes[3].readyVersion("solo"), 1)
			f.wait(soaks[production] / 2)
			s.expect("in the end", f.running("solo"), everywhere(2))
		})
	}
}

func TestAHeldEditIsNotReleasedByAccident(t *testing.T) {
	for name, accident := range map[string]func(*fleet){
		"a lost record":           func(f *fleet) { f.replaceRecord(nil) },
		"one that is cut short":   func(f *fleet) { f.replaceRecord(cutShort(f.configMaps.Named(objects.LastGood))) },
		"an old one":              func(f *fleet) { f.replaceRecord(f.backups[0]) },
		"another cluster's":       func(f *fleet) { f.replaceRecord(foreignRecord()) },
		"deleted Pools":           func(f *fleet) { f.poolsGone = true },
		"a lost record and Pools": func(f *fleet) { f.poolsGone = true; f.save(); f.replaceRecord(nil) },
		"a mistyped selector":     func(f *fleet) { f.mistyped = production },
		"a renamed last pool":     func(f *fleet) { f.renamed[production] = true },
		"a renamed middle pool":   func(f *fleet) { f.renamed[staging] = true },
	} {
		t.Run(name, func(t *testing.T) {
			f, s := beginFleet(t, true)
			f.backups = append(f.backups, f.configMaps.Named(objects.LastGood))
			f.set("solo", 2)
			f.soakThrough()
			f.set("solo", 4)
			f.wait(soaks[staging])
			f.set("solo", badVersion)
			held := []int{0, 0, 4, 2, 2, 2}
			s.expect("before", f.running("solo"), held)

			accident(f)
			f.doubted = true
			f.save()
			f.soakThrough()
			s.expect("afterwards", f.running("solo"), held)
			f.poolsGone, f.mistyped = false, ""
			f.save()
			f.soakThrough()
			s.expect("once that is mended", f.running("solo"), held)
			f.checkProgress(false)
		})
	}
}

func TestARestoredRecordTakesNoNodeBack(t *testing.T) {
	f, s := beginFleet(t, false)
	backup := f.configMaps.Named(objects.LastGood)
	f.versions["solo2"] = 1
	f.set("drv", 2)
	f.soakThrough()
	f.log = nil
	f.replaceRecord(backup)
	f.wait(deleteGrace)
	s.expect("deeds", s.deeds(), []string{})
	s.expect("the driver", f.running("drv"), everywhere(2))
	s.expect("the rule that the backup lacks", f.running("solo2"), everywhere(1))
	s.expect("what waits", f.waiting(), []string{})
}

func TestANodeInNoPoolWaitsForADeletionThatOnlyItsFormerPoolNeeds(t *testing.T) {
	f, s := beginFleet(t, true)
	f.set("solo2", 1)
	f.wait(soaks[staging])
	f.pass(2 * soaks[staging])
	f.mistyped = staging
	f.set("solo2", 0)
	f.wait(deleteGrace)
	s.expect("during the soak", f.running("solo2"), []int{0, 0, 1, 0, 0, 0})
	f.wait(soaks[staging])
	s.expect("after it", f.running("solo2"), everywhere(0))
}

func TestANodeThatJoinsAnEmptyPoolProvesNoEdit(t *testing.T) {
	f, s := beginFleet(t, false)
	fleetEvents["scale production to zero"](f, nil, 0)
	f.set("drv", 2)
	f.replaceRecord(nil)
	f.wait(deleteGrace)
	f.forget(f.nodes[3])
	f.setLabel(f.nodes[3], roleLabel, production)
	f.rest()
	s.expect("before the soak", f.running("drv"), []int{2, 2, 1, 2, 2, 1})
	f.wait(soaks[production])
	s.expect("after it", f.running("drv"), everywhere(2))
}

func TestADrainedNodeGoesOnToItsEditWhenItsPoolIsInDoubt(t *testing.T) {
	for name, accident := range map[string]func(*fleet){
		"renamed":                     func(f *fleet) { f.renamed[staging] = true },
		"mistyped":                    func(f *fleet) { f.mistyped = staging },
		"renamed with a further edit": func(f *fleet) { f.renamed[staging], f.versions["drv"] = true, badVersion },
	} {
		t.Run(name, func(t *testing.T) {
			f, s := beginFleet(t, true)
			f.set("drv", 2)
			f.pass(soaks[staging])
			n := f.nodes[2]
			s.stepUntil(n, func() bool { return n.state().Disruption != nil && n.state().Disruption.Committed })
			accident(f)
			f.save()
			f.rest()
			s.expect("the later pools", f.running("drv")[2:], []int{2, 1, 1, 1})
		})
	}
}

func TestANodeWithNothingToKeepTakesWhatItsPoolRuns(t *testing.T) {
	f, s := beginFleet(t, false)
	f.set("drv", badVersion)
	f.replaceRecord(nil)
	f.wait(deleteGrace)

	joining := f.nodes[4]
	f.forget(joining)
	f.replaceNode(joining, 1)
	f.rescan(joining)
	f.rest()
	s.expect("the new node's driver", joining.readyVersion("drv"), 1)
	s.expect("its taints", joining.object.Spec.Taints, []corev1.Taint{})

	joining.machine.Kernel = "6.8.0"
	f.reboot(joining)
	f.rest()
	s.expect("its driver on a kernel that no neighbour has", joining.readyVersion("drv"), 0)
	s.expect("its reason", joining.state().Rules["drv"].Wanted.But, string(state.EarlierPool))
}

func TestARevertThatIsTakenBackMovesNoNode(t *testing.T) {
	f, s := beginFleet(t, false)
	f.set("drv", 2)
	f.soakThrough()
	f.paused = true
	f.set("drv", 1)
	f.set("drv", 2)
	f.paused, f.log = false, nil
	f.save()
	f.rest()
	s.expect("production", f.running("drv")[3:5], []int{2, 2})
	s.expect("its deeds", slices.DeleteFunc(s.deeds(), func(deed string) bool { return !strings.HasPrefix(deed, "n3") }), []string{})
}

func TestGoingBackIsQuickButNotToWhatWasLeftThatWay(t *testing.T) {
	f, s := beginFleet(t, true)
	for _, version := range []int{2, 4} {
		f.set("drv", version)
		f.soakThrough()
	}
	// Neither a dead node nor a dead canary is in the way.
	f.report(f.nodes[0], false)
	f.report(f.nodes[4], false)
	f.set("drv", 1)
	s.expect("two versions back", f.running("drv"), []int{4, 1, 1, 1, 4, 1})
	f.set("drv", 2)
	s.expect("the one between", f.running("drv"), []int{4, 2, 2, 2, 4, 2})
	f.set("drv", 4)
	s.expect("the one that was left", f.running("drv"), []int{4, 4, 2, 2, 4, 2})
}

func TestADeletionIsStagedAndTheRuleComesBackAtOnce(t *testing.T) {
	f, s := beginFleet(t, false)
	f.set("solo", 0)
	f.wait(deleteGrace)
	s.expect("after the grace", f.running("solo"), onCanaries(0, 1))
	f.wait(soaks[production])
	s.expect("after the soak", f.running("solo"), everywhere(0))
	f.set("solo", 1)
	s.expect("once it is back", f.running("solo"), everywhere(1))
}

func TestDeletingARuleThatHasJustComeIsGoingBack(t *testing.T) {
	f, s := beginFleet(t, false)
	f.set("solo2", 1)
	f.wait(soaks[production])
	f.set("solo2", 0)
	f.wait(deleteGrace)
	s.expect("after the grace", f.running("solo2"), everywhere(0))
}

func TestAnEditForAKernelToComeWaitsForACanaryToBootIt(t *testing.T) {
	f, s := beginFleet(t, false)
	mapping := func(kernels string) string {
		return document("Rule", "mapped", `nodeSelector: {}, driver: {modules: [{name: mapped}], kernelMappings: [{regexp: "^[%s]", image: m}]}`, kernels)
	}
	f.extra = mapping("6")
	f.save()
	f.soakThrough()
	f.extra = mapping("67")
	f.save()
	f.soakThrough()
	edit := f.stages().Pools[production].Waiting[ruleset.ID{Kind: "Rule", Name: "mapped"}]
	s.expect("whether it is idle", edit.Idle, true)
	s.expect("its reason", edit.Wait.Reason, state.NoCanary)

	f.nodes[0].machine.Kernel = "7.0.0"
	f.reboot(f.nodes[0])
	f.soakThrough()
	s.expect("what waits", f.waiting(), []string{})
}

func TestAnEditThatNoNodeNeedsDoesNotHoldUpItsTrain(t *testing.T) {
	f, s := beginFleet(t, false)
	f.extra = document("Rule", "unused", `when: "label('nowhere') == 'true'", requires: drv, %s`, app)
	f.set("drv", 2)
	f.soakThrough()
	s.expect("the driver", f.running("drv"), everywhere(2))
	s.expect("how many wait", len(f.waiting()), 1)
}

func TestUninstallingUndoesARuleThatOnlyALaterPoolStillHas(t *testing.T) {
	f, s := beginFleet(t, false)
	module := func(name string) string {
		return document("Rule", name, `nodeSelector: {}, driver: {modules: [{name: renamed}]}`)
	}
	f.extra = module("old")
	f.save()
	f.soakThrough()
	f.extra = module("new")
	f.save()
	f.wait(deleteGrace)
	s.expect("whether production has the old rule", f.nodes[3].podOf("old") != nil, true)

	f.putConfigMap(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: objects.Withdraw}})
	f.rest()
	f.violations = nil // Every rule leaves without a soak.
	s.expect("its module", f.nodes[3].machine.Loaded["renamed"], "")
}

func TestAClusterOfOneNodeWithoutStagesGetsEachEditAtOnce(t *testing.T) {
	s := begin(t, []string{npu})
	backup := s.configMaps.Named(objects.LastGood)
	s.documents.driverVersion = 2
	s.settle()
	s.expectRunning("driver", "driver:2")

	// An old copy of a file that is broken now must not take the node back.
	s.documents.broken["driver"] = true
	must(s.configMaps.Update(backup))
	s.restartController()
	s.after(2 * deleteGrace)
	s.expectRunning("driver", "driver:2")
	s.documents.broken["driver"], s.documents.driverVersion = false, 1
	s.settle()
	s.after(2 * deleteGrace)
	s.expectRunning("driver", "driver:1")
}

func TestACanaryThatFailsOrGoesDownWithTheEditOutweighsAHealthyOne(t *testing.T) {
	for says, harm := range map[string]func(*fleet, *node){
		"drv is not ready on n1 of pool canary: ApplyFailed": func(f *fleet, n *node) {
			n.machine.BadVersion = "2"
			f.set("drv", 2)
		},
		"it went down with the edit": func(f *fleet, n *node) {
			f.set("drv", 2)
			f.report(n, false)
		},
	} {
		f, s := beginFleet(t, false)
		harm(f, f.nodes[1])
		f.soakThrough()
		s.expect("production", f.nodes[3].readyVersion("drv"), 1)
		s.expectBlocker(says)
	}
}

func TestACanaryThatWasAlreadyDownHoldsUpNoNewRule(t *testing.T) {
	f, s := beginFleet(t, false)
	f.report(f.nodes[0], false)
	f.set("solo2", 1)
	f.soakThrough()
	s.expect("the rule", f.running("solo2"), []int{0, 1, 1, 1, 1, 1})
}

func TestAnotherChainOfPoolsDoesNotStandInForADeletedOne(t *testing.T) {
	f, s := beginFleet(t, false)
	f.extra = document("Pool", "first", `nodeSelector: {matchLabels: {role: first}}`) + document("Pool", "second", `nodeSelector: {matchLabels: {role: second}}, after: first`)
	f.setLabel(f.nodes[1], roleLabel, "first")
	f.set("solo", 2)
	f.violations, f.poolsGone = nil, true // The oracle knows only one chain.
	f.save()
	f.soakThrough()
	s.expect("production", f.running("solo")[3:5], []int{1, 1})
}

func TestACanaryCountsOnceHoweverOftenItsPoolIsNamed(t *testing.T) {
	f, s := beginFleet(t, false)
	f.extra = document("Pool", "strict", `nodeSelector: {matchLabels: {role: strict}}, after: [canary, canary], minCanaries: 3`)
	f.set("solo", 2)
	s.expectBlocker("minCanaries is 3, and the edit concerns only 2")
}

func TestASpareRuleHoldsUpNoLaterDeletion(t *testing.T) {
	f, s := beginFleet(t, false)
	f.extra = document("Rule", "spare", `when: "label('nowhere') == 'true'", %s`, app)
	f.save()
	f.soakThrough()
	f.set("solo", 0)
	f.soakThrough()
	s.expect("the deleted rule", f.running("solo"), everywhere(0))

	// One that comes with the deletion may be the same rule, mistyped.
	f.extra += document("Rule", "mistyped", `when: "label('nowhere') == 'true'", %s`, app)
	f.set("app", 0)
	f.soakThrough()
	s.expect("the rule that may have been renamed", f.running("app"), onCanaries(0, 1))
	s.expectBlocker("so it waits for the new rule mistyped@")
}

func TestRevertingARenameIsGoingBackForBothNames(t *testing.T) {
	f, s := beginFleet(t, false)
	rename := func(name string) {
		f.extra = document("Rule", name, `nodeSelector: {}, driver: {modules: [{name: renamed}]}`)
		f.save()
		f.rest()
		f.wait(deleteGrace)
	}
	for _, name := range []string{"old", "new"} {
		rename(name)
		f.soakThrough()
		f.wait(1000 * time.Hour)
	}
	rename("old")
	s.expect("ready in production", f.nodes[3].ready(), []string{"app", "card", "drv", "old", "solo"})
}

func TestAPinnedCanaryDoesNotCountWhileProductionIsEmpty(t *testing.T) {
	f, s := beginFleet(t, false)
	pinnable := func(version int) string {
		return document("Rule", "pinnable", `nodeSelector: {}, vars: {VERSION: {expression: "annotation('%s', '%d')", pattern: "[0-9]"}},
  driver: {modules: [{name: pinnable, parameters: {v: $(VERSION), other: %[2]d}}]}`, versionAnnotation, version)
	}
	f.extra = pinnable(1)
	f.save()
	f.soakThrough()
	for _, n := range f.nodes {
		f.setLabel(n, roleLabel, canary)
		f.setAnnotation(n, versionAnnotation, "1")
	}
	f.extra = pinnable(2)
	f.save()
	f.soakThrough()
	s.expectBlocker("keeps a version of its own")
}

func TestProductionLosesNoRuleThatEveryCanaryKeeps(t *testing.T) {
	f, s := beginFleet(t, false)
	f.extra = document("Rule", "narrowed", `nodeSelector: {}, %s`, app)
	f.save()
	f.soakThrough()
	f.extra = document("Rule", "narrowed", `nodeSelector: {matchLabels: {role: canary}}, %s`, strings.Replace(app, "image: app", "image: next", 1))
	f.save()
	f.soakThrough()
	s.expect("whether production has it", f.nodes[3].podOf("narrowed") != nil, true)
	s.expectBlocker("n3 would lose narrowed, and no canary is known to")
}

func TestARenamedPoolDoesNotGoBackAtTheNextEdit(t *testing.T) {
	f, s := beginFleet(t, true)
	f.set("solo", 2)
	f.wait(soaks[staging])
	f.renamed[staging], f.doubted = true, true
	f.set("solo", badVersion)
	f.soakThrough()
	s.expect("the versions", f.running("solo"), []int{0, 0, 2, 1, 1, 1})
}
