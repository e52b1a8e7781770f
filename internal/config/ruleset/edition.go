package ruleset

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Staged reports whether edits of such a document pass through a Pool's after. Those of Pools themselves do not.
func (id ID) Staged() bool { return id.Kind != rule.PoolKind }

// Edition is a hash of what a document asks of nodes, or "" for no document.
func (d *Document) Edition() string {
	if d == nil {
		return ""
	}
	return d.edition
}

// hashEdition leaves out the pacing in rollout, so that mending a timeout reaches every pool at once,
// and expose.onLoss, which changes nothing that a node runs.
func (d *Document) hashEdition() string {
	sum := d.fingerprint
	if d.Kind == rule.Kind {
		s := d.Rule.Spec
		s.Rollout = withStagedFields(rule.Rollout{}, s.Rollout)
		if s.Expose != nil {
			expose := *s.Expose
			expose.OnLoss, s.Expose = "", &expose
		}
		data, _ := json.Marshal(s) // It was encoded once before, for the fingerprint.
		sum = sha256.Sum256(data)
	}
	return hex.EncodeToString(sum[:8])
}

// withStagedFields returns pacing with the fields of an edition's rollout that say what a change does to a node.
func withStagedFields(pacing, edition rule.Rollout) rule.Rollout {
	pacing.Unload, pacing.RebootIfNeeded = edition.Unload, edition.RebootIfNeeded
	pacing.Disruptive, pacing.Reboot, pacing.Force = edition.Disruptive, edition.Reboot, edition.Force
	return pacing
}

var editionNamePattern = regexp.MustCompile(`^(device/|mode/)?[^@/\s]+@([0-9a-f]{10}|deleted(-[0-9a-f]{10})?)$`)

// EditionName is what people call the result of an edit, such as nvidia@3f9a1c07d2. Either document may be nil.
// A deletion is named after what it deletes, so that a forgotten entry of promote does not let a later one through.
func EditionName(id ID, former, edited *Document) string {
	name := map[string]string{device.Kind: "device/", rule.WorkloadModeKind: "mode/"}[id.Kind] + id.Name
	switch {
	case edited != nil:
		return fmt.Sprintf("%s@%.10s", name, edited.edition)
	case former != nil:
		return fmt.Sprintf("%s@deleted-%.10s", name, former.edition)
	}
	return name + "@deleted"
}

// Text returns a staged document by itself, in a form that ParseStored reads back.
func (d *Document) Text() []byte {
	var data []byte
	// Each spec was encoded once before, for the fingerprint.
	switch meta := (device.Metadata{Name: d.Name}); d.Kind {
	case rule.Kind:
		data, _ = json.Marshal(rule.Rule{APIVersion: device.APIVersion, Kind: d.Kind, Metadata: meta, Spec: d.Rule.Spec})
	case rule.WorkloadModeKind:
		data, _ = json.Marshal(rule.WorkloadMode{APIVersion: device.APIVersion, Kind: d.Kind, Metadata: meta, Spec: d.Mode.Spec})
	default:
		data, _ = json.Marshal(d.Device)
	}
	return data
}

// WithPacingOf returns an earlier edition of a Rule with the pacing that the rule has in a set. Any other document stays as it is.
func (d *Document) WithPacingOf(set *Set) *Document {
	if d == nil || d.Kind != rule.Kind || set.Rule(d.Name) == nil {
		return d
	}
	paced, r, latest := *d, *d.Rule, set.Rule(d.Name)
	r.Spec.Rollout, r.Timeout, r.WaitFor = withStagedFields(latest.Spec.Rollout, d.Rule.Spec.Rollout), latest.Timeout, latest.WaitFor
	paced.Rule = &r
	return &paced
}
