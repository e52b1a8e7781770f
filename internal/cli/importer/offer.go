package importer

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/cli/importer/hostdev"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// served is a Rule that exposes a resource, as it was written.
type served struct {
	hostdev.Offer
	rule     string
	selector *metav1.LabelSelector
}

// expose writes a Rule that has the offer beside what spec has, and the Devices that it needs. It returns the Rule's name, or "" after an error.
// Its Devices get the prefix, which keeps them from replacing a shipped one, now or after an upgrade, or giving a label that is in use.
func (im *importer) expose(at diag.Position, prefix, name string, offer hostdev.Offer, spec rule.Spec) string {
	e := offer.Expose
	if e.Device = im.deviceFor(at, prefix+name, offer.Match); e.Device == "" {
		return ""
	}
	for _, other := range []struct {
		suffix  string
		entries []device.Match
		field   *device.Values
	}{{"-also", offer.AlsoMatch, &e.Also}, {"-except", offer.ExceptMatch, &e.Except}} {
		if len(other.entries) == 0 {
			continue
		}
		switch given := im.deviceFor(at, prefix+name+other.suffix, other.entries); given {
		case "":
			return ""
		case e.Device:
			// The input named one path twice.
		default:
			*other.field = device.Values{given}
		}
	}
	spec.Expose, spec.When = &e, fmt.Sprintf("hasDevice('%s')", e.Device)+spec.When
	given := emit(im, at, rule.Kind, name, spec)
	if given != "" {
		im.served = append(im.served, served{offer, given, spec.NodeSelector})
	}
	return given
}

// deviceFor returns the name of a shipped or exposed Device with just these entries, or else of a new one, or "" after an error.
func (im *importer) deviceFor(at diag.Position, wanted string, entries []device.Match) string {
	if name := im.shippedWith(entries); name != "" {
		return name
	}
	key := fingerprint(entries)
	if im.exposed[key] == "" {
		im.exposed[key] = emit(im, at, device.Kind, validName(wanted, ""), device.Spec{Match: entries})
	}
	return im.exposed[key]
}

// shippedWith returns "" if no shipped Device has just these entries, or if the output replaces it.
func (im *importer) shippedWith(entries []device.Match) string {
	for _, s := range shipped() {
		_, replaced := im.written[id{device.Kind, s.Metadata.Name}]
		if !replaced && len(s.Spec.Match) == len(entries) && slices.Equal(fingerprints(s.Spec.Match), fingerprints(entries)) {
			return s.Metadata.Name
		}
	}
	return ""
}

func shippedEntries(name string) []device.Match {
	for _, s := range shipped() {
		if s.Metadata.Name == name {
			return s.Spec.Match
		}
	}
	return nil
}

func fingerprints(entries []device.Match) []string {
	var all []string
	for _, m := range entries {
		all = append(all, fingerprint(m))
	}
	slices.Sort(all)
	return all
}
