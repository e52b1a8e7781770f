package yamldoc

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
)

// Mention is a name that a manifest or Helm values refer to.
type Mention struct {
	Name string
	Pos  diag.Position
}

const (
	shippedRulesKey = "shippedRules"
	unknownRules    = "%s is for Flux to substitute, so the rules that it names are left out here"
)

var hasShippedRules = regexp.MustCompile(`\b` + shippedRulesKey + `\W?\s*:`)

// ShippedRules returns the names that Helm values in the file turn on.
func (f File) ShippedRules() (names []Mention, diags diag.List) {
	f.visit(shippedRulesKey, func(v Value) {
		if Text(v.Key) != shippedRulesKey || IsNull(v.Node) {
			return
		}
		if Variable.MatchString(v.Value) {
			diags.Notef(v.src.at(v.Node), unknownRules, v.Value)
			return
		}
		if v.Kind != yaml.SequenceNode {
			diags.Errorf(v.src.at(v.Node), "%s is %s; expected a list, such as [coral-usb, zigbee]", shippedRulesKey, describe(v.Node))
			return
		}
		for _, item := range v.Content {
			switch name := withDefault.ReplaceAllString(Text(item), "$1"); {
			case item.Kind != yaml.ScalarNode:
				diags.Errorf(v.src.at(item), "found %s; expected the name of a shipped rule file", describe(item))
			case isEncryptedValue(item):
				diags.Notef(v.src.at(item), Encrypted)
			case Variable.MatchString(name):
				diags.Notef(v.src.at(item), unknownRules, name)
			default:
				names = append(names, Mention{name, v.src.at(item)})
			}
		}
	})
	return names, diags
}

// Requests returns the resources with that prefix which containers ask for, each once for a container.
// Charts keep a container's resources anywhere in their values, so any mapping with limits or requests counts.
func (f File) Requests(prefix string) []Mention {
	var requests []Mention
	f.visit(prefix, func(v Value) {
		var seen []string
		for _, field := range []string{"limits", "requests"} {
			amounts := Field(v.Node, field)
			if amounts == nil || amounts.Kind != yaml.MappingNode {
				continue
			}
			for pair := range slices.Chunk(amounts.Content, 2) {
				// In Helm values, null removes a default.
				name, isNone := pair[0].Value, IsNull(pair[1]) || pair[1].Value == "0"
				if strings.HasPrefix(name, prefix) && !isNone && !slices.Contains(seen, name) {
					requests, seen = append(requests, Mention{name, v.src.at(pair[0])}), append(seen, name)
				}
			}
		}
	})
	return requests
}

// Objects returns the manifests of one kind in an API group.
func (f File) Objects(group, kind string) []*yaml.Node {
	var objects []*yaml.Node
	f.visit(group, func(v Value) {
		if Text(Field(v.Node, "kind")) == kind && strings.HasPrefix(Text(Field(v.Node, "apiVersion")), group+"/") && Field(v.Node, "spec") != nil {
			objects = append(objects, v.Node)
		}
	})
	return objects
}

// visit calls do for every value of the file, and of the YAML in its texts. It parses only what holds the word, and leaves errors to Documents.
func (f File) visit(word string, do func(Value)) {
	r := &reader{}
	src := r.open(f.Name, f.Data)
	if src == nil || !bytes.Contains(src.text, []byte(word)) {
		return
	}
	var walk func([]Value)
	walk = func(values []Value) {
		for _, v := range values {
			do(v)
			if v.Kind != yaml.ScalarNode || (v.Key != nil && strings.Contains(v.Value, word)) {
				inside, _ := v.Inside()
				walk(inside)
			}
		}
	}
	walk(r.values(src, r.roots(src, src.text, inPlace), 0))
}
