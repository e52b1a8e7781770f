package importer

import (
	"slices"

	"gopkg.in/yaml.v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/cli/importer/hostdev"
	"github.com/hwrules/hwrules/internal/cli/importer/kmm"
	"github.com/hwrules/hwrules/internal/cli/importer/sriov"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
)

// object is a custom resource of KMM's or of the SR-IOV operator's.
type object struct {
	at                    diag.Position
	kind, name, namespace string
	spec                  *yaml.Node
}

func (o object) String() string { return o.kind + " " + o.name }

// operators converts the objects, of which each may depend on a document in any file.
func (im *importer) operators() {
	var policies []*sriov.Policy
	origins := map[*sriov.Policy]object{}
	for _, o := range im.objects {
		switch o.kind {
		case kmm.Kind:
			im.module(o)
		case sriov.PoolKind:
			pool, log := sriov.ConvertPool(o.at.File, o.spec, im.operator)
			if im.log.Add(log); pool != nil {
				im.converted(o.at, o.String(), rule.PoolKind, emit(im, o.at, rule.PoolKind, o.name, pool))
			}
		case sriov.PolicyKind:
			policy, log := sriov.ConvertPolicy(o.at.File, o.spec, im.operator)
			if im.log.Add(log); policy != nil {
				policies, origins[policy] = append(policies, policy), o
			}
		}
	}
	shares, ruleOf := sriov.Shares(policies), map[*sriov.Policy]string{}
	for _, p := range policies {
		ruleOf[p] = im.sriovPolicy(origins[p], p)
		im.converted(origins[p].at, origins[p].String(), rule.Kind, ruleOf[p])
	}
	for _, s := range shares {
		im.sriovShare(origins[s.Policies[0]].at, s, ruleOf)
	}
}

func (im *importer) module(o object) {
	spec, log := kmm.Convert(o.at.File, o.name, o.namespace, o.spec, im.dockerfiles)
	if im.log.Add(log); spec == nil {
		return
	}
	if given := emit(im, o.at, rule.Kind, o.name, spec); given != "" {
		im.converted(o.at, o.String(), rule.Kind, given)
		im.log.Warnf(o.at, "pods that select on KMM's ready label for this Module must select on %s%s=true", label.ReadyPrefix, given)
	}
}

// sriovPolicy returns the name of the policy's Rule, or "" after an error.
func (im *importer) sriovPolicy(o object, policy *sriov.Policy) string {
	physical, virtual := emit(im, o.at, device.Kind, validName(o.name, "-pf"), policy.Physical), ""
	if physical == "" {
		return ""
	}
	if policy.Virtual != nil {
		if virtual = emit(im, o.at, device.Kind, validName(o.name, "-vf"), policy.Virtual); virtual == "" {
			return ""
		}
	}
	return emit(im, o.at, rule.Kind, o.name, policy.Rule(physical, virtual))
}

func (im *importer) sriovShare(at diag.Position, s sriov.Share, ruleOf map[*sriov.Policy]string) {
	offer := hostdev.Offer{Expose: rule.Expose{Resource: s.Resource, Nodes: device.Values{"vfio"}}}
	spec := rule.Spec{NodeSelector: &metav1.LabelSelector{MatchLabels: s.NodeSelector}, Group: validName(s.Name, "-group"), Priority: len(s.Policies)}
	for _, p := range s.Policies {
		// A node need not have the cards of every policy, so the Rule does not require them.
		if name := ruleOf[p]; name != "" && !slices.Contains(spec.After, name) {
			offer.Match, spec.After = hostdev.Union(offer.Match, p.Virtual.Match...), append(spec.After, name)
		}
	}
	if offer.Match != nil {
		im.converted(at, s.Resource, rule.Kind, im.expose(at, "sriov-", im.freeRuleName(s.Name), offer, spec))
	}
}
