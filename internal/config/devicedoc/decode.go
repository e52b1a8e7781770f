// Package devicedoc reads and checks Device documents. It uses no Kubernetes types, because the feature source links it.
package devicedoc

import (
	"bytes"
	"encoding/json"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
)

// Decode reads and checks a Device document. The Device is nil if there are errors.
func Decode(doc *yamldoc.Document) (*device.Device, diag.List) {
	d := new(device.Device)
	diags := doc.Decode(d)
	if diags.HasErrors() {
		explainSplitKeys(doc.Node, diags)
		// Skip Check, which would report a misspelt field a second time, as a missing one.
		return nil, diags
	}
	diags = append(diags, Check(d, doc.At)...).WithoutWarningsAtErrors()
	if !diags.HasErrors() && !survivesJSON(d) {
		diags.Errorf(doc.Pos, "the Device holds a control character, or is too large, and cannot be handed to the nodes; remove escapes such as \\x7f")
	}
	if diags.HasErrors() {
		return nil, diags
	}
	return d, diags
}

// survivesJSON reports whether the Device can be read back as YAML after it is written as JSON.
// The controller hands all Devices to the source in one such file, so one bad Device would break them all.
// JSON leaves some characters bare that YAML accepts only as escapes.
func survivesJSON(d *device.Device) bool {
	data, err := json.Marshal(d)
	_, diags := yamldoc.Nodes("", data)
	return err == nil && !diags.HasErrors() && !bytes.ContainsRune(data, '\u0085')
}

// Parse returns a file's valid Devices, and passes over the other kinds of document.
func Parse(file string, data []byte) ([]*device.Device, diag.List) {
	docs, diags := yamldoc.Parse(file, data)
	var devices []*device.Device
	steps := 0
	for _, doc := range docs {
		if doc.Kind != device.Kind {
			// Report a misspelt kind, or the Device would look as if it had been deleted.
			if hint := yamldoc.DidYouMean(doc.Kind, []string{device.Kind}); hint != "" && doc.Lookup("spec", "match") != nil {
				diags.Errorf(doc.At("kind"), "unknown kind %q%s", doc.Kind, hint)
			}
			continue
		}
		d, found := Decode(doc)
		diags = append(diags, found...)
		if d == nil {
			continue
		}
		steps += PatternSteps(d)
		if steps > MaxPatternSteps {
			diags.Errorf(doc.Pos, TooManyPatternSteps, steps, MaxPatternSteps)
			break
		}
		devices = append(devices, d)
	}
	return devices, diags
}
