package kubelets

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/test/internal/hostmodel"
)

// Host is a machine with its container runtime.
type Host struct {
	hostmodel.Host
	// MissingImage is one that cannot be pulled.
	MissingImage string
	// Disruptions are what has been taken from the host's users, oldest first.
	Disruptions []Disruption

	name string
}

// Disruption is a displacement, an undo or a reboot.
type Disruption struct {
	Command protocol.Command
	Rule    string
	Scene
}

// Scene is the node as a one-shot pod found it.
type Scene struct {
	Tainted bool
	// Pods leaves out one-shot pods.
	Pods []*corev1.Pod
}

func newHost(name string) *Host { return &Host{Host: *hostmodel.New(name, nil), name: name} }

func (h *Host) clone() Host {
	model := hostmodel.Host{Faults: h.Faults, Applied: maps.Clone(h.Applied), Reboots: h.Reboots}
	return Host{Host: model, MissingImage: h.MissingImage, Disruptions: slices.Clone(h.Disruptions)}
}

// runContainer's report has no Outcome while the container still runs.
func (h *Host) runContainer(container corev1.Container, scene Scene) protocol.Report {
	result := h.Run(&container)
	// A rule's own pod displaces only to restore, after a boot, what has had its slot.
	if command, spec := hostmodel.CommandOf(&container); result.Displaced && command != protocol.CommandConverge {
		h.Disruptions = append(h.Disruptions, Disruption{command, spec.Rule, scene})
	}
	return result.Report
}
