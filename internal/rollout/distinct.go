package rollout

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
)

// The devices of a distinct rule are not interchangeable, so the rule has one place in the cluster. The first node to have both
// the rule and a device takes it, and leaves it vacant when the device goes. Any other node with a device is passed over, and
// remembers that device so that it never inherits the place. Among one node's devices, that node itself chooses.

// carryPatience is how long the same fingerprint must be on two nodes to count as two devices. Until then it may be one that was
// carried over, since the labels of its former node lag, and a node that was switched off counts as Ready for about a minute.
const carryPatience = 90 * time.Second

// place is where a node stands with a distinct rule.
type place struct {
	// vacant is stored with the rule's progress, and memory with the node.
	vacant bool
	memory state.PassedOver
	// refused means that the node has a device, but must not have the rule.
	refused bool
	// wait says when a refusal is to be looked at again.
	wait denial
}

// distinctRule is the expose of a distinct rule.
type distinctRule struct {
	*rule.Expose
	// takers holds the Device of each rule that takes whole devices over, by that rule's name.
	takers map[string]string
}

// distinctRules are by name.
func distinctRules(set *ruleset.Set) map[string]*distinctRule {
	distinct, takers := map[string]*distinctRule{}, map[string]string{}
	namesInterface := func(m device.Match) bool { return m.USB != nil && len(m.USB.Interface) > 0 }
	for _, r := range set.Rules {
		expose := r.Spec.Expose
		if expose != nil && expose.Distinct {
			distinct[r.Name] = &distinctRule{expose, takers}
		}
		if expose != nil && expose.TakeOver && len(expose.Except) == 0 && !slices.ContainsFunc(set.Devices[expose.Device].Match, namesInterface) {
			takers[r.Name] = expose.Device
		}
	}
	return distinct
}

// excepted names the Devices that the rule leaves out on a node. Its pod knows of a rule that takes over once that is ready.
func (d *distinctRule) excepted(node *corev1.Node) []string {
	devices := slices.Clone(d.Except)
	for taker, taken := range d.takers {
		if !d.TakeOver && node.Labels[label.ReadyPrefix+taker] != "" {
			devices = append(devices, taken)
		}
	}
	return devices
}

// findPlace goes by the node's last status if there is no ledger, as in a forecast.
func (s *snapshot) findPlace(name string, expose *distinctRule, ledger *budget.Ledger) place {
	progress, memory := s.stored.Rules[name], s.stored.PassedOver[name]
	if s.retried() {
		memory = state.PassedOver{}
	}
	taken := progress.Reason == state.NotTheFirst && !s.retried()
	if ledger != nil {
		taken = ledger.UsedByOthers(s.Node.Name, budget.Key{Kind: budget.DistinctHolder, Name: name})
	}
	hasPlace := holdsPlace(s.Node.State, name) || isLabelledOnly(s.Node, name)
	present := fingerprints(s.Node.Node, expose)
	hasOnlyExcepted := len(present) == 0 && len(label.Fingerprints(s.Node.Labels, expose.Device)) > 0

	found := place{memory: state.PassedOver{Fingerprints: memory.Fingerprints}}
	switch {
	case s.labelsLost():
		found.vacant = progress.Vacant
	case progress.Running() && label.Lost(s.Node.Labels, name) > 0:
		// Nodes share the place if they had the rule before it was distinct. A device that a pod holds there may come back.
		found.vacant = !hasPlace || !taken
	case s.Node.Labels[label.DevicePrefix+expose.Device] == "" || hasOnlyExcepted:
		found.vacant = true
	case hasPlace:
	case taken && ledger != nil:
		found = s.passOver(name, present, memory, ledger)
	case taken || isBarred(present, memory, progress.Running()):
		found.vacant, found.refused = true, true
	}
	return found
}

