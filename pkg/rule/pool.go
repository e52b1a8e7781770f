package rule

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hwrules/hwrules/pkg/device"
)

// Pool limits how many of its nodes are disrupted at once.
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
	// RDMAMode sets ib_core's netns_mode, rebooting if needed.
	RDMAMode RDMAMode `json:"rdmaMode,omitempty"`
}

// RDMAMode says whether RDMA devices are visible in every network namespace.
type RDMAMode string

// The values of RDMAMode.
const (
	RDMAShared    RDMAMode = "shared"
	RDMAExclusive RDMAMode = "exclusive"
)
