package importer

import (
	"path"
	"slices"
	"strconv"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

const gdpPrefix = "gdp-"

// genericPlugins converts generic-device-plugin.
func (im *importer) genericPlugins(domain string) {
	resources, log := im.plugins.Convert(domain)
	im.log.Add(log)
	defined := map[string]diag.Position{}
	var grouped []string
	for _, r := range resources {
		resource, before := r.Domain+"/"+r.Name, len(im.written)
		if len(r.Offers) > 1 && !slices.Contains(grouped, resource) {
			grouped = append(grouped, resource)
		}
		for i, offer := range r.Offers {
			name, spec := r.Name, rule.Spec{NodeSelector: r.NodeSelector}
			if len(r.Offers) > 1 {
				name += "-" + strconv.Itoa(i+1)
				// The number keeps apart resources that differ only in their domain, or beyond a name's length.
				spec.Group, spec.Priority = validName(gdpPrefix+r.Name, "-group-"+strconv.Itoa(slices.Index(grouped, resource)+1)), len(r.Offers)-i
			}
			offer.Resource = resource
			im.converted(r.At, resource, rule.Kind, im.expose(r.At, gdpPrefix, name, offer, spec))
		}
		if earlier, ok := defined[resource]; ok && len(im.written) > before {
			im.log.Warnf(r.At, "%s is also defined at %s; make sure that no node matches the Rules of both", resource, earlier)
		}
		defined[resource] = r.At
	}
}

// intelPlugins converts Intel's GPU plugin, and returns the offers by which pods get its GPUs.
func (im *importer) intelPlugins() (gpus []served) {
	plugins, log := im.intel.Convert(shippedEntries("intel-gpu"))
	im.log.Add(log)
	for _, p := range plugins {
		for i, offer := range p.Offers {
			name := validName("intel-"+path.Base(offer.Resource), "")
			given := im.expose(p.At, "gpu-", name, offer, rule.Spec{NodeSelector: p.NodeSelector})
			if im.converted(p.At, offer.Resource, rule.Kind, given); i == 0 && given != "" {
				gpus = append(gpus, served{offer, given, p.NodeSelector})
			}
		}
		if p.Label != nil {
			im.converted(p.At, "the chart's label for Intel's GPUs", device.Kind, emit(im, p.At, device.Kind, "gpu-intel-label", p.Label))
		}
	}
	return gpus
}
