package match

import (
	"fmt"
	"slices"
	"strings"
)

// idFormat says how many hex digits a kind of id has.
type idFormat struct {
	widths   []int
	expected string
}

var (
	idFormat16 = idFormat{[]int{4}, "4 hex digits, such as 1cf1"}
	usbClass   = idFormat{[]int{2}, "a USB class of 2 hex digits, such as 03"}
	pciClass   = idFormat{[]int{2, 4, 6}, "a PCI class of 2, 4 or 6 hex digits, such as 0300"}
)

// idRange holds the ids that begin with anything from low to high.
// Both have the same width, so text order is number order.
type idRange struct{ low, high string }

func (r idRange) String() string {
	if r.low == r.high {
		return r.low
	}
	return r.low + "-" + r.high
}

func (r idRange) contains(id string) bool {
	n := len(r.low)
	return len(id) >= n && r.low <= id[:n] && id[:n] <= r.high
}

func (f idFormat) parse(text string) (idRange, error) {
	low, high, isRange := strings.Cut(text, "-")
	if !isRange {
		high = low
	}
	r := idRange{f.digits(low), f.digits(high)}
	if r.low == "" || len(r.low) != len(r.high) {
		if strings.Contains(text, ":") {
			return r, fmt.Errorf("%q is two ids; write the first under vendor and the second under product", text)
		}
		return r, fmt.Errorf("%q is not an id; expected %s", text, f.expected)
	}
	if r.low > r.high {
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
	// A prefix cannot be padded: class 300 could be 0300 or 000300.
	if len(f.widths) == 1 && len(id) < f.widths[0] {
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
