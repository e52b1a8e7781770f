package ruleset

import (
	"slices"
	"strings"

	"github.com/hwrules/hwrules/pkg/rule"
)

func (b *assembler) checkGroups() {
	for _, group := range sortedKeys(b.groups) {
		first := map[int]*Document{}
		for _, name := range b.groups[group] {
			member := b.rules[name]
			if namesake := b.rules[group]; namesake != nil {
				b.errorf(member.groupPos, []*Document{member, namesake}, "group %q has the name of the Rule at %s; requires could mean either, so rename one", group, namesake.Pos)
			}
			priority := member.Rule.Spec.Priority
			if winner := first[priority]; winner == nil {
				first[priority] = member
			} else if group != rdmaGroup {
				b.warnf(member.groupPos, []*Document{member, winner}, "%q and %q both have priority %d in group %q; where both match, %[1]q wins", winner.Name, name, priority, group)
			}
		}
	}
}

// members returns the rules that a name in requires or after stands for.
func (b *assembler) members(name string) []string {
	if b.rules[name] != nil {
		return []string{name}
	}
	return b.groups[name]
}

// order fills the set's rules, each after those that it names.
func (b *assembler) order() {
	for _, name := range sortedKeys(b.rules) {
		b.visit(b.rules[name], nil)
	}
}

// visit adds d's dependencies to the set, and then d. chain holds the rules that led to d, for finding cycles.
func (b *assembler) visit(d *Document, chain []*Document) {
	if b.set.rules[d.Rule.Name] != nil {
		return
	}
	compiled := *d.Rule
	b.set.rules[compiled.Name] = &compiled
	chain = append(chain, d)
	for _, r := range d.references {
		if r.Kind != rule.Kind {
			continue
		}
		members := b.members(r.Name)
		if r.required {
			compiled.Requires = append(compiled.Requires, members)
		} else {
			compiled.After = append(compiled.After, members...)
		}
		for _, name := range members {
			if start := slices.Index(chain, b.rules[name]); start >= 0 {
				b.cycle(r, slices.Concat([]*Document{d}, chain[start:]))
				break
			}
			b.visit(b.rules[name], chain)
		}
	}
	slices.Sort(compiled.After)
	compiled.After = slices.Compact(compiled.After)
	b.set.Rules = append(b.set.Rules, &compiled)
}

func (b *assembler) cycle(closing reference, loop []*Document) {
	var names []string
	for _, d := range loop {
		names = append(names, d.Rule.Name)
	}
	if closing.Name != names[1] {
		names[1] += " (of group " + closing.Name + ")"
	}
	b.errorf(closing.pos, loop[:len(loop)-1], "rules wait for each other in a cycle: %s; remove one requires or after", strings.Join(names, " -> "))
}
