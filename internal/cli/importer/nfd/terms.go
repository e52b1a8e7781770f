package nfd

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/nfdcustom"
	"github.com/hwrules/hwrules/pkg/device"
)

// errNever marks an alternative that NFD could never match.
var errNever = errors.New("an alternative can match no device, and is left out")

// addAlternatives adds an entry for matchFeatures together with each element of matchAny.
// An error says what a Device cannot express.
func addAlternatives(draft *nfdcustom.Draft, at diag.Position, rule *nfd.Rule) error {
	alternatives := rule.MatchAny
	if len(alternatives) == 0 {
		alternatives = []nfd.MatchAnyElem{{}}
	}
	budget := nfdcustom.MaxTerms
	for _, alternative := range alternatives {
		c := conjunction{draft: draft, at: at}
		var never bool
		for _, term := range slices.Concat(rule.MatchFeatures, alternative.MatchFeatures) {
			budget--
			for _, e := range expressions(term) {
				budget -= max(1, len(e.Value)/10)
			}
			if budget < 0 {
				return fmt.Errorf("it comes to more than %d conditions", nfdcustom.MaxTerms)
			}
			if err := c.add(term); errors.Is(err, errNever) {
				never = true
			} else if err != nil {
				return err
			}
		}
		switch {
		case never:
			draft.Diags.Warnf(at, "rule %q: %v", rule.Name, errNever)
		case len(c.devices) == 0:
			return errors.New("it can match without any USB or PCI device")
		default:
			draft.Add(at, c.devices, c.node)
		}
	}
	return nil
}

// conjunction is terms that must all hold.
type conjunction struct {
	draft   *nfdcustom.Draft
	at      diag.Position
	devices []device.Match
	node    device.Match
}

func (c *conjunction) add(term nfd.FeatureMatcherTerm) error {
	feature := strings.ToLower(term.Feature)
	convert, known := map[string]func(nfd.FeatureMatcherTerm) error{
		"pci.device": c.pci, "usb.device": c.usb, "system.name": c.nodeName,
		"kernel.loadedmodule": c.modules, "kernel.enabledmodule": c.modules,
	}[feature]
	switch {
	case feature == backReference:
		return fmt.Errorf("it reads other rules through %s, so keep those too", backReference)
	case !known:
		return fmt.Errorf("%q is not about devices", term.Feature)
	case term.MatchName != nil:
		return errors.New("a Device has nothing like matchName")
	case term.MatchExpressions == nil || len(*term.MatchExpressions) == 0:
		return fmt.Errorf("its %s term has no matchExpressions", feature)
	}
	return convert(term)
}

func (c *conjunction) modules(term nfd.FeatureMatcherTerm) error {
	for name, e := range expressions(term) {
		if e.Op != nfd.MatchExists || len(e.Value) > 0 || name == "" {
			return unsupported(term, name, e)
		}
		if name = strings.ReplaceAll(name, "-", "_"); !slices.Contains(c.node.Modules, name) {
			c.node.Modules = append(c.node.Modules, name)
		}
	}
	return nil
}

func (c *conjunction) nodeName(term nfd.FeatureMatcherTerm) error {
	invalid := func(pattern string) bool {
		_, err := regexp.Compile(pattern)
		return err != nil
	}
	for name, e := range expressions(term) {
		switch {
		case name != "nodename" || len(e.Value) == 0 || slices.Contains(e.Value, ""):
			return unsupported(term, name, e)
		case e.Op == nfd.MatchIn && c.node.NodeName == nil:
			c.node.NodeName = device.Values(e.Value)
		case e.Op == nfd.MatchInRegexp && c.node.NodeNamePattern == nil && !slices.ContainsFunc(e.Value, invalid):
			c.node.NodeNamePattern = device.Values(e.Value)
		default:
			return unsupported(term, name, e)
		}
	}
	return nil
}

func unsupported(term nfd.FeatureMatcherTerm, name string, e nfd.MatchExpression) error {
	return fmt.Errorf("a Device cannot test %q of %s with op %q and value %q", name, term.Feature, e.Op, []string(e.Value))
}

// expressions yields a term's expressions by name. NFD reads a name without one as Exists.
func expressions(term nfd.FeatureMatcherTerm) iter.Seq2[string, nfd.MatchExpression] {
	return func(yield func(string, nfd.MatchExpression) bool) {
		if term.MatchExpressions == nil {
			return
		}
		for _, name := range slices.Sorted(maps.Keys(*term.MatchExpressions)) {
			e := nfd.MatchExpression{Op: nfd.MatchExists}
			if given := (*term.MatchExpressions)[name]; given != nil {
				e = *given
			}
			if !yield(name, e) {
				return
			}
		}
	}
}
