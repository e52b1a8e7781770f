package stage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/rule"
)

// spareTrials is how many canaries beyond minCanaries are timed, so that a soak outlasts the loss of a few.
const spareTrials = 3

// Promoted returns the record with what the nodes now show, and without the edits that have soaked.
// The nodes must be planned under r.
func (r Record) Promoted(set *ruleset.Set, survey Survey, now time.Time) Record {
	next := r.clone()
	for name, pool := range r.Pools {
		if pool.Waits() {
			next.Pools[name] = r.promotedTo(name, set, survey, now.UTC())
		}
	}
	next = next.released(set, now)
	if outside, staged := next.Pools[NoPool]; staged {
		next.Pools[NoPool] = next.withWaitsOfPools(outside)
	}
	return next
}

// NextSoakEnd returns the first moment at which time alone may promote an edit, or zero.
func (r Record) NextSoakEnd() (first time.Time) {
	for _, pool := range r.Pools {
		first = earliest(first, pool.NextSoakEnd())
	}
	return first
}

// NextSoakEnd is that of one pool.
func (p Pool) NextSoakEnd() (first time.Time) {
	for _, edit := range p.Waiting {
		first = earliest(first, edit.SoakEnds)
	}
	return first
}

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

func (r Record) promotedTo(name string, set *ruleset.Set, survey Survey, now time.Time) Pool {
	pool := r.Pools[name].clone()
	nodes := survey.nodesOf(name, pool)
	if !slices.ContainsFunc(nodes, func(node Standing) bool { return node.Scanned && !node.Rescanned }) {
		pool.Rescans = nil
	}
	soaked, alreadyRuns := map[ruleset.ID]bool{}, map[ruleset.ID]bool{}
	for _, train := range pool.Trains(set) {
		var together []ruleset.ID
		for _, id := range train.Edits {
			edit, outlook := pool.Waiting[id], r.Outlook(name, id, set, survey)
			if edit.Unknown && id.Kind == rule.Kind {
				edit.Revisions = revisionsOf(id.Name, r.modelNodes(name, survey))
				edit.Absent = edit.Absent || lacksEdition(id, nodes, set)
				alreadyRuns[id] = !edit.Absent && outlook.Changes == 0 && showsEdition(id, nodes, set, survey)
			}
			if name != NoPool {
				edit.Evidence = r.evidence(name, id, outlook, now)
			}
			edit.Idle = outlook.Changes == 0
			// An edit that no node has any use for must not hold up those that it is tied to. It stays behind, untried.
			if !edit.Idle || outlook.dependsOnTies || len(outlook.Canaries) >= pool.MinCanaries {
				together = append(together, id)
			}
			pool.Waiting[id] = edit
		}
		if pool.tie(together, now) {
			for _, id := range together {
				soaked[id] = true
			}
		}
	}
	if name == NoPool {
		return pool
	}
	pool = pool.passingWithDeletions(func(id ruleset.ID) bool { return soaked[id] }, func(id ruleset.ID) bool { return alreadyRuns[id] }, set, now)
	for _, train := range pool.Trains(set) {
		pool.explainSoaked(train, soaked, set)
	}
	return pool
}

// evidence brings what is known of one edit up to date.
func (r Record) evidence(name string, id ruleset.ID, outlook Outlook, now time.Time) Evidence {
	pool := r.Pools[name]
	for _, earlier := range pool.After {
		if ahead, waits := r.Pools[earlier].Waiting[id]; waits {
			// This wait ends by itself only if that one does.
			reason := map[bool]state.Reason{false: state.EarlierPool, true: state.NoCanary}[ahead.Wait.Reason == state.NoCanary]
			return Evidence{Wait: state.NewStatus(reason, "the edit has yet to reach pool "+earlier)}
		}
	}
	first := func(fitness Fitness) *Canary {
		if i := slices.IndexFunc(outlook.Canaries, func(c Canary) bool { return c.Fitness == fitness }); i >= 0 {
			return &outlook.Canaries[i]
		}
		return nil
	}
	if failing := first(Failing); failing != nil {
		return Evidence{Wait: failing.wait()}
	}
	proven := slices.DeleteFunc(slices.Clone(outlook.Canaries), func(c Canary) bool { return c.Fitness != Proven })
	evidence := Evidence{Canaries: len(proven), Trials: nextTrials(pool.Waiting[id].Trials, proven, pool.MinCanaries+spareTrials, now)}
	switch underWay, excused := first(OnItsWay), first(Excused); {
	case outlook.UntriedLoss != "" && outlook.Unscanned == "":
		evidence.Wait = state.NewStatus(state.NoCanary, pool.Shortage(id, outlook))
	case outlook.UntriedLoss != "":
		evidence.Wait = outlook.scanWait()
	case underWay != nil:
		evidence.Wait = underWay.wait()
	case len(proven) >= pool.MinCanaries:
		evidence.SoakEnds = evidence.Trials[pool.MinCanaries-1].Since.Add(pool.Soak)
		evidence.Wait = state.NewStatus(state.Soaking, fmt.Sprintf("the edit soaks in pool %s until %s", pool.afterText(), evidence.SoakEnds.Format(state.TimeLayout)))
	case outlook.Unscanned != "":
		evidence.Wait = outlook.scanWait()
	case len(outlook.Canaries) >= pool.MinCanaries:
		evidence.Wait = excused.wait()
	default:
		evidence.Wait = state.NewStatus(state.NoCanary, pool.Shortage(id, outlook))
	}
	return evidence
}

