package nfd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hwrules/hwrules/internal/config/nfdcustom"
	"github.com/hwrules/hwrules/pkg/label"
)

// Rank keeps the outcome where rules give one label different values. In NFD the last rule wins, and among Devices the first by name.
// So each such label moves to a Device whose name has the rule's rank.
func Rank(devices []Imported) []Imported {
	values := map[string]map[string]bool{}
	for _, d := range devices {
		for key, value := range d.allLabels() {
			if values[key] == nil {
				values[key] = map[string]bool{}
			}
			values[key][value] = true
		}
	}
	var kept, ranked []Imported
	for _, d := range devices {
		contested := d.allLabels()
		maps.DeleteFunc(contested, func(key, _ string) bool { return len(values[key]) == 1 })
		if len(contested) > 0 {
			ranked = append(ranked, d.with(contested, false))
			own := maps.Clone(d.Spec.Labels)
			maps.DeleteFunc(own, func(key, _ string) bool { return len(values[key]) > 1 })
			d = d.with(own, d.NamedForLabel && len(values[d.nameLabel()]) == 1)
			if !d.NamedForLabel {
				d.Metadata.Name = nfdcustom.NamePrefix + d.bareName()
			}
		}
		if d.NamedForLabel || len(d.Spec.Labels) > 0 {
			kept = append(kept, d)
		}
	}
	// NFD takes the worker's rules, and then the NodeFeatureRules by name.
	slices.SortStableFunc(ranked, func(a, b Imported) int { return cmp.Compare(a.Owner, b.Owner) })
	for i, d := range ranked {
		d.Metadata.Name = fmt.Sprintf("%s%0*d-%s", nfdcustom.NamePrefix, len(strconv.Itoa(len(ranked))), len(ranked)-i, d.bareName())
	}
	return append(kept, ranked...)
}

func (d Imported) nameLabel() string { return label.DevicePrefix + d.Metadata.Name }

func (d Imported) bareName() string { return strings.TrimPrefix(d.Metadata.Name, nfdcustom.NamePrefix) }

// allLabels returns a copy of the rule's labels, with the one that the Device gives by its name.
func (d Imported) allLabels() map[string]string {
	all := map[string]string{}
	maps.Copy(all, d.Spec.Labels)
	if d.NamedForLabel {
		all[d.nameLabel()] = "true"
	}
	return all
}

// with returns a copy that gives other labels.
func (d Imported) with(labels map[string]string, namedForLabel bool) Imported {
	d.Device = new(*d.Device)
	d.Spec.Labels, d.NamedForLabel = labels, namedForLabel
	return d
}
