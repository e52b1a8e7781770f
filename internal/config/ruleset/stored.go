package ruleset

import (
	"slices"

	"github.com/hwrules/hwrules/internal/config/devicedoc"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/pkg/device"
)

// A later release may check documents more strictly. What an earlier one has put in force must stay in force all the same.

// ParseStored is ParseFile for a file that some release has accepted. It turns a document's errors into warnings,
// as long as everything in the document could be compiled.
func ParseStored(file yamldoc.File) ([]*Document, diag.List) {
	return parseFile(file, nil, true)
}

// excuseErrors is ParseStored's part in checking one document.
func (c *checker) excuseErrors() {
	if c.document.Kind == device.Kind && c.document.Device == nil {
		c.decodeDeviceAnyway()
	}
	if !c.document.compiled() {
		return
	}
	for i, d := range c.diags {
		if !d.Warning {
			c.diags[i].Warning = true
			c.diags[i].Message += ". An earlier release accepted this, so it stays in force until the file is edited"
		}
	}
}

func (c *checker) decodeDeviceAnyway() {
	d := new(device.Device)
	if c.source.Decode(d).HasErrors() {
		return
	}
	// This is for the canonical spelling. The errors are already in the list.
	devicedoc.Check(d, c.source.At)
	if _, err := match.Compile(d.Spec); err == nil {
		c.document.Device = d
		c.fingerprint(d.Spec)
	}
}

// compiled reports whether every expression, pattern and selector is there. A rule that lacked its condition would match every node.
func (d *Document) compiled() bool {
	switch {
	case d.Mode != nil:
		return (d.Mode.Spec.Choose == "") == (d.Mode.Choose == nil)
	case d.Pool != nil:
		return d.Pool.Selector != nil && len(d.Pool.Windows) == len(d.Pool.Spec.Windows)
	case d.Rule != nil:
		return d.Rule.compiled()
	}
	return d.Device != nil
}

func (r *Rule) compiled() bool {
	if (r.Spec.When == "") != (r.When == nil) || (r.Spec.NodeSelector == nil) != (r.Selector == nil) || (r.Spec.Rollout.WaitFor == nil) != (r.WaitFor == nil) {
		return false
	}
	if r.When == nil && r.Selector == nil {
		return false
	}
	for _, v := range r.Vars {
		written := r.Spec.Vars[v.Name]
		if (written.Expression == "") != (v.Expression == nil) || (written.Pattern == "") != (v.Pattern == nil) {
			return false
		}
	}
	mappings := 0
	if r.Spec.Driver != nil {
		mappings = len(r.Spec.Driver.KernelMappings)
	}
	return len(r.Vars) == len(r.Spec.Vars) && len(r.Kernels) == mappings && !slices.Contains(r.Kernels, nil)
}

// CheckAdded checks the limits that span documents, and that were not in every release. It blames only added documents,
// so that what is already in force stays there. kept are those in force that the added ones do not replace.
func CheckAdded(kept, added []*Document) []Fault {
	steps := 0
	for _, d := range kept {
		if d.Device != nil {
			steps += devicedoc.PatternSteps(d.Device)
		}
	}
	for _, d := range added {
		if d.Device == nil {
			continue
		}
		own := devicedoc.PatternSteps(d.Device)
		steps += own
		if own > 0 && steps > devicedoc.MaxPatternSteps {
			var diags diag.List
			diags.Errorf(d.Pos, devicedoc.TooManyPatternSteps, steps, devicedoc.MaxPatternSteps)
			return []Fault{{Diagnostic: diags[0], Documents: []*Document{d}}}
		}
	}
	return nil
}
