package ruleset

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/hwrules/hwrules/pkg/rule"
)

// Staged reports whether edits of such a document pass through a Pool's after.
// Pools themselves do not, and neither do Devices, which the source reads on every node alike.
func (id ID) Staged() bool { return id.Kind == rule.Kind || id.Kind == rule.WorkloadModeKind }

// Edition is a hash of what a staged document asks of nodes, or "" for no document. It leaves out the pacing in rollout,
// so that mending a timeout reaches every pool at once, and expose.onLoss, which changes nothing that a node runs.
func (d *Document) Edition() string {
	if d == nil {
		return ""
	}
	sum := d.fingerprint
	if d.Kind == rule.Kind {
		s := d.Rule.Spec
		s.Rollout = rule.Rollout{Unload: s.Rollout.Unload, RebootIfNeeded: s.Rollout.RebootIfNeeded}
		if s.Expose != nil {
			expose := *s.Expose
			expose.OnLoss, s.Expose = "", &expose
		}
		data, _ := json.Marshal(s) // It was encoded once before, for the fingerprint.
		sum = sha256.Sum256(data)
	}
	return hex.EncodeToString(sum[:8])
}

// WithPacingOf returns an earlier edition of a Rule with the pacing that the rule has in a set. Any other document stays as it is.
func (d *Document) WithPacingOf(set *Set) *Document {
	if d == nil || d.Kind != rule.Kind || set.Rule(d.Name) == nil {
		return d
	}
	paced, r, latest := *d, *d.Rule, set.Rule(d.Name)
	r.Spec.Rollout, r.Timeout, r.WaitFor = latest.Spec.Rollout, latest.Timeout, latest.WaitFor
	r.Spec.Rollout.Unload, r.Spec.Rollout.RebootIfNeeded = d.Rule.Spec.Rollout.Unload, d.Rule.Spec.Rollout.RebootIfNeeded
	paced.Rule = &r
	return &paced
}
