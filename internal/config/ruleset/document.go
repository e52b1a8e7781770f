package ruleset

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"

	"github.com/hwrules/hwrules/internal/config/devicedoc"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/expr"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/pkg/ruletest"
)

// Kinds are the kinds of document.
var Kinds = []string{device.Kind, rule.Kind, rule.WorkloadModeKind, rule.PoolKind}

// ID tells documents apart.
type ID struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Document is a document that is valid on its own. The field of its kind is set;
// a Pool with an rdmaMode also has the Rule generated from it.
type Document struct {
	ID
	Pos    diag.Position
	Device *device.Device
	// Rule lacks Requires and After, which depend on other documents.
	Rule *Rule
	Mode *Mode
	Pool *Pool

	fingerprint [sha256.Size]byte
	edition     string
	references  []reference
	// labelKeys holds whatever may be the key of a node label that the document reads.
	labelKeys []string
	groupPos  diag.Position
	// unresolved marks one that lacks a variable's value. It can be checked against others, but not evaluated.
	unresolved bool
}

// Equal reports whether two documents say the same, however they were typed.
func (d *Document) Equal(other *Document) bool {
	return other != nil && d.ID == other.ID && d.fingerprint == other.fingerprint
}

// Parse returns the documents of a file that have no errors.
func Parse(file string, data []byte) ([]*Document, diag.List) {
	return ParseFile(yamldoc.File{Name: file, Data: data}, nil)
}

// ParseFile is Parse for a file that may be unreadable. Documents equal to earlier ones keep their compiled programs.
func ParseFile(file yamldoc.File, earlier []*Document) ([]*Document, diag.List) {
	documents, diags := parseFile(file, earlier, false)
	return slices.DeleteFunc(documents, func(d *Document) bool { return d.unresolved }), diags
}

func parseFile(file yamldoc.File, earlier []*Document, stored bool) ([]*Document, diag.List) {
	if file.Err != nil {
		return nil, diag.List{{Position: diag.Position{File: file.Name}, Message: "cannot be read: " + file.Err.Error()}}
	}
	sources, diags := file.Documents()
	var documents []*Document
	var compiler expr.Compiler
	for _, source := range sources {
		if (len(diags) > yamldoc.MaxErrors || compiler.Work > maxWork) && diags.UnresolvedAsNotes().HasErrors() {
			break
		}
		// `hwrules import` leaves one beside its Devices for what is not about devices.
		if source.Kind == "NodeFeatureRule" {
			diags.Warnf(source.Pos, "a NodeFeatureRule is passed over here; give it to NFD with kubectl apply, or convert it with `hwrules import`")
			continue
		}
		// It may stand beside the rules that it tests, and only the command line reads it.
		if source.Kind == ruletest.Kind {
			continue
		}
		c := &checker{source: source, compiler: &compiler, document: &Document{ID: ID{source.Kind, source.Name}, Pos: source.Pos}}
		if file.Origin == yamldoc.RuleFile {
			c.checkApplied()
		} else {
			c.checkOffline()
		}
		if stored {
			c.excuseErrors()
		}
		diags = append(diags, c.diags.WithoutWarningsAtErrors()...)
		if c.diags.UnresolvedAsNotes().HasErrors() {
			continue
		}
		c.document.unresolved = c.diags.HasErrors()
		if i := slices.IndexFunc(earlier, c.document.Equal); i >= 0 {
			c.document.keepPrograms(earlier[i])
		}
		documents = append(documents, c.document)
	}
	return documents, truncateDiagnostics(diags)
}

func (d *Document) keepPrograms(earlier *Document) {
	if d.Rule != nil {
		d.Rule.When, d.Rule.Vars, d.Rule.Kernels = earlier.Rule.When, earlier.Rule.Vars, earlier.Rule.Kernels
		d.Rule.Healthy = earlier.Rule.Healthy
	}
	if d.Mode != nil {
		d.Mode.Choose = earlier.Mode.Choose
	}
}

func (c *checker) check() {
	d := c.document
	switch d.Kind {
	case device.Kind:
		d.Device, c.diags = devicedoc.Decode(c.source)
		if !c.diags.HasErrors() {
			c.fingerprint(d.Device.Spec)
		}
	case rule.Kind:
		r := new(rule.Rule)
		if c.decode(r) {
			d.Rule = c.rule(&r.Spec)
			c.fingerprint(r.Spec)
		}
	case rule.WorkloadModeKind:
		m := new(rule.WorkloadMode)
		if c.decode(m) {
			d.Mode = c.mode(&m.Spec)
			c.fingerprint(m.Spec)
		}
	case rule.PoolKind:
		p := new(rule.Pool)
		if c.decode(p) {
			d.Pool = c.pool(&p.Spec)
			d.Rule = rdmaRule(d.Pool)
			c.fingerprint(p.Spec)
		}
	default:
		if slices.Contains(yamldoc.Importable, d.Kind) {
			c.errorf(path{"kind"}, "a %s is not a hwrules document; convert it with `hwrules import`", d.Kind)
		} else {
			c.errorf(path{"kind"}, "unknown kind %q%s", d.Kind, cmp.Or(yamldoc.DidYouMean(d.Kind, []string{ruletest.Kind}), yamldoc.Expected(d.Kind, Kinds)))
		}
	}
}

func (c *checker) decode(into any) bool {
	c.diags = c.source.Decode(into)
	return !c.diags.HasErrors()
}

func (c *checker) fingerprint(content any) {
	data, err := json.Marshal(content)
	if err != nil {
		c.errorf(spec, "%v", err)
	}
	c.document.fingerprint = sha256.Sum256(data)
	c.document.edition = c.document.hashEdition()
}
