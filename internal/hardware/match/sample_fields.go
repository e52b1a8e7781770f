package match

import (
	"regexp"
	regexpsyntax "regexp/syntax"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// sampleField fills in one field of a sample: examples turns a value from an entry into texts that a device could have,
// and set writes one of them to the device.
type sampleField struct {
	examples func(value string) []string
	set      func(d *sysfs.Device, text string)
}

// sampleFields is keyed by the field's name in FieldsOf. It lacks usb.interface, which selects a part of a device and not a kind of device.
var sampleFields = map[string]sampleField{
	"vendor":           {rangeEnds, func(d *sysfs.Device, text string) { d.Vendor = text }},
	"product":          {rangeEnds, func(d *sysfs.Device, text string) { d.Product = text }},
	"subsystemVendor":  {rangeEnds, func(d *sysfs.Device, text string) { d.SubsystemVendor = text }},
	"subsystemProduct": {rangeEnds, func(d *sysfs.Device, text string) { d.SubsystemProduct = text }},
	"class":            {classEnds, setClass},
	"serial":           {itself, func(d *sysfs.Device, text string) { d.Serial = text }},
	"port":             {itself, setAddress},
	"address":          {itself, setAddress},
	"physicalFunction": {itself, func(d *sysfs.Device, text string) { d.PhysFn = text }},
	"path":             {globExample, setAddress},
	"manufacturer":     {patternExample, func(d *sysfs.Device, text string) { d.Manufacturer = text }},
	"productName":      {patternExample, func(d *sysfs.Device, text string) { d.ProductName = text }},
	"compatible":       {itself, func(d *sysfs.Device, text string) { d.Compatible = []string{text} }},
}

func setAddress(d *sysfs.Device, text string) { d.Address = text }

func setClass(d *sysfs.Device, text string) {
	d.Class = text
	if d.Bus == sysfs.USB {
		d.SetUSBClass(text)
	}
}

func itself(value string) []string { return []string{value} }

// rangeEnds is enough to find an id in two ranges: if they overlap, one holds an end of the other.
func rangeEnds(value string) []string { return strings.Split(value, "-") }

func classEnds(value string) []string {
	ends := rangeEnds(value)
	for i := range ends {
		ends[i] = (ends[i] + "000000")[:6]
	}
	return ends
}

var wildcard = regexp.MustCompile(`[*?]|\[[^]]+]`)

func globExample(glob string) []string {
	return itself(wildcard.ReplaceAllStringFunc(glob, func(token string) string {
		if token[0] == '[' {
			return token[1:2]
		}
		return "0"
	}))
}

func patternExample(pattern string) []string {
	parsed, err := regexpsyntax.Parse(pattern, regexpsyntax.Perl)
	if err != nil {
		return nil
	}
	return itself(shortest(parsed))
}

// shortest takes the first of alternatives and the fewest repeats. It passes over anchors, so the text may not fit.
func shortest(re *regexpsyntax.Regexp) string {
	switch re.Op {
	case regexpsyntax.OpLiteral:
		return string(re.Rune)
	case regexpsyntax.OpCharClass:
		return string(re.Rune[:min(1, len(re.Rune))])
	case regexpsyntax.OpAnyChar, regexpsyntax.OpAnyCharNotNL:
		return "-"
	case regexpsyntax.OpAlternate, regexpsyntax.OpCapture, regexpsyntax.OpPlus:
		return shortest(re.Sub[0])
	case regexpsyntax.OpRepeat:
		return strings.Repeat(shortest(re.Sub[0]), re.Min)
	case regexpsyntax.OpConcat:
		var text strings.Builder
		for _, sub := range re.Sub {
			text.WriteString(shortest(sub))
		}
		return text.String()
	}
	return ""
}
