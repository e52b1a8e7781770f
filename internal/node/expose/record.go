package expose

import (
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Record is what a resource keeps on the host from one scan to the next, for one boot. Its JSON is read by later releases.
type Record struct {
	// Resource is the name of the record's directory.
	Resource string `json:"-"`
	// Spec lets the rule's next pod go on serving the holders, should the rule's resource be edited.
	Spec    *protocol.Spec `json:"spec,omitempty"`
	Devices []Identity     `json:"devices"`
	// Histories are by id.
	Histories map[string]History `json:"histories,omitempty"`
}

// Memory is all that the host keeps for a resource's next scan. It is empty for the first.
type Memory struct {
	Own Record
	// Others are the records of the node's other resources, whether or not a rule still offers them.
	Others    []Record
	Seniority Seniority
}

// Record returns what the next inventory must know.
func (r *Resource) Record(v Inventory) Record {
	record := Record{Resource: r.Resource, Spec: &r.spec, Devices: []Identity{v.also.Identity}, Histories: map[string]History{}}
	for _, d := range v.Devices {
		record.Devices, record.Histories[d.ID] = append(record.Devices, d.Identity), d.History
	}
	record.Devices = append(record.Devices, v.taken...)
	return record
}

func (record Record) holdings(machine Machine, id string) []Holding {
	rule := ""
	if record.Spec != nil {
		rule = record.Spec.Rule
	}
	return machine.Holdings.of(record.Resource, rule, id)
}

// Retired returns the resources that the rule offered before an edit. They offer nothing, but their holders still need their nodes.
func (r *Resource) Retired(records []Record) []*Resource {
	var retired []*Resource
	for _, record := range records {
		if record.Spec == nil || record.Spec.Rule != r.spec.Rule || record.Resource == r.Resource {
			continue
		}
		if former, err := New(*record.Spec); err == nil {
			former.retired = true
			retired = append(retired, former)
		}
	}
	return retired
}

// holdings finds a rule's claims under its present resource alone.
func (r *Resource) holdings(machine Machine, id string) []Holding {
	if r.retired {
		return machine.Holdings.of(r.Resource, "", id)
	}
	return machine.Holdings.of(r.Resource, r.spec.Rule, id)
}
