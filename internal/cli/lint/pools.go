package lint

import (
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
)

// maxSearchSteps bounds the search for one pool, which can take exponential time. A search that gives up warns of nothing.
const maxSearchSteps = 20_000

// poolWarnings finds the pools that cannot have a node to themselves. Pools that merely may overlap are usual, and get no warning.
func poolWarnings(pools []*ruleset.Pool) diag.List {
	var diags diag.List
	index := newPoolIndex(pools)
	for _, pool := range pools {
		search := nodeSearch{index: index, pool: pool, rivals: map[string]bool{}, stepsLeft: maxSearchSteps}
		own, node := requirementsOf(pool), labels.Set{}
		selectsNothing := slices.ContainsFunc(own, func(c condition) bool { return !satisfy(node, c.requirement.Key(), own) })
		if !selectsNothing && !search.canAvoidOthers(node, own) {
			names := slices.Sorted(maps.Keys(search.rivals))
			diags.Warnf(pool.Pos, "every node of Pool %q is also in %s, and a node in several pools is never disrupted; make their selectors exclude each other",
				pool.Name, strings.Join(names[:min(len(names), 5)], " or "))
		}
	}
	return diags
}

// poolIndex lists each pool under one thing that all of its nodes have, so that a node is not compared with every pool.
type poolIndex map[trait][]*ruleset.Pool

// trait is a label, or a key with anyValue. Every node has the empty one.
type trait struct{ key, value string }

// anyValue is no valid value, so no selector names it.
const anyValue = "any other"

func newPoolIndex(pools []*ruleset.Pool) poolIndex {
	index := poolIndex{}
	for _, pool := range pools {
		rarest, fewest := []trait{{}}, math.MaxInt
		for _, c := range requirementsOf(pool) {
			traits, listed := traitsOf(c.requirement), 0
			for _, t := range traits {
				listed += len(index[t])
			}
			if len(traits) > 0 && listed < fewest {
				rarest, fewest = traits, listed
			}
		}
		for _, t := range rarest {
			index[t] = append(index[t], pool)
		}
	}
	return index
}

// traitsOf returns those of which a node needs one to meet a requirement. There are none if it may lack the label.
func traitsOf(r labels.Requirement) []trait {
	if r.Matches(labels.Set{}) {
		return nil
	}
	var traits []trait
	for _, value := range r.ValuesUnsorted() {
		traits = append(traits, trait{r.Key(), value})
	}
	if traits == nil {
		return []trait{{r.Key(), anyValue}}
	}
	return traits
}

// another returns a pool that selects the node and is not the given one, or nil.
func (index poolIndex) another(than *ruleset.Pool, node labels.Set) *ruleset.Pool {
	traits := []trait{{}}
	for _, key := range slices.Sorted(maps.Keys(node)) {
		traits = append(traits, trait{key, node[key]}, trait{key, anyValue})
	}
	for _, t := range traits {
		for _, pool := range index[t] {
			if pool != than && pool.Selector.Matches(node) {
				return pool
			}
		}
	}
	return nil
}

// condition says that a node must meet a requirement, or must not.
type condition struct {
	requirement labels.Requirement
	met         bool
}

func requirementsOf(pool *ruleset.Pool) []condition {
	requirements, _ := pool.Selector.Requirements()
	var conditions []condition
	for _, requirement := range requirements {
		conditions = append(conditions, condition{requirement, true})
	}
	return conditions
}

// nodeSearch looks for a node that is in one pool alone.
type nodeSearch struct {
	index poolIndex
	pool  *ruleset.Pool
	// rivals are the pools that have been in the way.
	rivals    map[string]bool
	stepsLeft int
}

// canAvoidOthers reports whether a node that meets the conditions, as this one does, can also miss a requirement of each other pool.
func (s *nodeSearch) canAvoidOthers(node labels.Set, conditions []condition) bool {
	rival := s.index.another(s.pool, node)
	if rival == nil {
		return true
	}
	s.rivals[rival.Name] = true
	return slices.ContainsFunc(requirementsOf(rival), func(c condition) bool {
		if s.stepsLeft -= len(conditions) + 1; s.stepsLeft < 0 {
			return true
		}
		changed, missing := maps.Clone(node), append(slices.Clip(conditions), condition{c.requirement, false})
		return satisfy(changed, c.requirement.Key(), missing) && s.canAvoidOthers(changed, missing)
	})
}

// satisfy sets one label of a node to meet the conditions, if it can. It tries absent, a value that they cannot name, and each that they do.
func satisfy(node labels.Set, key string, conditions []condition) bool {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(c condition) bool { return c.requirement.Key() != key })
	meetsAll := func() bool {
		return !slices.ContainsFunc(conditions, func(c condition) bool { return c.requirement.Matches(node) != c.met })
	}
	if delete(node, key); meetsAll() {
		return true
	}
	values := []string{anyValue}
	for _, c := range conditions {
		values = append(values, c.requirement.ValuesUnsorted()...)
	}
	return slices.ContainsFunc(values, func(value string) bool {
		node[key] = value
		return meetsAll()
	})
}
