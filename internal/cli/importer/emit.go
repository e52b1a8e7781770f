package importer

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/hwrules/hwrules/internal/cli/importer/nfd"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/nfdcustom"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/rules"
)

type document[Spec any] struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   device.Metadata `json:"metadata"`
	Spec       Spec            `json:"spec"`
}

var shipped = sync.OnceValue(rules.Devices)

func (im *importer) device(d nfd.Imported) {
	name := d.Metadata.Name
	if taken, ok := im.written[id{device.Kind, name}]; ok && taken != fingerprint(d.Spec) && d.NamedForLabel {
		// The name is taken, so rename the Device and give it the old name's label explicitly.
		// The new name gets a prefix, because with only a suffix its own label could be that of another rule.
		labels := map[string]string{label.DevicePrefix + name: "true"}
		maps.Copy(labels, d.Spec.Labels)
		d.Spec.Labels, name = labels, nfdcustom.NamePrefix+strings.TrimPrefix(name, nfdcustom.NamePrefix)
	}
	im.converted(d.At, nfd.Describe(d.Rule), device.Kind, emit(im, d.At, device.Kind, name, d.Spec))
}

// emit adds a document under a name that is valid and free, and returns that name, or "" after an error.
// A repeat of an earlier document is not added again.
func emit[Spec any](im *importer, at diag.Position, kind, wanted string, spec Spec) string {
	if len(im.written) >= yamldoc.MaxDocuments {
		im.log.Errorf(at, "the input gives more than %d documents; import it in parts", yamldoc.MaxDocuments)
		return ""
	}
	name, content := validName(wanted, ""), fingerprint(spec)
	for n := 2; im.written[id{kind, name}] != ""; n++ {
		if im.written[id{kind, name}] == content {
			return name
		}
		name = validName(wanted, "-"+strconv.Itoa(n))
	}
	data, err := render(document[Spec]{device.APIVersion, kind, device.Metadata{Name: name}, spec})
	if err != nil {
		im.log.Errorf(at, "this cannot be written as a %s: %v", kind, err)
		return ""
	}
	if _, diags := ruleset.Parse(at.File, data); diags.HasErrors() {
		for _, d := range diags {
			if !d.Warning {
				im.log.Errorf(at, "this does not make a valid %s: %s", kind, d.Message)
			}
		}
		return ""
	}
	if name != wanted {
		im.log.Warnf(at, "%q becomes the %s %s, since names are unique DNS labels of at most %d characters", wanted, kind, name, yamldoc.MaxNameLength)
	}
	im.written[id{kind, name}] = content
	im.write(id{kind, name}, at, data)
	return name
}

func fingerprint[Spec any](spec Spec) string {
	data, _ := json.Marshal(spec) // render reports a failure
	return string(data)
}

var notInNames = regexp.MustCompile(`[^-a-z0-9]+`)

func validName(wanted, suffix string) string {
	name := strings.Trim(notInNames.ReplaceAllString(strings.ToLower(wanted), "-"), "-")
	name = strings.TrimRight(name[:min(len(name), yamldoc.MaxNameLength-len(suffix))], "-")
	return cmp.Or(name, "imported") + suffix
}
