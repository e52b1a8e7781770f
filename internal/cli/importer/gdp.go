package importer

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/hwrules/hwrules/internal/cli/importer/gdp"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// gdpPrefix keeps these Devices from replacing a shipped one, now or after an upgrade, or giving a label that is in use.
const gdpPrefix = "gdp-"

// resources converts generic-device-plugin. It runs after the last file, which may hold a container's config.
func (im *importer) resources(domain string) {
	first := len(im.Notes)
	resources, notes := im.plugins.Convert(domain)
	im.Notes = append(im.Notes, notes...)
	served := map[string]diag.Position{}
	var grouped []string
	for _, r := range resources {
		name := r.Domain + "/" + r.Name
		before, group := len(im.written), ""
		if len(r.Offers) > 1 {
			if !slices.Contains(grouped, name) {
				grouped = append(grouped, name)
			}
			// The number keeps apart resources that differ only in their domain, or beyond a name's length.
			group = validName(gdpPrefix+r.Name, "-group-"+strconv.Itoa(slices.Index(grouped, name)+1))
		}
		for i := range r.Offers {
			im.offer(r, i, group)
		}
		if earlier, ok := served[name]; ok && len(im.written) > before {
			im.Notes.Warnf(r.At, "%s is also defined at %s; make sure that no node matches the Rules of both", name, earlier)
		}
		served[name] = r.At
	}
	im.Notes = append(im.Notes[:first], distinctByLine(im.Notes[first:])...)
}

func (im *importer) offer(r gdp.Resource, index int, group string) {
	offer, name := r.Offers[index], r.Name
	spec := rule.Spec{NodeSelector: r.NodeSelector, Expose: &rule.Expose{
		Resource: r.Domain + "/" + r.Name, Shares: offer.Shares, Nodes: offer.Nodes, Path: offer.Path, Follow: offer.Follow,
	}}
	if group != "" {
		name += "-" + strconv.Itoa(index+1)
		spec.Group, spec.Priority = group, len(r.Offers)-index
	}
	spec.Expose.Device = im.deviceFor(r.At, gdpPrefix+name, offer.Match)
	if spec.Expose.Device == "" {
		return
	}
	if len(offer.Also) > 0 {
		switch also := im.deviceFor(r.At, gdpPrefix+name+"-also", offer.Also); also {
		case "":
			return
		case spec.Expose.Device:
			// The group named one path twice.
		default:
			spec.Expose.Also = device.Values{also}
		}
	}
	spec.When = fmt.Sprintf("hasDevice('%s')", spec.Expose.Device)
	emit(im, r.At, rule.Kind, name, spec)
}

// deviceFor returns the name of a shipped Device with just these entries, or else of a new one, or "" after an error.
func (im *importer) deviceFor(at diag.Position, wanted string, entries []device.Match) string {
	for _, s := range shipped() {
		_, replaced := im.written[id{device.Kind, s.Metadata.Name}]
		if !replaced && len(s.Spec.Match) == len(entries) && slices.Equal(fingerprints(s.Spec.Match), fingerprints(entries)) {
			return s.Metadata.Name
		}
	}
	return emit(im, at, device.Kind, wanted, device.Spec{Match: entries})
}

func fingerprints(entries []device.Match) []string {
	var all []string
	for _, m := range entries {
		all = append(all, fingerprint(m))
	}
	slices.Sort(all)
	return all
}
