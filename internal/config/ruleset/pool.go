package ruleset

import "github.com/hwrules/hwrules/pkg/rule"

// rdmaGroup is the group of the rules generated from Pools, and starts their names. Users' names have no dots.
const rdmaGroup = "rdma."

func (c *checker) pool(s *rule.PoolSpec) *Pool {
	if s.NodeSelector == nil {
		c.errorf(spec.in("nodeSelector"), "a Pool needs a nodeSelector; for every node, write nodeSelector: {}")
	}
	c.count(spec.in("maxUnavailable"), s.MaxUnavailable, 0)
	oneOf(c, spec.in("rdmaMode"), s.RDMAMode, string(rule.RDMAShared), string(rule.RDMAExclusive))
	return &Pool{Name: c.document.Name, Pos: c.document.Pos, Spec: *s, Selector: c.selector(spec.in("nodeSelector"), s.NodeSelector)}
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
	return &Rule{Name: rdmaGroup + p.Name, Pos: p.Pos, Spec: s, Selector: p.Selector, Drain: drainOf(&s), Timeout: defaultTimeout, Pool: p.Name}
}
