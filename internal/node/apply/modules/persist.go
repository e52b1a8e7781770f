package modules

import (
	"maps"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// PersistParameters updates the host's modprobe.d for a holding. It is not a method of Action because it runs
// before any action releases anything, and also when a busy module keeps the plan from being executed.
func PersistParameters(h change.Host, o *change.Observation, holding records.Holding) error {
	// In this case the container may have the host's root read-only.
	if !o.Spec.Persist && !o.HasSlot {
		return nil
	}
	for _, rule := range o.OverriddenRules {
		if err := kmod.Persist(h.Root, rule, nil); err != nil {
			return err
		}
	}
	if !o.Spec.Persist || verifiesOnly(h, o.Spec) {
		return WriteParameters(h, o, nil)
	}
	if o.InstallerDue {
		// The modules are not known yet, so the rule's file stays as it is.
		return h.Records.SavePersistent(o.Persistent)
	}
	parameters := map[string]map[string]string{}
	for _, module := range holding.Modules {
		if len(module.Parameters) > 0 {
			parameters[module.Name] = module.Parameters
		}
	}
	return WriteParameters(h, o, parameters)
}

// WriteParameters writes the rule's file in modprobe.d, and records it. Without parameters it deletes the file.
func WriteParameters(h change.Host, o *change.Observation, byModule map[string]map[string]string) error {
	rule := o.Spec.Rule
	byFileName := map[string]map[string]string{}
	for module, parameters := range byModule {
		byFileName[fileName(o, module)] = parameters
	}
	if err := kmod.Persist(h.Root, rule, byFileName); err != nil {
		return err
	}
	if len(byModule) == 0 {
		delete(o.Persistent.Persisted, rule)
	} else if !maps.EqualFunc(byModule, o.Persistent.Persisted[rule].Parameters, maps.Equal) {
		o.Persistent.Persisted[rule] = records.Persisted{Parameters: byModule}
	}
	return h.Records.SavePersistent(o.Persistent)
}
