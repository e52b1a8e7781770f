package modules

import (
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// PersistParameters updates the host's modprobe.d for a holding. It is not a method of Action because it runs
// before any action releases anything.
func PersistParameters(h change.Host, o *change.Observation, holding records.Holding) error {
	return persist(h, o, holding, false)
}

// PersistForReboot is PersistParameters for a plan that a busy module keeps from being executed.
func PersistForReboot(h change.Host, o *change.Observation, holding records.Holding) error {
	return persist(h, o, holding, true)
}

func persist(h change.Host, o *change.Observation, holding records.Holding, busy bool) error {
	if !o.MayWrite() {
		return nil
	}
	for _, rule := range o.OverriddenRules {
		if err := kmod.Persist(h.Root, rule, nil, nil); err != nil {
			return err
		}
	}
	if !o.Spec.Persist || verifiesOnly(h, o.Spec) {
		return DeletePersisted(h, o)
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
	return writePersisted(h, o, parameters, blockedFor(h.Sys, o, holding, busy))
}

// DeletePersisted deletes the rule's file in modprobe.d, and its record.
func DeletePersisted(h change.Host, o *change.Observation) error {
	return writePersisted(h, o, nil, nil)
}

func writePersisted(h change.Host, o *change.Observation, byModule map[string]map[string]string, blocked []string) error {
	rule := o.Spec.Rule
	byFileName := map[string]map[string]string{}
	for module, parameters := range byModule {
		byFileName[fileName(o, module)] = parameters
	}
	if err := kmod.Persist(h.Root, rule, byFileName, blocked); err != nil {
		return err
	}
	if o.Persistent.Persisted[rule] = (records.Persisted{Parameters: byModule}); len(byModule) == 0 {
		delete(o.Persistent.Persisted, rule)
	}
	if o.Persistent.Blocked[rule] = blocked; len(blocked) == 0 {
		delete(o.Persistent.Blocked, rule)
	}
	return h.Records.SavePersistent(o.Persistent)
}
