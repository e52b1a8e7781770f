package status

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

type ruleCounts struct {
	Name  string              `json:"name"`
	Nodes map[state.Phase]int `json:"nodes"`
	// Pools are those with a node that has the rule, or waits for it. Each comes after the pools in its after.
	Pools []ruleInPool `json:"pools"`
}

type ruleInPool struct {
	// Name is "" for the default pool.
	Name      string          `json:"name"`
	Stage     rolloutStage    `json:"stage"`
	Revisions []revisionCount `json:"revisions"`
}

// revisionCount counts the nodes that run one revision and are at one stage.
type revisionCount struct {
	// Revision is "" for the nodes that have yet to get the rule.
	Revision string       `json:"revision"`
	Version  string       `json:"version,omitempty"`
	Stage    rolloutStage `json:"stage"`
	Nodes    int          `json:"nodes"`
}

// rolloutStage says how far a rule's latest edit has got in one pool.
type rolloutStage string

const (
	stageDone        rolloutStage = "Done"
	stageEarlierPool rolloutStage = "AwaitingEarlierPool"
	stageSoak        rolloutStage = "AwaitingSoak"
	stageRollingOut  rolloutStage = "RollingOut"
	stageWindow      rolloutStage = "AwaitingWindow"
	stageFailed      rolloutStage = "Failed"
)

// rolloutStages is in order of precedence: a pool is at the last stage that any of its nodes is at.
var rolloutStages = []rolloutStage{stageDone, stageEarlierPool, stageSoak, stageRollingOut, stageWindow, stageFailed}

func stageOf(r ruleStatus) rolloutStage {
	switch {
	case r.hasFailed() || r.Health.Alert() == state.NeedsPerson:
		return stageFailed
	case r.isSettled():
		return stageDone
	case r.Reason == state.EarlierPool || r.Reason == state.NoCanary || r.Reason == state.CanaryNotScanned:
		return stageEarlierPool
	case r.Reason == state.Soaking:
		return stageSoak
	case r.Reason == state.WindowClosed:
		return stageWindow
	}
	return stageRollingOut
}

// countRules has an entry for each rule in force, and for each deleted one that a node still has.
func countRules(set *ruleset.Set, nodes []nodeStatus) []ruleCounts {
	byName := map[string]*ruleCounts{}
	entry := func(name string) *ruleCounts {
		if byName[name] == nil {
			byName[name] = &ruleCounts{Name: name, Nodes: map[state.Phase]int{}, Pools: []ruleInPool{}}
		}
		return byName[name]
	}
	for _, r := range set.Rules {
		entry(r.Name)
	}
	for _, node := range nodes {
		for _, r := range node.Rules {
			entry(r.Name).add(node.Pool, r)
		}
	}
	order, all := set.PoolsByStage(), []ruleCounts{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		slices.SortFunc(byName[name].Pools, func(a, b ruleInPool) int { return slices.Index(order, a.Name) - slices.Index(order, b.Name) })
		all = append(all, *byName[name])
	}
	return all
}

func (c *ruleCounts) add(poolName string, r ruleStatus) {
	c.Nodes[r.countedPhase()]++
	i := slices.IndexFunc(c.Pools, func(pool ruleInPool) bool { return pool.Name == poolName })
	if i < 0 {
		i, c.Pools = len(c.Pools), append(c.Pools, ruleInPool{Name: poolName})
	}
	pool, stage := &c.Pools[i], stageOf(r)
	if slices.Index(rolloutStages, stage) > slices.Index(rolloutStages, pool.Stage) {
		pool.Stage = stage
	}
	j := slices.IndexFunc(pool.Revisions, func(count revisionCount) bool { return count.Revision == r.Revision && count.Stage == stage })
	if j < 0 {
		j, pool.Revisions = len(pool.Revisions), append(pool.Revisions, revisionCount{Revision: r.Revision, Version: r.Version, Stage: stage})
	}
	pool.Revisions[j].Nodes++
}

// maxRevisionRows is how many of a rule's revisions are listed for one pool, unless all are asked for.
const maxRevisionRows = 4

func (s *Report) revisionsText(all bool) string {
	rows := [][]string{{"RULE", "POOL", "STAGE", "NODES", "REVISION", "VERSION"}}
	for _, r := range s.Rules {
		for _, pool := range r.Pools {
			for i, count := range pool.Revisions {
				start := []string{r.Name, cmp.Or(pool.Name, defaultPoolName), string(count.Stage)}
				if !all && i == maxRevisionRows {
					rows = append(rows, append(start[:2], "-", "-", "-", "further revisions; --all shows each"))
					break
				}
				rows = append(rows, append(start, strconv.Itoa(count.Nodes), display.OrDash(count.Revision), display.OrDash(count.Version)))
			}
		}
	}
	if len(rows) == 1 {
		return ""
	}
	return display.Table(rows)
}