func (o Outlook) scanWait() state.Status {
	return state.NewStatus(state.CanaryNotScanned, o.Unscanned+" has yet to be scanned with the Devices in force")
}

// nextTrials keeps the trials of the canaries that have stayed well, oldest first, and begins further ones.
func nextTrials(former []Trial, proven []Canary, most int, now time.Time) []Trial {
	trials := slices.DeleteFunc(slices.Clone(former), func(trial Trial) bool {
		wasTimedByFastClock := trial.Since.After(now.Add(time.Minute))
		return wasTimedByFastClock || !slices.ContainsFunc(proven, func(c Canary) bool { return c.Node == trial.Node && c.Mark == trial.Mark })
	})
	for _, canary := range proven {
		if len(trials) < most && !slices.ContainsFunc(trials, func(trial Trial) bool { return trial.Node == canary.Node }) {
			trials = append(trials, Trial{Node: canary.Node, Since: now, Mark: canary.Mark})
		}
	}
	return trials
}

// wait names no node while all is going well, since each change of it is a write.
func (c Canary) wait() state.Status {
	if c.Reason == "" {
		return state.NewStatus(state.EarlierPool, "the edit is still rolling out in pool "+c.Pool)
	}
	message := fmt.Sprintf("%s is not ready on %s of pool %s: %s", c.Rule, c.Node, c.Pool, c.Reason)
	if c.Reason == state.NodeDown && c.Fitness == OnItsWay {
		message += "; it went down with the edit, so mend, skip or delete it"
	}
	return state.NewStatus(state.EarlierPool, message)
}

func (p Pool) afterText() string { return strings.Join(p.After, " and ") }

// Shortage says that too few canaries can try an edit, and how to let it go all the same.
func (p Pool) Shortage(id ruleset.ID, outlook Outlook) string {
	override := "list " + p.Waiting[id].Edition + " under " + p.promoteField()
	text := "no node of pool " + p.afterText() + " would try the edit"
	switch {
	case len(p.After) == 0:
		return "the Pools are gone; bring them back, or " + override
	case outlook.UntriedLoss != "":
		return outlook.UntriedLoss + ", and no canary is known to; if that is meant, " + override
	case len(outlook.Canaries) > 0:
		text = fmt.Sprintf("minCanaries is %d, and the edit concerns only %d of the nodes of pool %s", p.MinCanaries, len(outlook.Canaries), p.afterText())
	}
	if outlook.Pinned != "" {
		text += ", since " + outlook.Pinned + " keeps a version of its own"
	}
	return text + "; add a canary, or " + override
}

func (p Pool) promoteField() string {
	if p.Deleted {
		return "any Pool's promote"
	}
	return "the Pool's promote"
}

// tie reports whether edits that go together have all soaked. Until then, each waits for the one that is furthest from it.
func (p Pool) tie(together []ruleset.ID, now time.Time) (soaked bool) {
	if len(together) == 0 {
		return false
	}
	last := p.Waiting[slices.MaxFunc(together, func(a, b ruleset.ID) int { return compareWaits(p.Waiting[a].Evidence, p.Waiting[b].Evidence) })]
	for _, id := range together {
		if edit := p.Waiting[id]; compareWaits(edit.Evidence, last.Evidence) < 0 {
			edit.Wait, edit.SoakEnds = state.NewStatus(last.Wait.Reason, "it goes with "+last.Edition+": "+last.Wait.Message), last.SoakEnds
			p.Waiting[id] = edit
		}
	}
	return !last.SoakEnds.IsZero() && !now.Before(last.SoakEnds)
}

func compareWaits(a, b Evidence) int {
	order := []state.Reason{state.Soaking, state.CanaryNotScanned, state.EarlierPool, state.NoCanary}
	return cmp.Or(slices.Index(order, a.Wait.Reason)-slices.Index(order, b.Wait.Reason), a.SoakEnds.Compare(b.SoakEnds))
}

// explainSoaked gives a reason to the edits of a train that have soaked, and still wait.
func (p Pool) explainSoaked(train Train, soaked map[ruleset.ID]bool, set *ruleset.Set) {
	var other Edit
	var why string
	for _, id := range train.Edits {
		if successor, waits := p.Waiting[p.possibleSuccessor(id, set)]; waits && soaked[id] && !soaked[p.possibleSuccessor(id, set)] {
			why, other = "a deleted rule may have been renamed, so it waits for the new rule ", successor
		} else if !soaked[id] && why == "" {
			why, other = "it is not valid without ", p.Waiting[id]
		}
	}
	for _, id := range train.Edits {
		if edit := p.Waiting[id]; soaked[id] && why != "" {
			edit.Wait, edit.SoakEnds = state.NewStatus(other.Status().Reason, why+other.Edition+": "+other.Status().Message), other.SoakEnds
			p.Waiting[id] = edit
		}
	}
}

// withWaitsOfPools has each edit that waits for NoPool tell of the pool that is furthest from getting it.
func (r Record) withWaitsOfPools(outside Pool) Pool {
	outside = outside.clone()
	for id, edit := range outside.Waiting {
		var last Evidence
		for _, name := range r.poolNames() {
			if theirs, waits := r.Pools[name].Waiting[id]; waits && name != NoPool && compareWaits(theirs.Evidence, last) > 0 {
				last = Evidence{Wait: state.NewStatus(theirs.Wait.Reason, "it must first pass pool "+name+": "+theirs.Wait.Message), SoakEnds: theirs.SoakEnds}
			}
		}
		edit.Wait, edit.SoakEnds = last.Wait, last.SoakEnds
		outside.Waiting[id] = edit
	}
	return outside
}
