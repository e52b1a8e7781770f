// Package sriov converts the SR-IOV Network Operator's pools and node policies.
package sriov

import (
	"gopkg.in/yaml.v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/rule"
)

// PoolKind is the kind of document that ConvertPool takes.
const PoolKind = "SriovNetworkPoolConfig"

type poolConfigSpec struct {
	rule.PoolSpec
	Offload *struct {
		Name        string            `json:"name"`
		OtherConfig map[string]string `json:"otherConfig"`
	} `json:"ovsHardwareOffloadConfig"`
}

// ConvertPool takes a SriovNetworkPoolConfig's spec. It returns nil if there are errors, or if the config is not a pool.
func ConvertPool(file string, spec *yaml.Node, operator Operator) (*rule.PoolSpec, report.Log) {
	var config poolConfigSpec
	notes := report.Log{List: yamldoc.DecodeNode(file, spec, &config)}
	if notes.HasErrors() {
		return nil, notes
	}
	at := yamldoc.At(file, spec)
	if o := config.Offload; o != nil && o.Name != "" {
		notes.Leavef(at, "this config", "with ovsHardwareOffloadConfig.name it selects no nodes")
		return nil, notes
	} else if o != nil && len(o.OtherConfig) > 0 {
		notes.Leavef(at, "ovsHardwareOffloadConfig", "hwrules does not configure Open vSwitch")
	}
	// The operator's defaults differ from a Pool's, so they are spelt out.
	if config.NodeSelector == nil {
		config.NodeSelector = &metav1.LabelSelector{}
		notes.Warnf(at, "without a nodeSelector, the pool holds every node")
	}
	// Only rdmaMode changes a host.
	if config.RDMAMode != "" {
		config.NodeSelector.MatchLabels = operator.confine(config.NodeSelector.MatchLabels, at, &notes)
	}
	if config.MaxUnavailable == nil {
		config.MaxUnavailable = new(intstr.FromString("100%"))
		notes.Warnf(at, "without maxUnavailable the operator drains all of a pool's nodes at once, so it becomes 100%%; consider less")
	}
	return &config.PoolSpec, notes
}
