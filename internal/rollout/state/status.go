package state

// Status says where a rule stands on a node, and why. Messages hold nothing that changes by
// itself, such as counts or durations, because every change of one is a write to the node.
type Status struct {
	Phase   Phase  `json:"phase"`
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// HasReasonOf ignores the messages.
func (s Status) HasReasonOf(other Status) bool {
	return s.Phase == other.Phase && s.Reason == other.Reason
}

// TimeLayout is how a message gives a moment.
const TimeLayout = "2006-01-02 15:04:05 MST"

// Phase is the coarse part of a Status.
type Phase string

// The values of Phase.
const (
	Ready    Phase = "Ready"
	Starting Phase = "Starting"
	Waiting  Phase = "Waiting"
	Leaving  Phase = "Leaving"
	Held     Phase = "Held"
	Skipped  Phase = "Skipped"
	Failed   Phase = "Failed"
)

// Phases lists every Phase.
var Phases = []Phase{Ready, Starting, Waiting, Leaving, Held, Skipped, Failed}
