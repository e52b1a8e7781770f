package lint

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// ourResources is the only domain that is checked. In any other, another device plugin may offer what no rule does.
const ourResources = "hwrules.io/"

// RequestWarnings finds the pods in the files that ask for a resource which no rule offers.
// shipped has the rule files that could be turned on, by name.
func RequestWarnings(set *ruleset.Set, files []yamldoc.File, shipped map[string]yamldoc.File) diag.List {
	offered := map[string]bool{}
	for _, resource := range set.Resources() {
		offered[resource] = true
	}
	shippedOffers := sync.OnceValue(func() map[string]string { return filesByResource(shipped) })
	advice := map[string]string{}
	var diags diag.List
	for _, file := range files {
		for _, request := range file.Requests(ourResources) {
			// Flux fills in a variable later.
			if offered[request.Name] || strings.Contains(request.Name, "${") {
				continue
			}
			if advice[request.Name] == "" {
				advice[request.Name] = adviceFor(request.Name, set, shippedOffers())
			}
			diags.Warnf(request.Pos, "no rule offers %s, so this pod would stay Pending%s", request.Name, advice[request.Name])
		}
	}
	return diags
}

func filesByResource(shipped map[string]yamldoc.File) map[string]string {
	names := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(shipped)) {
		documents, _ := ruleset.ParseFile(shipped[name], nil) // Tests keep the shipped files free of errors.
		for _, d := range documents {
			if d.Rule != nil && d.Rule.Spec.Expose != nil {
				resource := ruleset.Resource(d.Rule.Spec.Expose)
				names[resource] = cmp.Or(names[resource], name)
			}
		}
	}
	return names
}

func adviceFor(resource string, set *ruleset.Set, shippedOffers map[string]string) string {
	if r := set.Rule(path.Base(resource)); r != nil && r.Spec.Expose != nil {
		return fmt.Sprintf("; did you mean %q, which rule %s offers?", ruleset.Resource(r.Spec.Expose), r.Name)
	}
	if file, ok := shippedOffers[resource]; ok {
		return fmt.Sprintf("; add %s to the chart's shippedRules", file)
	}
	if suggestion := DidYouMeanResource(resource, set.Resources()); suggestion != "" {
		return suggestion
	}
	if meant := nearest(resource, slices.Sorted(maps.Keys(shippedOffers))); meant != "" {
		return fmt.Sprintf("; did you mean %q, with %s in the chart's shippedRules?", meant, shippedOffers[meant])
	}
	return "; write a Rule that exposes the device, as `hwrules adopt` does"
}

// DidYouMeanResource is yamldoc.DidYouMean for the name of a resource.
func DidYouMeanResource(resource string, offered []string) string {
	if meant := nearest(resource, offered); meant != "" {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return ""
}

// nearest leaves out the domains, which would make any two short names look alike.
func nearest(resource string, candidates []string) string {
	var names []string
	for _, candidate := range candidates {
		names = append(names, path.Base(candidate))
	}
	if i := slices.Index(names, yamldoc.Nearest(path.Base(resource), names)); i >= 0 {
		return candidates[i]
	}
	return ""
}
