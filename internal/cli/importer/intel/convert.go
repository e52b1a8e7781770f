package intel

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/hwrules/hwrules/internal/cli/importer/hostdev"
	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// gpuLabel is what the chart's NodeFeatureRule gives to a node with an Intel GPU.
const gpuLabel = "intel.feature.node.kubernetes.io/gpu"

// xeProducts are the GPUs that only xe drives: Lunar Lake, Panther Lake, Nova Lake, Battlemage and Wildcat Lake.
// The plugin names a resource after the bound driver, which a Device cannot test.
var xeProducts = device.Values{"6420", "64a0", "64b0", "b080-b0ff", "d740-d74f", "e200-e2ff", "fd80-fd81"}

// notCarried gives the reason for each setting that a Rule has no place for.
var notCarried = [][2]string{
	{"allocationPolicy", "hwrules gives a pod the least used GPU"},
	{"preferredAllocationPolicy", "hwrules gives a pod the least used GPU"},
	{"bypathMode", "a pod gets no links in /dev/dri/by-path"},
	{"resourceManager", "hwrules offers no millicores, memory or tiles"},
	{"healthManagement", "hwrules does not ask Level Zero for a GPU's health"},
	{"xpumdEndpoint", "hwrules does not ask xpumd for a GPU's health"},
}

// Plugin is what one installation becomes.
type Plugin struct {
	At           diag.Position
	NodeSelector *metav1.LabelSelector
	// Offers begins with that of the commonest driver.
	Offers []hostdev.Offer
	// Label gives gpuLabel, which leaves with the chart. It is nil if the label comes from elsewhere.
	Label *device.Spec
}

// Convert takes the entries of the shipped Device for Intel's GPUs.
func (in *Inputs) Convert(gpus []device.Match) ([]Plugin, report.Log) {
	var converted []Plugin
	var log report.Log
	setsShares := func(p plugin) bool { return p.setting("sharedDevNum") != "" }
	for _, p := range in.plugins {
		switch {
		case p.isOn("wsl"):
			log.Leavef(p.at, Name, "under WSL it offers /dev/dxg, which is no GPU in sysfs")
		case !setsShares(p) && slices.ContainsFunc(in.plugins, setsShares):
			log.Leavef(p.at, Name, "it does not set sharedDevNum, so it is taken for the base of the one that does")
		default:
			result, more := p.convert(gpus, in.requested)
			if log.Add(more); !more.HasErrors() {
				converted = append(converted, result)
			}
		}
	}
	return converted, log
}

func (p plugin) setting(name string) string { return manifest.Text(p.settings, name) }

func (p plugin) isOn(name string) bool {
	on, _ := strconv.ParseBool(p.setting(name))
	return on
}

func (p plugin) atSetting(name string) diag.Position {
	if n := manifest.Field(p.settings, name); n != nil {
		return yamldoc.At(p.at.File, n)
	}
	return p.at
}

func (p plugin) convert(gpus []device.Match, requested []string) (Plugin, report.Log) {
	selector, log := p.placement.Selector(p.at.File)
	shares, err := strconv.Atoi(cmp.Or(p.setting("sharedDevNum"), "1"))
	if err != nil || shares < 1 || shares >= ruleset.MaxShares {
		log.Errorf(p.atSetting("sharedDevNum"), "sharedDevNum is %q; expected a number from 1 to %d", p.setting("sharedDevNum"), ruleset.MaxShares-1)
	}
	for _, setting := range notCarried {
		if !slices.Contains([]string{"", "false", "none", "balanced"}, p.setting(setting[0])) {
			log.Leavef(p.atSetting(setting[0]), setting[0], "%s", setting[1])
		}
	}
	allowed, denied := p.ids("allowIDs", &log), entries(p.ids("denyIDs", &log))
	offers := byDriver(gpus, allowed)
	if allowed != nil {
		gpus = entries(allowed)
	}
	monitoring := p.monitoring(requested)
	switch isRequested := slices.ContainsFunc(monitoring, func(name string) bool { return slices.Contains(requested, domain+name) }); {
	case len(monitoring) == 0:
	case isRequested:
		shares++
		log.Warnf(p.atSetting("sharedDevNum"), "a monitoring pod gets one GPU and takes one of its shares, so shares is %d, one more than sharedDevNum", shares)
	case shares > 1 && p.isOn("enableMonitoring"):
		log.Warnf(p.atSetting("enableMonitoring"), "a monitoring pod gets one GPU and takes one of its shares; if you run one, add 1 to the shares of each Rule")
	default:
		monitoring = nil
		log.Leavef(p.atSetting("enableMonitoring"), "GPU monitoring", "no pod in the input requests it, and it would take one of a GPU's shares")
	}
	offers = append(offers, monitoringOffers(monitoring, offers, offer("monitoring", gpus))...)
	for i := range offers {
		if offers[i].ExceptMatch = slices.Concat(offers[i].ExceptMatch, denied); shares > 1 {
			offers[i].Shares = shares
		}
	}
	log.Warnf(p.at, "remove %s before you apply these Rules, since both serve the same resources, and then recreate the pods that use them", Name)
	return Plugin{p.at, withoutGPULabel(selector), offers, p.label()}, log
}

