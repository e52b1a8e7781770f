package ruleset

import (
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/pkg/rule"
)

// rdmaGroup is the group of the rules generated from Pools, and starts their names. Users' names have no dots.
const rdmaGroup = "rdma."

// IsPoolsRule reports whether a rule's name is that of one which a Pool generates.
func IsPoolsRule(name string) bool { return strings.HasPrefix(name, rdmaGroup) }

func (c *checker) pool(s *rule.PoolSpec) *Pool {
	if s.NodeSelector == nil {
		c.errorf(spec.in("nodeSelector"), "a Pool needs a nodeSelector; for every node, write nodeSelector: {}")
	}
	c.count(spec.in("maxUnavailable"), s.MaxUnavailable, 0)
	oneOf(c, spec.in("rdmaMode"), s.RDMAMode, string(rule.RDMAShared), string(rule.RDMAExclusive))
	for i, name := range s.After {
		c.addReference(reference{ID: ID{rule.PoolKind, name}, pos: c.source.At("spec", "after", i)})
	}
	for i, name := range s.Promote {
		if !editionNamePattern.MatchString(name) {
			c.errorf(spec.in("promote", i), "%.80q names no edition; expected a name that `hwrules status` or `hwrules plan` prints, such as nvidia@3f9a1c07d2", name)
		}
	}
	return &Pool{
		Name: c.document.Name, Pos: c.document.Pos, Spec: *s,
		Selector:    c.selector(spec.in("nodeSelector"), s.NodeSelector),
		Soak:        c.soak(spec.in("soak"), s),
		Windows:     c.windows(spec.in("windows"), s.Windows),
		MinCanaries: c.minCanaries(spec.in("minCanaries"), s),
	}
}

func (c *checker) soak(at path, s *rule.PoolSpec) time.Duration {
	switch {
	case s.Soak == nil:
		return 0
	case s.Soak.Duration < 0:
		c.errorf(at, "soak is %s; expected a duration such as 1h", s.Soak.Duration)
	case len(s.After) == 0:
		c.errorf(at, "soak needs after; write both on the pool that is to wait, and not on the canaries")
	}
	return s.Soak.Duration
}

func (c *checker) minCanaries(at path, s *rule.PoolSpec) int {
	switch {
	case s.MinCanaries == nil:
		return 1
	case *s.MinCanaries < 1:
		c.errorf(at, "minCanaries is %d; expected at least 1. To let an untried edit through, list it under promote", *s.MinCanaries)
	case len(s.After) == 0:
		c.errorf(at, "minCanaries needs after; write both on the pool that is to wait, and not on the canaries")
	}
	return max(1, *s.MinCanaries)
}

// orderStages adds the pools that d comes after to the set's order, and then d. chain holds the pools that led to d, for finding cycles.
func (b *assembler) orderStages(d *Document, chain []*Document, visited map[*Document]bool) {
	if visited[d] {
		return
	}
	visited[d], chain = true, append(chain, d)
	for _, r := range d.references {
		earlier := b.documents[r.ID]
		if start := slices.Index(chain, earlier); start >= 0 {
			names := []string{d.Name}
			for _, pool := range chain[start:] {
				names = append(names, pool.Name)
			}
			loop := slices.Concat([]*Document{d}, chain[start:len(chain)-1])
			b.errorf(r.pos, loop, "pools come after each other in a cycle: %s; remove one after", strings.Join(names, " -> "))
		} else if earlier != nil {
			b.orderStages(earlier, chain, visited)
		}
	}
	b.set.poolsByStage = append(b.set.poolsByStage, d.Name)
}

// rdmaRule returns the rule that carries out a pool's rdmaMode, or nil if it has none.
func rdmaRule(p *Pool) *Rule {
	netnsMode, ok := map[rule.RDMAMode]string{rule.RDMAExclusive: "0", rule.RDMAShared: "1"}[p.Spec.RDMAMode]
	if !ok {
		return nil
	}
	s := rule.Spec{
		NodeSelector: p.Spec.NodeSelector,
		Group:        rdmaGroup,
		Driver:       &rule.Driver{Modules: []rule.Module{{Name: "ib_core", Parameters: map[string]string{"netns_mode": netnsMode}}}},
		Rollout:      rule.Rollout{RebootIfNeeded: true},
	}
	return &Rule{Name: rdmaGroup + p.Name, Pos: p.Pos, Spec: s, Selector: p.Selector, Timeout: defaultTimeout, Pool: p.Name}
}
