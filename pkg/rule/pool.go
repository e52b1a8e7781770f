package rule

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hwrules/hwrules/pkg/device"
)

// Pool says when its nodes get an edit, and how many of them are disrupted at once.
type Pool struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   device.Metadata `json:"metadata"`
	Spec       PoolSpec        `json:"spec"`
}

// PoolSpec selects nodes and gives their budget.
type PoolSpec struct {
	// NodeSelector picks the pool's nodes; {} picks all.
	NodeSelector *metav1.LabelSelector `json:"nodeSelector"`
	// MaxUnavailable is a number or a percentage. The default is 1; 0 pauses. A percentage rounds down, but never to 0.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// After names the Pools in which an edit must be ready before it comes to this one.
	After device.Values `json:"after,omitempty"`
	// Soak is how long the edit must have stayed ready there.
	Soak *metav1.Duration `json:"soak,omitempty"`
	// MinCanaries is how many nodes of those pools must have tried the edit. The default is 1.
	MinCanaries *int `json:"minCanaries,omitempty"`
	// Promote names editions that pass After and Soak, as `hwrules plan` and `hwrules status` print them.
	Promote device.Values `json:"promote,omitempty"`
	// Windows are the times in which a disruption may begin. Without any, it may always.
	Windows []Window `json:"windows,omitempty"`
	// RDMAMode sets ib_core's netns_mode, rebooting if needed.
	RDMAMode RDMAMode `json:"rdmaMode,omitempty"`
}

// Window is a recurring maintenance window.
type Window struct {
	// Schedule says when the window opens, in the five fields of a CronJob's.
	Schedule string `json:"schedule"`
	// Duration is how long it stays open.
	Duration metav1.Duration `json:"duration"`
	// TimeZone is a name such as Europe/Berlin. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
}

// RDMAMode says whether RDMA devices are visible in every network namespace.
type RDMAMode string

// The values of RDMAMode.
const (
	RDMAShared    RDMAMode = "shared"
	RDMAExclusive RDMAMode = "exclusive"
)