func (p plugin) label() *device.Spec {
	if !p.isChart || p.setting("nodeFeatureRule") == "false" {
		return nil
	}
	gpu := device.Match{PCI: &device.PCI{Vendor: device.Values{"8086"}, Class: device.Values{"0300", "0380"}}}
	return &device.Spec{Match: []device.Match{gpu}, Labels: map[string]string{gpuLabel: "true"}}
}

// byDriver returns an offer for each driver that may have a GPU.
func byDriver(gpus []device.Match, allowed device.Values) []hostdev.Offer {
	i915, xe := offer("i915", gpus), offer("xe", entries(xeProducts))
	if allowed == nil {
		i915.ExceptMatch = xe.Match
	} else {
		i915.Match = entries(slices.DeleteFunc(slices.Clone(allowed), isXe))
		xe.Match = entries(slices.DeleteFunc(slices.Clone(allowed), func(id string) bool { return !isXe(id) }))
	}
	return slices.DeleteFunc([]hostdev.Offer{i915, xe}, func(o hostdev.Offer) bool { return o.Match == nil })
}

// monitoring returns the names of the monitoring resources. Since 0.36 there is one by default, and before there was one for each driver.
func (p plugin) monitoring(requested []string) []string {
	// The chart turns it on by default.
	if !p.isOn("enableMonitoring") && (!p.isChart || p.setting("enableMonitoring") != "") {
		return nil
	}
	single := slices.Contains(requested, domain+"monitoring")
	if release, err := version.ParseGeneric(p.release); err == nil {
		single = release.AtLeast(version.MajorMinor(0, 36))
	}
	if mode := p.setting("monitoringMode"); mode == "single" || mode == "" && single {
		return []string{"monitoring"}
	}
	return []string{"i915_monitoring", "xe_monitoring"}
}

func monitoringOffers(names []string, ofDrivers []hostdev.Offer, single hostdev.Offer) []hostdev.Offer {
	var offers []hostdev.Offer
	for _, o := range append(slices.Clone(ofDrivers), single) {
		if o.Resource != single.Resource {
			o.Resource += "_monitoring"
		}
		if slices.Contains(names, path.Base(o.Resource)) {
			offers = append(offers, o)
		}
	}
	return offers
}

func offer(name string, gpus []device.Match) hostdev.Offer {
	return hostdev.Offer{Match: gpus, Expose: rule.Expose{Resource: domain + name, Nodes: device.Values{"drm"}}}
}

func (p plugin) ids(name string, log *report.Log) (ids device.Values) {
	for id := range strings.FieldsFuncSeq(p.setting(name), func(r rune) bool { return r == ',' || r == ' ' }) {
		number, err := strconv.ParseUint(strings.TrimPrefix(id, "0x"), 16, 16)
		if err != nil {
			log.Errorf(p.atSetting(name), "%s has %q; expected PCI ids such as 0x56a0, with commas between", name, id)
		}
		ids = append(ids, fmt.Sprintf("%04x", number))
	}
	return ids
}

func isXe(id string) bool {
	return slices.ContainsFunc(xeProducts, func(products string) bool {
		r, err := match.ParseID(products)
		return err == nil && r.Contains(id)
	})
}

// entries is nil without products. Like the plugin, it passes over a GPU that is split into virtual functions.
func entries(products device.Values) []device.Match {
	if len(products) == 0 {
		return nil
	}
	return []device.Match{{PCI: &device.PCI{Vendor: device.Values{"8086"}, Product: products, Class: device.Values{"03"}, ActiveVFs: new(false)}}}
}

// withoutGPULabel drops what the Rule's Device says already.
func withoutGPULabel(selector *metav1.LabelSelector) *metav1.LabelSelector {
	if selector == nil {
		return nil
	}
	if delete(selector.MatchLabels, gpuLabel); len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return nil
	}
	return selector
}
