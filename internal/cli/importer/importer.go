// Package importer turns files written for NFD, KMM, the SR-IOV operator and device plugins, and pods that reach devices by themselves, into hwrules' documents.
package importer

import (
	"cmp"
	"slices"

	nfdapi "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/hwrules/hwrules/internal/cli/importer/gdp"
	"github.com/hwrules/hwrules/internal/cli/importer/intel"
	"github.com/hwrules/hwrules/internal/cli/importer/kmm"
	"github.com/hwrules/hwrules/internal/cli/importer/nfd"
	"github.com/hwrules/hwrules/internal/cli/importer/pods"
	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/cli/importer/sriov"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
)

// Result holds YAML in which every document begins with ---, and an account of the input.
type Result struct {
	// Documents are hwrules' own, and valid.
	Documents []byte
	// NodeFeatureRule holds the legacy rules that are not about devices, if there are any.
	NodeFeatureRule []byte
	// Notes are errors, and warnings of what will behave differently.
	Notes     diag.List
	Converted []report.Converted
	// Left has everything that was not carried over, the errors too.
	Left    []report.Left
	Changes []report.Change
}

type importer struct {
	Result
	log report.Log
	// written holds the spec of each document written so far, as JSON.
	written map[id]string
	origins []origin
	served  []served
	// exposed names the Device that was written for each list of entries.
	exposed map[string]string

	// The rest is gathered from all files before any of it is converted.
	nfdDevices  []nfd.Imported
	nfdRules    []nfdapi.Rule
	objects     []object
	dockerfiles kmm.Dockerfiles
	operator    sriov.Operator
	plugins     gdp.Inputs
	intel       intel.Inputs
	pods        pods.Inputs
}

type id struct{ kind, name string }

// Options say what the files may leave open.
type Options struct {
	// DeviceDomain is the domain of generic-device-plugin's resources, where the files set none.
	DeviceDomain string
}

// Import is Options.Import with the defaults.
func Import(files []yamldoc.File) Result { return Options{}.Import(files) }

// Import converts what it can. An error in one rule or document does not stop the others from being converted.
func (o Options) Import(files []yamldoc.File) Result {
	im := &importer{written: map[id]string{}, exposed: map[string]string{}, dockerfiles: kmm.Dockerfiles{}}
	for _, file := range files {
		im.read(file)
	}
	for _, d := range nfd.Rank(im.nfdDevices) {
		im.device(d)
	}
	im.operators()
	im.genericPlugins(o.DeviceDomain)
	im.podRules(im.intelPlugins())
	if len(im.nfdRules) > 0 {
		var err error
		im.NodeFeatureRule, err = render(document[nfdapi.NodeFeatureRuleSpec]{
			nfdapi.SchemeGroupVersion.String(), "NodeFeatureRule", device.Metadata{Name: "legacy-rules"}, nfdapi.NodeFeatureRuleSpec{Rules: im.nfdRules},
		})
		if err != nil {
			im.log.Errorf(diag.Position{File: files[0].Name}, "writing the NodeFeatureRule: %v", err)
		}
	}
	im.checkOutput()
	return im.account()
}

// converted takes "" for the name of a document that could not be written.
func (im *importer) converted(at diag.Position, what, kind, name string) {
	if name != "" {
		im.Converted = append(im.Converted, report.Converted{At: at, What: what, Into: kind + " " + name})
	}
}

func (im *importer) account() Result {
	for _, note := range im.log.List {
		if !note.Warning {
			im.log.Leavef(note.Position, "an error", "%s", note.Message)
		}
	}
	im.Notes = distinctByLine(im.log.List, func(d diag.Diagnostic) diag.Position { return d.Position })
	im.Left = distinctByLine(im.log.Left, func(l report.Left) diag.Position { return l.At })
	im.Converted = distinctByLine(im.Converted, func(c report.Converted) diag.Position { return c.At })
	im.Changes = distinctByLine(im.Changes, func(c report.Change) diag.Position { return c.At })
	return im.Result
}

// distinctByLine drops repeats, since a condition shared by several alternatives is reported by each.
func distinctByLine[T comparable](all []T, at func(T) diag.Position) []T {
	var distinct []T
	seen := map[T]bool{}
	for _, item := range all {
		if !seen[item] {
			seen[item] = true
			distinct = append(distinct, item)
		}
	}
	slices.SortStableFunc(distinct, func(a, b T) int { return cmp.Or(cmp.Compare(at(a).File, at(b).File), at(a).Line-at(b).Line) })
	return distinct
}
