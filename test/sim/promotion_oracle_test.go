package sim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/pkg/label"
)

// oracle checks the invariants of promotion from outside. It knows the files, the nodes' labels and their pods, and nothing of the record.
// It errs on the side of proof, since the controller's view may lag.
type oracle struct {
	// proved says when each version last had its evidence for a role. Version 0 is the rule's deletion.
	proved map[grant]time.Time
	// withdrawn are the versions that a role has left by going back, and that have not been proved since.
	withdrawn map[grant]bool
	// named says when the files last named each version.
	named  map[grant]time.Time
	edited map[string]edit
	// got says when each node was given what it has of each rule, or last changed in a way that gives it something else.
	got map[*node]map[string]time.Time
	// lastStaged is when the files last had Pools, and doubted says that the record has been lost, or a Pool has come anew.
	lastStaged time.Time
	doubted    bool
	// lastStagedTurn is when the nodes last had a turn under Pools. Of later Pools, only the record knows.
	lastStagedTurn time.Time
	// idleUntil is set while a controller that may have lost its record waits for the files.
	idleUntil time.Time
}

type edit struct {
	version, former int
	at              time.Time
}

type grant struct {
	role, rule string
	version    int
}

var fleetRules = []string{"drv", "app", "solo", "solo2", "rare", "card"}

var otherName = map[string]string{"solo": "solo2", "solo2": "solo"}

func newOracle() oracle {
	return oracle{
		edited: map[string]edit{}, proved: map[grant]time.Time{}, withdrawn: map[grant]bool{}, named: map[grant]time.Time{}, got: map[*node]map[string]time.Time{},
	}
}

func (f *fleet) prove(rule string, version int, roles ...string) {
	for _, role := range roles {
		f.proved[grant{role, rule, version}] = f.now
		delete(f.withdrawn, grant{role, rule, version})
	}
}

// noteFiles is called just after an edit.
func (f *fleet) noteFiles() {
	for _, rule := range fleetRules {
		if last, known := f.edited[rule]; !known || last.version != f.versions[rule] {
			f.edited[rule] = edit{f.versions[rule], last.version, f.now}
		}
	}
	f.noteEvidence()
}

func (f *fleet) hasPoolsInForce() bool { return !f.poolsGone && f.idleUntil.IsZero() }

// restartController begins any wait for the files anew.
func (f *fleet) restartController() {
	if !f.idleUntil.IsZero() {
		f.idleUntil = f.now.Add(deleteGrace)
	}
	f.world.restartController()
}

// noteWake is called once the controller has seen the time.
func (f *fleet) noteWake() {
	if f != nil && !f.now.Before(f.idleUntil) {
		f.idleUntil = time.Time{}
	}
}

// isUnstaged reports whether a rule's last edit came into force in a cluster without Pools. Deleted documents stay for a while.
func (f *fleet) isUnstaged(rule string) bool {
	last := f.edited[rule]
	// Time passes in leaps, so a Rule and the Pools may leave in one, although they were deleted some seconds apart.
	if last.version == 0 {
		last.at = last.at.Add(2 * deleteGrace)
	}
	return f.poolsGone && !last.at.Before(f.lastStaged.Add(deleteGrace))
}

// noteEvidence looks for the versions that the files name, and that have soaked or are promoted by hand.
func (f *fleet) noteEvidence() {
	if f == nil || f.world == nil {
		return
	}
	if f.hasPoolsInForce() {
		f.lastStaged = f.now
	}
	for _, rule := range fleetRules {
		last := f.edited[rule]
		f.noteEvidenceFor(rule, last.version)
		if last.version == 0 && last.former != 0 && f.now.Before(last.at.Add(deleteGrace)) {
			f.noteEvidenceFor(rule, last.former)
		}
		// Once the record is in doubt, a pool has whatever its nodes run, even if one has brought that along.
		for _, n := range f.nodes {
			hasOwnVersion := f.filesGive(n, "drv") != f.versions["drv"] && rule == "drv"
			if f.doubted && f.poolOf(n) != canary && n.readyVersion(rule) != 0 && !hasOwnVersion {
				f.prove(rule, n.readyVersion(rule), strings.Replace(f.roleOf(n), canary, production, 1), staging)
			}
		}
	}
}

