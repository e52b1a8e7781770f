package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// render writes YAML as a person would. It goes through JSON, whose tags the types have, and keeps the fields' order.
func render[Spec any](doc document[Spec]) ([]byte, error) {
	data, err := json.Marshal(doc)
	if err != nil {
		return nil, err
	}
	roots, diags := yamldoc.Nodes("", notInYAML.ReplaceAllFunc(data, escape))
	if diags.HasErrors() {
		return nil, errors.New(diags[0].Message)
	}
	tidy(roots[0], false)
	out := bytes.NewBufferString("---\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(roots[0]), encoder.Close())
	return out.Bytes(), err
}

func escape(character []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(character)[0]) }

var (
	// JSON leaves these characters as they are, and YAML refuses them or takes them for a line's end.
	notInYAML = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)
	word      = regexp.MustCompile(`^[A-Za-z/][-\w./]*$`)
	// Ids keep their quotes against tools that read them as numbers, and so do YAML 1.1's booleans.
	ambiguous = regexp.MustCompile(`^(?i:[0-9a-f]+|y|n|yes|no|on|off)$`)
	// Kubernetes' and NFD's types write these even when they are empty.
	noise = []string{"resources", "metadata", "labelsTemplate", "varsTemplate"}
)

// tidy drops needless quotes and empty fields, and switches to block style.
// userKeys is true for a mapping whose keys are the user's own, such as labels, where an empty value must stay.
func tidy(n *yaml.Node, userKeys bool) {
	switch n.Kind {
	case yaml.ScalarNode:
		if word.MatchString(n.Value) && !ambiguous.MatchString(n.Value) {
			n.Style = 0
		}
		return
	case yaml.MappingNode:
		var kept []*yaml.Node
		for pair := range slices.Chunk(n.Content, 2) {
			key, value := pair[0], pair[1]
			empty := value.Value == "" && len(value.Content) == 0
			if yamldoc.IsNull(value) || !userKeys && empty && slices.Contains(noise, key.Value) {
				continue
			}
			tidy(key, false)
			tidy(value, key.Value == "labels" || key.Value == "matchLabels" || key.Value == "parameters")
			kept = append(kept, key, value)
		}
		n.Content, n.Style = kept, 0
	default:
		for _, item := range n.Content {
			tidy(item, false)
			if item.Kind != yaml.ScalarNode {
				n.Style = 0
			}
		}
	}
}
