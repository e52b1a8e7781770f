package rule

// Setting is a value for an attribute in sysfs, on each device that a Device matches.
type Setting struct {
	// Device is a Device's name.
	Device string `json:"device"`
	// Attribute is a path or a glob below the device's directory, such as power/control.
	Attribute string `json:"attribute"`
	// Value is written as it is, and the attribute must then show it.
	Value string `json:"value"`
	// Disruptive means that changing the attribute disturbs the device's users, and so takes a slot and a drain.
	Disruptive bool `json:"disruptive,omitempty"`
}
