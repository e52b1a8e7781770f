package change

import (
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Matches holds the hardware that each of a rule's Devices matches, by the Device's name.
type Matches map[string][]sysfs.Device

// Match scans once for some of a spec's Devices. It also returns all that the scan has seen.
func Match(scanner *sysfs.Scanner, spec protocol.Spec, node string, names []string) (Matches, []sysfs.Device, error) {
	if len(names) == 0 {
		return nil, nil, nil
	}
	matchers := map[string]*match.Matcher{}
	for _, name := range names {
		matcher, err := spec.Matcher(name)
		if err != nil {
			return nil, nil, err
		}
		matchers[name] = matcher
	}
	result := scanner.Scan(match.Scope(slices.Collect(maps.Values(matchers))...))
	if err := result.Err(); err != nil {
		return nil, nil, err
	}
	found := Matches{}
	for name, matcher := range matchers {
		found[name] = matcher.Devices(result.Devices, node)
	}
	return found, result.Devices, nil
}
