package state

// Status says where a rule stands on a node, and why. Messages hold nothing that changes by
// itself, such as counts or durations, because every change of one is a write to the node.
type Status struct {
	Phase   Phase  `json:"phase"`
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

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

// Reason names a wait or a failure. A held rule may also carry the name of a judge.Reason.
type Reason string

// The values of Reason.
const (
	PodPending       Reason = "PodPending"
	PodFailing       Reason = "PodFailing"
	PodLeaving       Reason = "PodLeaving"
	Replacing        Reason = "Replacing"
	Installing       Reason = "Installing"
	ApplyFailed      Reason = "ApplyFailed"
	Drifted          Reason = "Drifted"
	Conflict         Reason = "Conflict"
	Dependency       Reason = "Dependency"
	Dependent        Reason = "Dependent"
	Predecessor      Reason = "Predecessor"
	MaxStarting      Reason = "MaxStarting"
	TooManyRevisions Reason = "TooManyRevisions"
	NodeDown         Reason = "NodeDown"
	NoSlot           Reason = "NoSlot"
	PoolPaused       Reason = "PoolPaused"
	SeveralPools     Reason = "SeveralPools"
	Draining         Reason = "Draining"
	DrainTimedOut    Reason = "DrainTimedOut"
	Changing         Reason = "Changing"
	Undoing          Reason = "Undoing"
	Applying         Reason = "Applying"
	Rebooting        Reason = "Rebooting"
	RebootDidNotHelp Reason = "RebootDidNotHelp"
	TimedOut         Reason = "TimedOut"
	SkipLabel        Reason = "SkipLabel"
	HoldLabel        Reason = "HoldLabel"
	LabelsLost       Reason = "LabelsLost"
	Rejected         Reason = "Rejected"
	Successor        Reason = "Successor"
	RevisionLost     Reason = "RevisionLost"
)
