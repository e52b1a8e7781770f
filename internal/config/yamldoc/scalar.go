package yamldoc

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// booleans are YAML 1.1's, which kubectl accepts too.
var booleans = map[string]bool{
	"true": true, "yes": true, "y": true, "on": true,
	"false": false, "no": false, "n": false, "off": false,
}

var zeroPadded = regexp.MustCompile(`^[-+]?0\d+$`)

func (d *decoder) scalar(n *yaml.Node, v reflect.Value, name string) {
	switch {
	case v.Kind() == reflect.String:
		if n.Kind != yaml.ScalarNode {
			d.mismatch(n, name, "text (quote it if it holds ': ' or starts with a bracket)")
		}
		v.SetString(n.Value)
	case v.Kind() == reflect.Bool:
		value, ok := booleans[strings.ToLower(n.Value)]
		if !ok {
			d.mismatch(n, name, "true or false")
		}
		v.SetBool(value)
	case v.Kind() == reflect.Int && zeroPadded.MatchString(n.Value):
		// hwrules' own numbers are plain ints. A priority of 010 is 10 to its author, and 8 to YAML.
		d.mismatch(n, name, "a whole number without leading zeros, which YAML reads as octal")
	case v.CanInt():
		// Base 0, because file modes are written in octal.
		value, err := strconv.ParseInt(n.Value, 0, v.Type().Bits())
		if err != nil {
			d.mismatch(n, name, fmt.Sprintf("a whole number that fits %d bits", v.Type().Bits()))
		}
		v.SetInt(value)
	default:
		d.viaJSON(n, v, name)
	}
}

// DecodesItself reports whether a type has a JSON form of its own, as Kubernetes' quantities and durations do.
func DecodesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// formats describes types whose own errors would speak of JSON.
var formats = map[string]string{
	"Duration":    "a duration with a unit, such as 90s or 10m",
	"Quantity":    "a quantity such as 1, 500m or 64Mi",
	"IntOrString": "a whole number or text",
}

// maxQuantity keeps numbers such as 1e999999999, which take minutes to round, away from Quantity's parser.
const maxQuantity = 32

func (d *decoder) viaJSON(n *yaml.Node, v reflect.Value, name string) {
	format, known := formats[v.Type().Name()]
	if v.Type().Name() == "Quantity" && !isSmallQuantity(n.Value) {
		d.mismatch(n, name, format)
		return
	}
	data, err := json.Marshal(jsonValue(n))
	if err == nil {
		err = json.Unmarshal(data, v.Addr().Interface())
	}
	if err != nil && known {
		d.mismatch(n, name, format)
	} else if err != nil {
		d.errorf(n, "%s is invalid: %v", name, err)
	}
}

func isSmallQuantity(quantity string) bool {
	_, exponent, _ := strings.Cut(strings.ToLower(quantity), "e")
	return len(quantity) <= maxQuantity && len(strings.TrimLeft(exponent, "+-")) <= 2
}

// jsonValue turns a tree into what encoding/json writes. Numbers keep their digits.
func jsonValue(n *yaml.Node) any {
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.MappingNode:
		entries := map[string]any{}
		for i := 0; i < len(n.Content); i += 2 {
			entries[n.Content[i].Value] = jsonValue(n.Content[i+1])
		}
		return entries
	case n.Kind == yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			items[i] = jsonValue(item)
		}
		return items
	case tag == "!!null":
		return nil
	case tag == "!!bool":
		return booleans[strings.ToLower(n.Value)]
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(n.Value)):
		return json.Number(n.Value)
	}
	return n.Value
}
