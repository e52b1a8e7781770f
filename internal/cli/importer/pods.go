package importer

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/importer/hostdev"
	"github.com/hwrules/hwrules/internal/cli/importer/pods"
	"github.com/hwrules/hwrules/internal/cli/rulefiles"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/rule"
)

// hostPrefix marks the Devices that stand for a pod's hostPath.
const hostPrefix = "host-"

// firstGPU are the paths by which a pod means whichever GPU its node has.
var firstGPU = []string{"/dev/dri", "/dev/dri/renderD128"}

// podRules converts the pods that reach a device by themselves. It runs after the plugins, whose Rules may serve them too.
func (im *importer) podRules(gpus []served) {
	plan, log := im.pods.Convert(shippedEntries)
	im.log.Add(log)
	ofPlugins := slices.Clone(im.served)
	for _, r := range plan.Resources {
		s, found := fitting(ofPlugins, r, func(s served) bool { return sameAccess(s.Offer, r.Offer) })
		if !found && slices.Contains(firstGPU, r.HostPath) && r.Path == "" && !r.ReadOnly {
			if s, found = fitting(gpus, r, func(served) bool { return true }); found {
				im.log.Warnf(r.At, "%s is taken for the GPU that is offered as %s", r.HostPath, s.Resource)
			}
		}
		if found {
			im.log.Warnf(r.At, "this adds %s to the users of %s; see that the Rule %s has shares for all", display.Counted(r.Users, "container"), s.Resource, s.rule)
		} else {
			s = im.podRule(r)
			im.log.Note(r.Doubts)
		}
		if s.rule != "" {
			r.Requested, r.Shares = s.Resource, s.Shares
		}
		im.converted(r.At, r.HostPath, rule.Kind, s.rule)
	}
	im.Changes = plan.Changes()
}

// fitting returns a Rule that passes the test, and applies wherever the pods may run.
func fitting(all []served, r *pods.Resource, test func(served) bool) (served, bool) {
	for _, s := range all {
		if test(s) && (s.selector == nil || reflect.DeepEqual(s.selector, r.NodeSelector)) {
			return s, true
		}
	}
	return served{}, false
}

// sameAccess compares what a container gets.
func sameAccess(a, b hostdev.Offer) bool {
	a.Resource, a.Shares, a.Device = b.Resource, b.Shares, b.Device
	sameEntries := slices.Equal(fingerprints(a.Match), fingerprints(b.Match))
	a.Match = b.Match
	return sameEntries && reflect.DeepEqual(a, b)
}

// podRule writes a shipped Rule if one gives just this, and otherwise one for these pods' nodes.
func (im *importer) podRule(r *pods.Resource) served {
	if s := shippedRules().Rule(im.shippedWith(r.Match)); s != nil && s.Spec.Expose != nil && !s.HasHostAction() {
		offer := hostdev.Offer{Expose: *s.Spec.Expose, Match: r.Match}
		if offer.Resource = ruleset.Resource(s.Spec.Expose); sameAccess(offer, r.Offer) && r.Users <= max(offer.Shares, 1) {
			return served{Offer: offer, rule: emit(im, r.At, rule.Kind, s.Name, s.Spec)}
		}
	}
	name := im.freeRuleName(r.Name)
	offer, spec := r.Offer, rule.Spec{NodeSelector: r.NodeSelector}
	offer.Resource = "hwrules.io/" + name
	if r.NodeNames != nil {
		spec.When = fmt.Sprintf(" && node.name in ['%s']", strings.Join(r.NodeNames, "', '"))
	}
	return served{Offer: offer, rule: im.expose(r.At, hostPrefix, name, offer, spec)}
}

// freeRuleName also keeps clear of the shipped Rules, which the cluster may have, with their resources.
func (im *importer) freeRuleName(wanted string) string {
	name := validName(wanted, "")
	for n := 2; im.written[id{rule.Kind, name}] != "" || shippedRules().Rule(name) != nil; n++ {
		name = validName(wanted, "-"+strconv.Itoa(n))
	}
	return name
}

var shippedRules = sync.OnceValue(func() *ruleset.Set {
	set, diags := ruleset.Load(rulefiles.Shipped("*.yaml"))
	if set == nil {
		panic(fmt.Sprint("the shipped Rules are broken: ", diags))
	}
	return set
})