// noteEvidenceFor is for a version that is in force.
func (f *fleet) noteEvidenceFor(rule string, version int) {
	f.named[grant{"", rule, version}] = f.now
	if f.isUnstaged(rule) || slices.ContainsFunc(f.promote, func(edition string) bool { return isEditionOf(edition, rule, version) }) {
		f.prove(rule, version, staging, production)
	}
	for _, role := range []string{staging, production} {
		if version == 0 && f.mayGoBackToNone(role, rule) {
			f.prove(rule, 0, role)
		}
		needed := 1
		if f.before(role) == canary {
			needed = f.minCanaries
		}
		if f.countSoaked(rule, version, f.before(role), soaks[role]) >= needed {
			f.prove(rule, version, role, staging)
		}
	}
}

func (f *fleet) countSoaked(rule string, version int, role string, soak time.Duration) (count int) {
	for _, n := range f.nodes {
		p := n.podOf(rule)
		switch {
		case n.object.Labels[roleLabel] != role || !rollout.Up(n.object):
		case version == 0:
			if p == nil && !f.now.Before(f.got[n][rule].Add(soak)) {
				count++
			}
		case p != nil && p.startedIn != "" && !f.now.Before(p.startedAt.Add(soak)) && n.readyVersion(rule) == version:
			count++
		}
	}
	return count
}

var editionNames sync.Map

// isEditionOf reports whether a name under promote is that of a rule's version. For card it may be the Rule's or the Device's.
func isEditionOf(edition, rule string, version int) bool {
	if version == 0 {
		return strings.HasPrefix(edition, rule+"@deleted")
	}
	key := grant{"", rule, version}
	names, known := editionNames.Load(key)
	if !known {
		documents, _ := ruleset.Parse("", []byte(fleetRule(rule, version)))
		var list []string
		for _, d := range documents {
			list = append(list, ruleset.EditionName(d.ID, nil, d))
		}
		names = list
		editionNames.Store(key, list)
	}
	return slices.Contains(names.([]string), edition)
}

// forget is for a node whose role, kernel or pin has changed, so that its pool's version may be older than what it has.
func (f *fleet) forget(n *node) { delete(f.got, n) }

// filesGive returns the version of a rule that the files name for a node.
func (f *fleet) filesGive(n *node, rule string) int {
	if pin, _ := strconv.Atoi(n.object.Annotations[versionAnnotation]); pin > 0 && rule == "drv" {
		return pin
	}
	// They name no app for a node whose kernel their driver has no image for.
	if rule == "app" && f.versions["drv"] < firstForKernel7 && strings.HasPrefix(n.machine.Kernel, "7") {
		return 0
	}
	return f.versions[rule]
}

// headsFor returns the revision that a node has a label or a slot for, or nil.
func (f *fleet) headsFor(n *node, object *corev1.Node, rule string) *daemonSet {
	stored := n.read(object).State
	id := object.Labels[label.RulePrefix+rule]
	// A change of the driver stops these two for a while.
	if stored.Disruption != nil && (rule == "drv" || rule == "app") {
		id = cmp.Or(stored.Disruption.Targets[rule], stored.Rules[rule].Revision)
	}
	return f.daemonSets[render.DaemonSetName(rule, id)]
}

func (d *daemonSet) version() int {
	if d == nil {
		return 0
	}
	return versionOf(d.revision, d.object.Spec.Template.Spec)
}

// checkWrite looks at each rule of which a node is given another version, or none.
func (f *fleet) checkWrite(n *node, before *corev1.Node) {
	for _, rule := range fleetRules {
		from, to := f.headsFor(n, before, rule), f.headsFor(n, n.object, rule)
		if from == to {
			continue
		}
		gotAt := f.got[n][rule]
		if f.got[n] == nil {
			f.got[n] = map[string]time.Time{}
		}
		f.got[n][rule] = f.now
		// The template of card's DaemonSet changes, so its pods are checked as they start.
		if from.version() != to.version() && (rule != "card" || from == nil || to == nil) {
			f.checkMove(n, rule, from.version(), to.version(), gotAt)
		}
	}
}

