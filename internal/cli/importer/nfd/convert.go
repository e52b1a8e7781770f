// Package nfd turns Node Feature Discovery's rules into Devices that give the same labels.
package nfd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/nfdcustom"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
)

// Result is what one YAML document's rules become.
type Result struct {
	// Devices may share names.
	Devices []Imported
	// Modernized are the legacy rules that are not about devices, in the form that NFD now reads.
	Modernized []nfd.Rule
	// Notes name each rule that is left to NFD, and whatever will behave differently.
	Notes report.Log
	// leftLabels are those of the rules so far that stay with NFD.
	leftLabels map[string]string
}

// Imported is a Device and the place of the rule that it stands for.
type Imported struct {
	*device.Device
	At diag.Position
	// Rule is the rule's name, and Owner that of its NodeFeatureRule, if it is in one.
	Rule, Owner string
	// NamedForLabel says that the rule gave the label which the Device gives by its name. Any other name was made up.
	NamedForLabel bool
}

// Convert reports whether the document holds any of NFD's rules.
func Convert(file string, root *yaml.Node) (Result, bool) {
	nodes, diags := nfdcustom.Find(file, root)
	r := Result{Notes: report.Log{List: diags}, leftLabels: map[string]string{}}
	type currentRule struct {
		nfd.Rule
		at diag.Position
	}
	var current []currentRule
	referenced := map[string]bool{}
	for _, node := range nodes {
		if nfdcustom.IsLegacy(node) {
			r.legacy(file, node)
			continue
		}
		rule := currentRule{at: yamldoc.At(file, node)}
		diags := yamldoc.DecodeNode(file, expandShortForms(node), &rule.Rule)
		r.Notes.Note(diags)
		if !diags.HasErrors() {
			current = append(current, rule)
			addBackReferences(referenced, &rule.Rule)
		}
	}
	for _, rule := range current {
		r.current(rule.at, &rule.Rule, referenced)
	}
	if yamldoc.Text(yamldoc.Field(root, "kind")) == "NodeFeatureRule" {
		for i := range r.Devices {
			r.Devices[i].Owner = yamldoc.Text(yamldoc.Field(yamldoc.Field(root, "metadata"), "name"))
		}
	}
	return r, len(nodes)+len(diags) > 0
}

// Describe names a rule in the report.
func Describe(ruleName string) string { return fmt.Sprintf("NFD rule %q", ruleName) }

func (r *Result) legacy(file string, node *yaml.Node) {
	at := yamldoc.At(file, node)
	dev, rest, diags := nfdcustom.ConvertLegacy(file, node)
	r.Notes.Note(diags)
	r.add(at, rest.Name, dev)
	if len(rest.MatchOn) == 0 {
		return
	}
	rule := modernize(rest)
	if len(rule.MatchAny) < len(rest.MatchOn) {
		r.Notes.Warnf(at, "rule %q: an entry of matchOn is empty, and is left out", rest.Name)
	}
	if len(rule.MatchAny) > 0 {
		r.Modernized = append(r.Modernized, rule)
		r.Notes.Leavef(at, Describe(rest.Name), "it is not only about devices, so it is left to NFD, as a NodeFeatureRule to give to kubectl apply")
	}
}

func (r *Result) current(at diag.Position, rule *nfd.Rule, referenced map[string]bool) {
	var draft nfdcustom.Draft
	labels, err := staticLabels(rule, referenced)
	// If both fail, report why the conditions cannot be converted, which is the more useful reason.
	if matchErr := addAlternatives(&draft, at, rule); matchErr != nil {
		err = matchErr
	}
	// NFD's own rules override a Device, so a later rule can win only beside them.
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if earlier, given := r.leftLabels[key]; given && earlier != labels[key] && err == nil {
			err = fmt.Errorf("it overrides the label %q of an earlier rule that stays there", key)
		}
	}
	var dev *device.Device
	if err == nil {
		if dev = draft.Device(at, rule.Name, labels); dev == nil {
			err = errors.New("it can match no device")
		}
		r.Notes.Note(draft.Diags)
	}
	if err != nil {
		r.Notes.Leavef(at, Describe(rule.Name), "it is left to NFD, so keep it where it is: %v", err)
		for key, value := range rule.Labels {
			r.leftLabels[match.FullKey(key)] = value
		}
	}
	r.add(at, rule.Name, dev)
}

// add names the Device after its custom-<name> label if it has one, so that hasDevice(name) keeps its meaning.
func (r *Result) add(at diag.Position, ruleName string, dev *device.Device) {
	if dev == nil {
		return
	}
	imported := Imported{Device: dev, At: at, Rule: ruleName}
	for _, key := range slices.Sorted(maps.Keys(dev.Spec.Labels)) {
		if name, ok := strings.CutPrefix(key, label.DevicePrefix); ok && yamldoc.ValidName(name) && dev.Spec.Labels[key] == "true" {
			dev.Metadata.Name, imported.NamedForLabel = name, true
			delete(dev.Spec.Labels, key)
			break
		}
	}
	r.Devices = append(r.Devices, imported)
}
