package rule

import "github.com/hwrules/hwrules/pkg/device"

// WorkloadMode is a choice that each node makes, such as containers or virtual machines.
type WorkloadMode struct {
	APIVersion string           `json:"apiVersion"`
	Kind       string           `json:"kind"`
	Metadata   device.Metadata  `json:"metadata"`
	Spec       WorkloadModeSpec `json:"spec"`
}

// WorkloadModeSpec is read in the order skipLabel, label, choose, default.
type WorkloadModeSpec struct {
	// Values are the modes to choose from.
	Values []string `json:"values"`
	// Default is the mode of a node that chooses no other.
	Default string `json:"default"`
	// Label is the node label that overrides the default. It defaults to hwrules.io/mode.<name>.
	Label string `json:"label,omitempty"`
	// Choose is CEL that gives a mode, or '' for the default.
	Choose string `json:"choose,omitempty"`
	// SkipLabel, when "true" on a node, skips every rule that names this mode.
	SkipLabel string `json:"skipLabel,omitempty"`
}
