package state

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hwrules/hwrules/pkg/label"
)

// MaxRules bounds the rules in one state, and so the time that planning a node takes. Each rule is a pod, and no node runs this many.
const MaxRules = 1000

// check refuses a state that no release has written. A kubelet, a backup or a typo can put anything in the annotation.
// Whether a well-formed state is also true is for the planner to find out.
func (n Node) check() error {
	if count := max(len(n.Rules)+len(n.Modes), len(n.Urgent.Targets), len(n.Admitted)); count > MaxRules {
		return fmt.Errorf("it has %d rules and modes; expected at most %d", count, MaxRules)
	}
	for name, rule := range n.Rules {
		if err := checkLabel(label.RulePrefix+name, rule.Revision); err != nil {
			return err
		}
		if !storable(rule.Since) || !storable(rule.Health.Since) {
			return fmt.Errorf("rule %s has the times %s and %s", name, rule.Since, rule.Health.Since)
		}
	}
	for name, value := range n.Modes {
		if err := checkLabel(label.ModePrefix+name, value); err != nil {
			return err
		}
	}
	for name, memory := range n.PassedOver {
		if len(memory.Fingerprints) > maxFingerprints || !storable(memory.TwinSince) {
			return fmt.Errorf("for rule %.80q it has passed over %d devices, and a twin since %s", name, len(memory.Fingerprints), memory.TwinSince)
		}
	}
	if n.Backoff != nil && (n.Backoff.Timeouts < 1 || !storable(n.Backoff.Until)) {
		return fmt.Errorf("its back-off is for %d timeouts, until %s", n.Backoff.Timeouts, n.Backoff.Until)
	}
	if err := n.Reset.check(); err != nil {
		return err
	}
	if n.Disruption != nil {
		return n.Disruption.check()
	}
	return nil
}

func (d *Disruption) check() error {
	if count := max(len(d.Targets), len(d.Dependents)); count > MaxRules {
		return fmt.Errorf("its change has %d rules; expected at most %d", count, MaxRules)
	}
	for name, id := range d.Targets {
		if err := checkLabel(label.RulePrefix+name, id); err != nil {
			return err
		}
	}
	if !storable(d.Began) || !storable(d.Since) {
		return fmt.Errorf("its change has the times %s and %s", d.Began, d.Since)
	}
	return nil
}

// checkLabel is needed because the state becomes labels, and the API server would refuse every patch with an invalid one.
func checkLabel(key, value string) error {
	if validation.IsQualifiedName(key) != nil || validation.IsValidLabelValue(value) != nil {
		return fmt.Errorf("it calls for the invalid label %.80q=%.80q", key, value)
	}
	return nil
}

// storable is false for the few times that can be read from JSON but not written back, such as one 24 hours off UTC.
func storable(t time.Time) bool {
	_, err := t.MarshalJSON()
	return err == nil
}
