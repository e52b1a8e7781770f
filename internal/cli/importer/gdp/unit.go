package gdp

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/cli/importer/hostdev"
)

// unit is what a pod gets from one group, or from any of several.
type unit struct {
	hostdev.Offer
	// leads are the paths that Match has, unless it goes by USB ids. siblings belong to the same kernel devices.
	leads, siblings []string
	// names gives the name in the container of each of those paths, and of each that comes along.
	names map[string]string
}

// merge adds a unit to an earlier one if a single Rule can hand both over.
func merge(units []unit, u unit) []unit {
	i := slices.IndexFunc(units, u.canJoin)
	if i < 0 {
		return append(units, u)
	}
	units[i] = units[i].joined(u)
	return units
}

func (u unit) canJoin(earlier unit) bool {
	for from, to := range u.names {
		if other, named := earlier.names[from]; named && other != to {
			return false
		}
	}
	a, b := u.Offer, earlier.Offer
	a.Match, b.Match = nil, nil
	return reflect.DeepEqual(a, b) && (u.leads == nil) == (earlier.leads == nil) && !renamesOutsideDev(earlier.joined(u).offer())
}

func (u unit) joined(other unit) unit {
	names := map[string]string{}
	maps.Copy(names, u.names)
	maps.Copy(names, other.names)
	u.Match, u.names = hostdev.Union(u.Match, other.Match...), names
	u.leads, u.siblings = slices.Concat(u.leads, other.leads), slices.Concat(u.siblings, other.siblings)
	return u
}

// offer uses expose.path where that says all, and otherwise expose.rename.
func (u unit) offer() hostdev.Offer {
	o := u.Offer
	if len(u.siblings) > 0 {
		o.Nodes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(u.leads, u.siblings))))
	}
	renamed := map[string]string{}
	for from, to := range u.names {
		if from != to {
			renamed[from] = to
		}
	}
	if len(u.siblings) == 0 && len(u.leads) > 0 {
		name := u.names[u.leads[0]]
		isRenamed := func(lead string) bool { return renamed[lead] != "" }
		if !strings.HasSuffix(name, "/") && slices.ContainsFunc(u.leads, isRenamed) && !slices.ContainsFunc(u.leads, func(lead string) bool { return u.names[lead] != name }) {
			o.Path = name
			maps.DeleteFunc(renamed, func(from, _ string) bool { return slices.Contains(u.leads, from) })
		}
	}
	if len(renamed) > 0 {
		o.Rename = renamed
	}
	return o
}

// renamesOutsideDev finds a name that only expose.path could give.
func renamesOutsideDev(o hostdev.Offer) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(o.Rename)), func(to string) bool { return !strings.HasPrefix(to, "/dev/") })
}

// families are the names of nodes that can belong to one kernel device. A pattern's group is the number that they then share.
var families = []*regexp.Regexp{
	regexp.MustCompile(`^/dev/snd/[a-z]+C(\d+|\*|\?|\[.*?])`),
	regexp.MustCompile(`^/dev/dvb/adapter([^/]+)/`),
	regexp.MustCompile(`^/dev/dri/(?:card|renderD)()`),
	regexp.MustCompile(`^/dev/(?:sr|sg|n?st)()[\d*?[]`),
	regexp.MustCompile(`^/dev/(?:video|media)()[\d*?[]`),
}

// areSiblings goes by names alone.
func areSiblings(a, b string) bool {
	return slices.ContainsFunc(families, func(family *regexp.Regexp) bool {
		x, y := family.FindStringSubmatch(a), family.FindStringSubmatch(b)
		return x != nil && y != nil && x[1] == y[1]
	})
}

// namesItsCard is true where areSiblings is sure.
func namesItsCard(p string) bool {
	return strings.HasPrefix(p, "/dev/snd/") || strings.HasPrefix(p, "/dev/dvb/")
}

// leadsOnOneCard finds two groups that have become one unit.
func (u unit) leadsOnOneCard() (a, b string, found bool) {
	for i, a := range u.leads {
		for _, b := range u.leads[i+1:] {
			if a != b && namesItsCard(a) && areSiblings(a, b) {
				return a, b, true
			}
		}
	}
	return "", "", false
}

// isAuxiliary is true of nodes that unrelated devices have too, such as the control node of a card that cannot record.
var isAuxiliary = regexp.MustCompile(`^/dev/(snd/control|dri/card|sg|media)`).MatchString
