package stage

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/resolve"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Survey has the standing of each node, by its pool or NoPool, and in order of name.
type Survey map[string][]Standing

// Add must be called in the order of the nodes' names.
func (s Survey) Add(node Standing) { s[node.Pool] = append(s[node.Pool], node) }

// Standing is what a promotion needs to know of one node.
type Standing struct {
	Node, Pool, Kernel string
	// Up, Scanned and Rescanned say that it is Ready, that NFD publishes the source's labels, and that those follow the Devices in force.
	Up, Scanned, Rescanned bool
	// Rules has those that the node has, or should have.
	Rules map[string]RuleStanding
	// Latest has the verdicts of the documents in force. Earlier has those of each waiting pool that the node is in, or is a canary of.
	Latest  Outcomes
	Earlier map[string]Outcomes
}

// RuleStanding is how a rule is doing on a node.
type RuleStanding struct {
	// Revision is the one that the node has, and Ready says that its pod is.
	Revision string
	Ready    bool
	Fitness  Fitness
	// Reason goes with Excused and Failing, and with an OnItsWay that does not end by itself.
	Reason state.Reason
	// Mark goes with Proven. See Trial.
	Mark string
}

// Fitness says whether a canary has what it should. Of several rules, the greatest counts.
type Fitness uint8

// The values of Fitness.
const (
	// Proven means that the rule is ready as the node's documents have it, or is gone if they do not.
	Proven Fitness = iota
	// OnItsWay holds up a promotion.
	OnItsWay
	// Excused means that the node does not try the edit, for a reason that has nothing to do with that.
	Excused
	// Failing holds up a promotion, and begins every canary's soak again.
	Failing
)

// Outcomes holds the verdicts that say more than that a rule does not match, by the rule's name.
type Outcomes map[string]Outcome

// Outcome is the part of a verdict that a promotion goes by.
type Outcome struct {
	// Revision is set if the rule matches, even if it is skipped.
	Revision                      *revision.Revision
	Undecided, Skipped, AfterScan bool
	// KeptOffByOther means that the rule does not match only because of another document.
	KeptOffByOther bool
	// DefaultVersion is the one that the node would get if it had no annotations.
	DefaultVersion string
}

// OutcomesOf condenses an evaluation, since one is kept for every node.
func OutcomesOf(evaluation *evaluate.Evaluation, node *corev1.Node) Outcomes {
	outcomes := Outcomes{}
	for _, v := range evaluation.Verdicts {
		outcome := Outcome{
			Revision: v.Revision, Undecided: v.Undecided(), AfterScan: v.MayMatchAfterScan,
			KeptOffByOther: v.Reason == evaluate.Outranked || v.Reason == evaluate.RequirementUnmet || v.Reason == evaluate.OtherMode,
		}
		if outcome != (Outcome{}) {
			if outcome.Skipped = v.SkippedBy != ""; v.Revision != nil {
				outcome.DefaultVersion = resolve.DefaultVersion(v.Rule, v.Revision, evaluate.Facts(node))
			}
			outcomes[v.Rule.Name] = outcome
		}
	}
	return outcomes
}

func (o Outcome) isPinned() bool {
	return o.Revision != nil && o.Revision.VarVersion != o.DefaultVersion
}

func (o Outcome) id() string {
	if o.Revision == nil {
		return ""
	}
	return o.Revision.ID
}

// nodesOf returns those that wait with a pool. A deleted pool's are in none.
func (s Survey) nodesOf(name string, pool Pool) []Standing {
	if pool.Deleted {
		return s[NoPool]
	}
	return s[name]
}
