package match

import (
	"fmt"
	"path"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/pkg/device"
)

// Field ties a field of an entry to what it is compared with.
// The compiler and package devicedoc's checks share this table, so they cannot disagree.
type Field struct {
	Name   string
	Values *device.Values
	Syntax Syntax
	// fits reports whether the test accepts what the device has for this field.
	fits func(d *sysfs.Device, accepts test) bool
}

type test = func(string) bool

// Syntax turns one value into its canonical spelling and its test.
type Syntax func(value string) (string, test, error)

// FieldsOf returns an entry's bus, and the fields of that bus.
func FieldsOf(m *device.Match) (sysfs.Bus, []Field) {
	id := idFormat16.syntax
	vendor := func(d *sysfs.Device, t test) bool { return t(d.Vendor) }
	product := func(d *sysfs.Device, t test) bool { return t(d.Product) }
	address := func(d *sysfs.Device, t test) bool { return t(d.Address) }
	switch {
	case m.USB != nil:
		u := m.USB
		return sysfs.USB, []Field{
			{"vendor", &u.Vendor, id, vendor},
			{"product", &u.Product, id, product},
			{"device", &u.Device, id, product},
			{"class", &u.Class, usbClass.syntax, anyUSBClass},
			{"serial", &u.Serial, Exact, func(d *sysfs.Device, t test) bool { return t(d.Serial) }},
			{"port", &u.Port, Exact, address},
			{"manufacturer", &u.Manufacturer, caseInsensitive, func(d *sysfs.Device, t test) bool { return t(d.Manufacturer) }},
			{"productName", &u.ProductName, caseInsensitive, func(d *sysfs.Device, t test) bool { return t(d.ProductName) }},
			{"interface", &u.Interface, interfaceNumber, anyInterface},
		}
	case m.PCI != nil:
		p := m.PCI
		return sysfs.PCI, []Field{
			{"vendor", &p.Vendor, id, vendor},
			{"product", &p.Product, id, product},
			{"device", &p.Device, id, product},
			{"class", &p.Class, pciClass.syntax, func(d *sysfs.Device, t test) bool { return t(d.Class) }},
			{"subsystemVendor", &p.SubsystemVendor, id, func(d *sysfs.Device, t test) bool { return t(d.SubsystemVendor) }},
			{"subsystemProduct", &p.SubsystemProduct, id, func(d *sysfs.Device, t test) bool { return t(d.SubsystemProduct) }},
			{"address", &p.Address, Exact, address},
			{"physicalFunction", &p.PhysicalFunction, Exact, func(d *sysfs.Device, t test) bool { return t(d.PhysFn) }},
		}
	case m.Platform != nil:
		return sysfs.Platform, []Field{{"compatible", &m.Platform.Compatible, Exact, anyCompatible}}
	case m.Dev != nil:
		return sysfs.Dev, []Field{{"path", &m.Dev.Path, devGlob, address}}
	}
	return "", nil
}

func anyUSBClass(d *sysfs.Device, accepts test) bool {
	return accepts(d.Class+d.Subclass+d.Protocol) ||
		slices.ContainsFunc(d.Interfaces, func(in sysfs.Interface) bool { return accepts(in.Class + in.Subclass + in.Protocol) })
}

func anyInterface(d *sysfs.Device, accepts test) bool {
	return slices.ContainsFunc(d.Interfaces, func(in sysfs.Interface) bool { return accepts(strconv.Itoa(in.Number)) })
}

func anyCompatible(d *sysfs.Device, accepts test) bool {
	return slices.ContainsFunc(d.Compatible, accepts)
}

func (f idFormat) syntax(value string) (string, test, error) {
	r, err := f.parse(value)
	return r.String(), r.Contains, err
}

// Exact is the Syntax of plain text.
func Exact(value string) (string, test, error) {
	return value, func(s string) bool { return s == value }, nil
}

// interfaceNumber is decimal, as lsusb prints it.
func interfaceNumber(value string) (string, test, error) {
	number, err := strconv.ParseUint(value, 10, 8)
	if err != nil {
		return "", nil, fmt.Errorf("%q is not an interface's number; expected 0 to 255", value)
	}
	return Exact(strconv.FormatUint(number, 10))
}

func devGlob(value string) (string, test, error) {
	if err := CheckDevGlob(value); err != nil {
		return "", nil, err
	}
	return value, func(nodePath string) bool { return sysfs.FitsGlob(value, nodePath) }, nil
}

// CheckDevGlob says why a text is not the path of a device node, nor a glob of such paths.
func CheckDevGlob(glob string) error {
	if !strings.HasPrefix(glob, "/dev/") || path.Clean(glob) != glob {
		return fmt.Errorf("%q is not a device node's path; expected one such as /dev/net/tun, or /dev/snd/* for a directory's nodes", glob)
	}
	if _, err := path.Match(glob, ""); err != nil {
		return fmt.Errorf("%q is not a glob; expected *, ? and closed [ranges]", glob)
	}
	return nil
}

// Pattern compiles only when first used, so that checking a Device that is too large takes no memory.
func Pattern(value string) (string, test, error) {
	if _, err := syntax.Parse(value, syntax.Perl); err != nil {
		return "", nil, fmt.Errorf("%q is not a regular expression: %w", value, err)
	}
	compile := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(value) })
	return value, func(s string) bool { return compile().MatchString(s) }, nil
}

func caseInsensitive(value string) (string, test, error) {
	_, accepts, err := Pattern("(?i)" + value)
	if err != nil {
		// Report the author's text, without the flag.
		if _, _, plain := Pattern(value); plain != nil {
			err = plain
		}
	}
	return value, accepts, err
}

// anyOf compiles a list. Without values, it accepts everything.
func anyOf(values device.Values, parse Syntax) (test, error) {
	tests := make([]test, len(values))
	for i, value := range values {
		var err error
		_, tests[i], err = parse(value)
		if err != nil {
			return nil, err
		}
	}
	return func(s string) bool {
		return len(tests) == 0 || slices.ContainsFunc(tests, func(accepts test) bool { return accepts(s) })
	}, nil
}
