// Package testcase reads the cases of RuleTests, makes up their nodes, and compares what those get with what is expected.
package testcase

import (
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hwrules/hwrules/internal/cli/lint"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/ruletest"
)

// Case is a valid case of a RuleTest.
type Case struct {
	ruletest.Case
	// Test is the RuleTest's name.
	Test string
	Pos  diag.Position

	hardware []sysfs.Device
}

// Parse returns the cases in the files. It reports only what is wrong with a RuleTest, and leaves the rest to package ruleset.
func Parse(files []yamldoc.File) ([]Case, diag.List) { return ParseFor(nil, files) }

// ParseFor also checks what the cases expect against the documents that they test. set is nil if those are not at hand.
func ParseFor(set *ruleset.Set, files []yamldoc.File) ([]Case, diag.List) {
	var cases []Case
	var diags diag.List
	deviceLabels := sync.OnceValue(func() (keys []string) {
		for _, d := range set.AllDevices() {
			keys = append(keys, match.LabelKeys(d)...)
		}
		return keys
	})
	for _, file := range files {
		documents, _ := file.Documents()
		for _, document := range documents {
			if document.Kind == ruletest.Kind {
				p := &parser{document: document, set: set, deviceLabels: deviceLabels}
				cases, diags = append(cases, p.cases()...), append(diags, p.diags...)
			}
		}
	}
	return cases, diags
}

type parser struct {
	document     *yamldoc.Document
	diags        diag.List
	set          *ruleset.Set
	deviceLabels func() []string
}

// path holds the keys and indexes that lead to a value.
type path []any

func (at path) in(steps ...any) path { return slices.Concat(at, steps) }

func (p *parser) errorf(at path, format string, args ...any) {
	p.diags.Errorf(p.document.At(at...), format, args...)
}

func (p *parser) cases() []Case {
	var test ruletest.RuleTest
	if p.diags = p.document.Decode(&test); p.diags.HasErrors() {
		return nil
	}
	if len(test.Spec.Cases) == 0 {
		p.errorf(path{"spec", "cases"}, "the RuleTest has no cases")
	}
	var cases []Case
	for i, written := range test.Spec.Cases {
		at := path{"spec", "cases", i}
		c := Case{Case: written, Test: p.document.Name, Pos: p.document.At(at...)}
		if c.Name == "" {
			p.errorf(at, "the case has no name")
		}
		if e := c.Expect; e.Rules == nil && e.Held == nil && e.Unhealthy == nil && e.Faulty == nil && e.Images == nil && e.Pools == nil && len(e.Modes)+len(e.Labels)+len(e.Resources) == 0 {
			p.errorf(at.in("expect"), "the case expects nothing; give expect some rules, held, unhealthy, faulty, images, pools, modes, labels or resources")
		}
		p.checkLabels(at.in("node", "labels"), c.Node.Labels)
		p.checkLabels(at.in("expect", "labels"), c.Expect.Labels)
		if p.set != nil {
			p.checkNames(at.in("expect"), written)
		}
		for j, d := range c.Devices {
			c.hardware = append(c.hardware, p.device(at.in("devices", j), d, j+1))
		}
		cases = append(cases, c)
	}
	return cases
}

// checkNames refuses a mode, a resource or a Device's label that no document gives. A case that expects its absence could never fail.
func (p *parser) checkNames(at path, c ruletest.Case) {
	for _, name := range sortedKeys(c.Expect.Modes) {
		switch mode, value := p.set.Mode(name), c.Expect.Modes[name]; {
		case mode == nil:
			var names []string
			for _, known := range p.set.Modes {
				names = append(names, known.Name)
			}
			p.diags.Errorf(p.document.AtKey(at.in("modes", name)...), "no WorkloadMode is named %q%s", name, yamldoc.DidYouMean(name, names))
		case value != "" && !slices.Contains(mode.Spec.Values, value):
			p.errorf(at.in("modes", name), "WorkloadMode %q has no value %q%s", name, value, yamldoc.Expected(value, mode.Spec.Values))
		}
	}
	for _, name := range sortedKeys(c.Expect.Resources) {
		if offered := p.set.Resources(); !slices.Contains(offered, name) {
			p.diags.Errorf(p.document.AtKey(at.in("resources", name)...), "no rule offers %s%s", name, lint.DidYouMeanResource(name, offered))
		}
	}
	for _, key := range sortedKeys(c.Expect.Labels) {
		if _, given := c.Node.Labels[key]; !given && strings.HasPrefix(key, label.DevicePrefix) && !slices.Contains(p.deviceLabels(), key) {
			p.diags.Errorf(p.document.AtKey(at.in("labels", key)...), "no Device gives the label %s%s", key, yamldoc.DidYouMean(key, p.deviceLabels()))
		}
	}
}

func (p *parser) checkLabels(at path, labels map[string]string) {
	for _, key := range sortedKeys(labels) {
		if problems := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])); len(problems) > 0 {
			p.errorf(at.in(key), "%s=%s is not a valid label: %s", key, labels[key], problems[0])
		} else if label.WrittenByController(key) {
			p.errorf(at.in(key), "%s is written by the controller; check the rules and modes instead", key)
		}
	}
}

// hex returns an id as sysfs spells it. A class may be given by its first digits.
func (p *parser) hex(at path, text string, lengths ...int) string {
	id := strings.TrimPrefix(strings.ToLower(text), "0x")
	longest := slices.Max(lengths)
	if !slices.Contains(lengths, len(id)) || strings.Trim(id, "0123456789abcdef") != "" {
		p.errorf(at, "%s is %q; expected %d hex digits, as `hwrules scan` shows them", at[len(at)-1], text, longest)
		return ""
	}
	return id + strings.Repeat("0", longest-len(id))
}