func (f *fleet) checkMove(n *node, rule string, from, to int, gotAt time.Time) {
	role, named := f.roleOf(n), f.filesGive(n, rule)
	if from != 0 && to != 0 && from == named && n.readyVersion(rule) == from {
		f.violate(n, "invariant 1: it runs %s %d, which the files name, and is given %d", rule, from, to)
	}
	if role == canary {
		return
	}
	if to == 0 {
		f.checkRemoval(n, role, rule, gotAt)
		return
	}
	if pinned := rule == "drv" && n.object.Annotations[versionAnnotation] != ""; pinned {
		return
	}
	switch given := (grant{role, rule, to}); {
	case to == n.readyVersion(rule):
	case f.proved[given].IsZero():
		f.violate(n, "invariant 4: it is given %s %d, which has not soaked", rule, to)
	case f.withdrawn[given] && to == named:
		f.violate(n, "invariant 2: it is given %s %d, which its pool has left by going back", rule, to)
	case from != 0 && to != named && f.isGoingBack(rule, from, to, gotAt):
		f.violate(n, "invariant 3: it goes from %s %d back to %d, which no file names", rule, from, to)
	case from != 0 && to == named && !gotAt.IsZero() && f.proved[given].Before(gotAt) && f.poolOf(n) == role && !f.doubted:
		f.withdrawn[grant{role, rule, from}] = true
	}
}

// isGoingBack is false for a node that got an old version while it was in no pool, and now gets its pool's later one.
func (f *fleet) isGoingBack(rule string, from, to int, gotAt time.Time) bool {
	lastNamed := f.named[grant{"", rule, to}]
	return lastNamed.Before(gotAt) && !lastNamed.After(f.named[grant{"", rule, from}])
}

// roleOf names the role whose evidence a node needs. One in no pool needs production's.
func (f *fleet) roleOf(n *node) string {
	if role := n.object.Labels[roleLabel]; role == canary || (role == staging && f.withStaging) {
		return role
	}
	return production
}

// poolOf gives "" for a node that no Pool selects.
func (f *fleet) poolOf(n *node) string {
	role := n.object.Labels[roleLabel]
	if f.poolsGone || role == f.mistyped || (role == staging && !f.withStaging) {
		return ""
	}
	return role
}

func (f *fleet) checkRemoval(n *node, role, rule string, gotAt time.Time) {
	other := otherName[rule]
	switch {
	case rule == "card":
		if f.proved[grant{role, rule, f.versions[rule]}].IsZero() && slices.Contains(cardIDs[n.readyVersion(rule)], f.cards[n]) && !f.provedWithout(role, f.cards[n]) {
			f.violate(n, "invariant 5: it loses card by a Device that has not soaked")
		}
	case other == "" || gotAt.IsZero():
	case f.versions[rule] != 0 && n.readyVersion(rule) == f.versions[rule]:
		f.violate(n, "invariant 1: it runs %s as the files name it, and loses it", rule)
	case f.proved[grant{role, rule, 0}].Before(gotAt):
		f.violate(n, "invariant 5: it loses %s, whose deletion has not soaked", rule)
	case f.versions[other] == badVersion && f.promote == nil && !f.everProved(role, other) && !f.edited[other].at.After(f.edited[rule].at) && !f.isUnstaged(other) && f.proved[grant{role, other, 0}].Before(f.edited[other].at):
		f.violate(n, "invariant 5: it loses %s, whose successor has never worked", rule)
	}
}

// provedWithout reports whether a version of the Device that does not match an id has had its evidence.
func (f *fleet) provedWithout(role, id string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(cardIDs)), func(version int) bool {
		return !slices.Contains(cardIDs[version], id) && !f.proved[grant{role, "card", version}].IsZero()
	})
}

func (f *fleet) everProved(role, rule string) bool {
	return slices.ContainsFunc([]int{1, 2, 3, 4, 9}, func(version int) bool { return !f.proved[grant{role, rule, version}].IsZero() })
}

// mayGoBackToNone reports whether the rule has only just come to some node of a later pool, or its former name has just come back.
func (f *fleet) mayGoBackToNone(role, rule string) bool {
	former, isRenamed := otherName[rule]
	if last := f.edited[former]; isRenamed && last.version != 0 && !f.proved[grant{role, former, last.version}].IsZero() && f.now.Sub(last.at) < 15*time.Minute {
		return true
	}
	return slices.ContainsFunc(f.nodes, func(n *node) bool {
		p := n.podOf(rule)
		return p != nil && n.object.Labels[roleLabel] != canary && f.now.Sub(p.object.CreationTimestamp.Time) < soaks[role]+time.Minute
	})
}

// checkStart looks at a pod of card that is new to a node of a later pool.
func (f *fleet) checkStart(n *node, p *pod) {
	role := f.roleOf(n)
	// A node whose role has changed has brought its revision along.
	if p.revision.Rule != "card" || role == canary || f.got[n]["card"].IsZero() {
		return
	}
	if version := versionOf(p.revision, p.object.Spec); f.proved[grant{role, "card", version}].IsZero() {
		f.violate(n, "invariant 5: its new pod has version %d of the Device, which has not soaked", version)
	}
}
