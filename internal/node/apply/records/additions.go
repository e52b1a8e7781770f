package records

// A daemon's pod keeps the hwrules-apply that it began with, and an earlier release rewrites the two records without the fields
// that it does not know. So later fields are in a further file beside each, which that release never opens.

// BootAdditions is the rest of the Boot record. Its maps are by rule.
type BootAdditions struct {
	// Settings are in the order in which they were first written.
	Settings []Setting         `json:"settings,omitempty"`
	Daemons  map[string]Daemon `json:"daemons,omitempty"`
	// StartsAfter names the rules that each rule depends on.
	StartsAfter map[string][]string `json:"startsAfter,omitempty"`
	// InstalledOver has a mark of each driver that an installer has run on top of, by that driver's rule.
	InstalledOver map[string]map[string]string `json:"installedOver,omitempty"`
}

// Daemon is what is known of a rule's driver.daemon.
type Daemon struct {
	// Starts rises whenever a new pod is about to start it.
	Starts int `json:"starts"`
	// Modules are those that it loads. Awaited says that the watcher has reported one missing.
	Modules []Module `json:"modules,omitempty"`
	Awaited bool     `json:"awaited,omitempty"`
}

// PersistentAdditions is the rest of the Persistent record. Its maps are by rule, unless they say otherwise.
type PersistentAdditions struct {
	// Settled holds the host state whose disruptive settings have been in place. A device that comes anew gets them without a slot.
	Settled map[string]string `json:"settled,omitempty"`
	// Blocked are the modules that the host must not load, because the rule brings its own.
	Blocked map[string][]string `json:"blocked,omitempty"`
	// FirmwareSums has, by path, the checksums that a rule's firmware file may have. With any other, the host has replaced it.
	FirmwareSums map[string][]string `json:"firmwareSums,omitempty"`
}

type bootAdditionsFile struct {
	Version int    `json:"version"`
	BootID  string `json:"bootID"`
	BootAdditions
}

type persistentAdditionsFile struct {
	Version int `json:"version"`
	PersistentAdditions
}
