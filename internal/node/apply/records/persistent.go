package records

// Persistent is the record that survives a reboot. Its maps are by rule, unless they say otherwise.
type Persistent struct {
	Version   int                  `json:"version"`
	Grants    map[string]Grant     `json:"grants,omitempty"`
	Persisted map[string]Persisted `json:"persisted,omitempty"`
	// Firmware holds the host's paths of the files that hwrules copied.
	Firmware map[string][]string `json:"firmware,omitempty"`
	// Split holds the addresses of the cards that have had their first virtual functions. Making them again needs no slot.
	Split map[string][]string `json:"split,omitempty"`

	PersistentAdditions `json:"-"`
}

// Grant says that a host state was once applied during a disruption, so restoring it needs no new slot.
type Grant struct {
	HostState string `json:"hostState"`
	// Addresses are the only PCI functions that may be taken from their drivers.
	Addresses []string `json:"addresses,omitempty"`
}

// Persisted describes a rule's file in /etc/modprobe.d.
type Persisted struct {
	// Parameters are by module.
	Parameters map[string]map[string]string `json:"parameters"`
}
