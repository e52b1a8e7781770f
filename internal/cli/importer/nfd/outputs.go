package nfd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/hwrules/hwrules/internal/hardware/match"
)

const backReference = nfd.RuleBackrefDomain + "." + nfd.RuleBackrefFeature

// staticLabels returns a rule's labels, or says what else it gives, which a Device cannot.
func staticLabels(rule *nfd.Rule, referenced map[string]bool) (map[string]string, error) {
	var others []string
	for field, size := range map[string]int{
		"labelsTemplate": len(rule.LabelsTemplate), "annotations": len(rule.Annotations), "taints": len(rule.Taints),
		"extendedResources": len(rule.ExtendedResources), "vars": len(rule.Vars), "varsTemplate": len(rule.VarsTemplate),
	} {
		if size > 0 {
			others = append(others, field)
		}
	}
	if len(others) > 0 {
		slices.Sort(others)
		return nil, fmt.Errorf("it has %s, and a Device gives only fixed labels", strings.Join(others, " and "))
	}
	if len(rule.Labels) == 0 {
		return nil, errors.New("it has no labels")
	}
	labels := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(rule.Labels)) {
		value, full := rule.Labels[key], match.FullKey(key)
		if referenced[key] || referenced[full] || referenced[nfd.MatchAllNames] {
			return nil, fmt.Errorf("another rule reads its label %q through %s", key, backReference)
		}
		if strings.HasPrefix(value, "@") {
			return nil, fmt.Errorf("the label %q takes its value from a feature", key)
		}
		if err := match.CheckLabel(full, value); err != nil {
			return nil, err
		}
		labels[full] = value
	}
	return labels, nil
}

// addBackReferences records which outputs of other rules a rule reads.
func addBackReferences(referenced map[string]bool, rule *nfd.Rule) {
	terms := slices.Clone(rule.MatchFeatures)
	for _, alternative := range rule.MatchAny {
		terms = append(terms, alternative.MatchFeatures...)
	}
	for _, term := range terms {
		if !strings.EqualFold(term.Feature, backReference) {
			continue
		}
		if term.MatchName != nil {
			referenced[nfd.MatchAllNames] = true
		}
		for key := range expressions(term) {
			referenced[key] = true
		}
	}
}