// isBarred reports whether the node would offer a device that was seen beside the first.
// A rule that runs has chosen its device already, so there it is enough that one device is new.
func isBarred(present []string, memory state.PassedOver, running bool) bool {
	remembered := 0
	for _, fingerprint := range present {
		if slices.Contains(memory.Fingerprints, fingerprint) {
			remembered++
		}
	}
	return remembered > 0 && (!running || remembered == len(present))
}

// passOver refuses a node because another has the place, and remembers those of its devices that cannot be the first itself.
func (s *snapshot) passOver(name string, present []string, memory state.PassedOver, ledger *budget.Ledger) place {
	holderHas := func(kind budget.Kind, detail string) bool {
		return ledger.UsedByOthers(s.Node.Name, budget.Key{Kind: kind, Name: name, Detail: detail})
	}
	// Only a node that is up and scanned can show that it still has its device.
	watched, since := !holderHas(budget.DistinctUnseen, ""), memory.TwinSince
	if since.IsZero() || since.After(s.Now.Add(clockSkew)) {
		since = s.timestamp()
	}
	found := place{vacant: true, refused: true, memory: state.PassedOver{Fingerprints: memory.Fingerprints}}
	found.wait.blockedOn = []budget.Key{{Kind: budget.DistinctHolder, Name: name}}
	for _, fingerprint := range present {
		mayBeTheFirst := holderHas(budget.DistinctDevice, fingerprint) || holderHas(budget.DistinctDevice, "")
		switch {
		case slices.Contains(found.memory.Fingerprints, fingerprint):
		case mayBeTheFirst && !watched:
			found.wait.until = s.Now.Add(carryPatience)
		case mayBeTheFirst && s.Now.Before(since.Add(carryPatience)):
			found.memory.TwinSince, found.wait.until = since, since.Add(carryPatience)
		default:
			found.memory = found.memory.With(fingerprint)
		}
	}
	return found
}

// fingerprints returns those of the node's devices that a rule would offer.
func fingerprints(node *corev1.Node, expose *distinctRule) []string {
	offered := label.Fingerprints(node.Labels, expose.Device)
	for _, name := range expose.excepted(node) {
		for _, excepted := range label.Fingerprints(node.Labels, name) {
			if i := slices.Index(offered, excepted); i >= 0 {
				offered = slices.Delete(offered, i, i+1)
			}
		}
	}
	return offered
}

// holdsPlace is true for a rule that is skipped or stopped too, and for one that a disruption is about to start.
func holdsPlace(stored state.Node, name string) bool {
	progress := stored.Rules[name]
	hasRule := progress.Revision != "" || (stored.Disruption != nil && stored.Disruption.Targets[name] != "")
	return hasRule && !progress.Vacant
}

// isLabelledOnly reports whether the node runs a rule that its state has forgotten.
func isLabelledOnly(node Node, name string) bool {
	return node.Labels[label.RulePrefix+name] != "" && !node.State.Rules[name].Running()
}

// placeUsage is what other nodes can know of one that holds a distinct rule's place.
func placeUsage(node *corev1.Node, name string, expose *distinctRule) budget.Usage {
	usage := budget.Usage{{Kind: budget.DistinctHolder, Name: name}}
	if !Up(node) || node.Labels[label.Scanned] != "true" {
		usage = append(usage, budget.Key{Kind: budget.DistinctUnseen, Name: name})
	}
	devices := fingerprints(node, expose)
	if len(devices) == 0 {
		devices = []string{""}
	}
	for _, fingerprint := range devices {
		usage = append(usage, budget.Key{Kind: budget.DistinctDevice, Name: name, Detail: fingerprint})
	}
	return usage
}

// passedOver returns what the node is to remember.
func (s *snapshot) passedOver() map[string]state.PassedOver {
	memories := map[string]state.PassedOver{}
	for name, found := range s.places {
		if len(found.memory.Fingerprints) > 0 || !found.memory.TwinSince.IsZero() {
			memories[name] = found.memory
		}
	}
	return memories
}
