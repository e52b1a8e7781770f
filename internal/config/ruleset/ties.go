package ruleset

import (
	"slices"
	"strings"

	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Kinds of Tie beside those of documents.
const (
	resourceTie = "resource"
	moduleTie   = "module"
)

// Ties returns all that a rule is or names, and through which its edit can affect another rule:
// rules and groups, Devices, resources and modules. WorkloadModes are left out. Any other document has none.
func (d *Document) Ties() []ID {
	if d.Rule == nil {
		return nil
	}
	s := &d.Rule.Spec
	ties := []ID{{rule.Kind, d.Rule.Name}}
	if s.Group != "" {
		ties = append(ties, ID{rule.Kind, s.Group})
	}
	for _, r := range d.references {
		if r.Kind == rule.Kind {
			ties = append(ties, r.ID)
		}
	}
	for _, name := range d.DeviceNames() {
		ties = append(ties, ID{device.Kind, name})
	}
	if s.Expose != nil {
		ties = append(ties, ID{resourceTie, Resource(s.Expose)})
	}
	for _, name := range s.Rollout.Resources {
		ties = append(ties, ID{resourceTie, name})
	}
	if s.Driver != nil {
		modules := slices.Clone(s.Driver.Remove)
		for _, module := range s.Driver.Modules {
			modules = append(modules, module.Name)
		}
		for _, name := range modules {
			ties = append(ties, ID{moduleTie, strings.ReplaceAll(name, "-", "_")})
		}
	}
	return ties
}
