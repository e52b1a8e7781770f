package sriov

import (
	"maps"
	"slices"
)

// maxShared bounds the Rules for one resource, since each selector that may overlap the others doubles them.
const maxShared = 63

// Share offers the functions of several policies as one resource, on the nodes that all of them select.
// The Shares of a resource are alternatives, and that with the most policies is the right one for a node.
type Share struct {
	Name, Resource string
	NodeSelector   map[string]string
	Policies       []*Policy
}

// Shares merges the policies that can meet on a node under one resource, as the operator does. Their own Rules then expose nothing.
func Shares(policies []*Policy) []Share {
	byResource := map[string][]*Policy{}
	for _, p := range policies {
		if p.Virtual != nil {
			byResource[p.resource()] = append(byResource[p.resource()], p)
		}
	}
	var all []Share
	for _, resource := range slices.Sorted(maps.Keys(byResource)) {
		shares := sharesOf(byResource[resource])
		if slices.ContainsFunc(shares, func(s Share) bool { return len(s.Policies) > 1 }) {
			for _, p := range byResource[resource] {
				p.pooled = true
			}
			all = append(all, shares...)
		}
	}
	return all
}

// sharesOf returns a Share for each combination of the policies' selectors that a node can have, or nil if there are too many.
func sharesOf(policies []*Policy) []Share {
	var selectors []map[string]string
	add := func(selector map[string]string) {
		if !slices.ContainsFunc(selectors, func(known map[string]string) bool { return maps.Equal(known, selector) }) {
			selectors = append(selectors, selector)
		}
	}
	for _, p := range policies {
		for _, earlier := range selectors {
			both := maps.Clone(earlier)
			if maps.Copy(both, p.spec.NodeSelector); implies(both, earlier) {
				add(both)
			}
		}
		if add(p.spec.NodeSelector); len(selectors) > max(maxShared, len(policies)) {
			return nil
		}
	}
	var shares []Share
	for _, selector := range selectors {
		present := slices.DeleteFunc(slices.Clone(policies), func(p *Policy) bool { return !implies(selector, p.spec.NodeSelector) })
		shares = append(shares, Share{present[0].spec.ResourceName, present[0].resource(), selector, present})
	}
	return shares
}

// implies reports whether every node that one selector picks is picked by the other.
func implies(selector, other map[string]string) bool {
	for key, value := range other {
		if own, has := selector[key]; !has || own != value {
			return false
		}
	}
	return true
}
