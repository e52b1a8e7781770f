package match

import (
	"fmt"
	"slices"
	"strings"
)

// idFormat says how many hex digits a kind of id has.
type idFormat struct {
	widths []int
	// padded says that fewer digits than the first width have lost their leading zeros.
	padded   bool
	expected string
}

var (
	idFormat16 = idFormat{[]int{4}, true, "4 hex digits, such as 1cf1"}
	usbClass   = idFormat{[]int{2, 4, 6}, true, "a USB class of 2, 4 or 6 hex digits, such as 03 or e00101"}
	pciClass   = idFormat{[]int{2, 4, 6}, false, "a PCI class of 2, 4 or 6 hex digits, such as 0300"}
)

// IDRange holds the ids that begin with anything from Low to High.
// Both have the same width, so text order is number order.
type IDRange struct{ Low, High string }

func (r IDRange) String() string {
	if r.Low == r.High {
		return r.Low
	}
	return r.Low + "-" + r.High
}

func (r IDRange) Contains(id string) bool {
	n := len(r.Low)
	return len(id) >= n && r.Low <= id[:n] && id[:n] <= r.High
}

// ParseID reads a vendor or a product, or a range of them.
func ParseID(text string) (IDRange, error) { return idFormat16.parse(text) }

// ParsePCIClass reads a class, or a range of them.
func ParsePCIClass(text string) (IDRange, error) { return pciClass.parse(text) }

func (f idFormat) parse(text string) (IDRange, error) {
	low, high, isRange := strings.Cut(text, "-")
	if !isRange {
		high = low
	}
	r := IDRange{f.digits(low), f.digits(high)}
	if r.Low == "" || len(r.Low) != len(r.High) {
		if strings.Contains(text, ":") {
			return r, fmt.Errorf("%q is two ids; write the first under vendor and the second under product", text)
		}
		return r, fmt.Errorf("%q is not an id; expected %s", text, f.expected)
	}
	if r.Low > r.High {
		return r, fmt.Errorf("the range %q is empty; write its lower end first", text)
	}
	return r, nil
}

// digits returns an id as sysfs spells it, or "" if it is none.
func (f idFormat) digits(text string) string {
	id := bareHex(text)
	if id == "" || strings.Trim(id, "0123456789abcdef") != "" {
		return ""
	}
	// A longer prefix cannot be padded: class 300 could be 0300 or 000300.
	if f.padded && len(id) < f.widths[0] {
		id = strings.Repeat("0", f.widths[0]-len(id)) + id
	}
	if !slices.Contains(f.widths, len(id)) {
		return ""
	}
	return id
}

func bareHex(text string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "0x")
}
