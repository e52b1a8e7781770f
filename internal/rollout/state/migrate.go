package state

import "strings"

// addFacts fills in what releases up to 0c62852 did not store, from what they did.
func (n Node) addFacts() {
	for name, rule := range n.Rules {
		if rule.Since.IsZero() {
			rule.Trying = rule.IsOnTrial()
			n.Rules[name] = rule
		}
	}
	if n.Backoff != nil && strings.HasPrefix(n.Backoff.Blocker, "something keeps removing the taint") {
		n.Backoff.TaintRemoved = true
	}
}
