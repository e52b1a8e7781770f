package hostdev

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hwrules/hwrules/pkg/device"
)

// udev names a link usb-<manufacturer>_<product>[_<serial>]-if<interface>[-port<n>]. An id stands in for a missing string,
// and _ also for spaces and most punctuation, so the name does not say where one string ends and the next begins.

const serialByID = "/dev/serial/by-id"

// maxWords bounds the number of ways to split a name into maker and product.
const maxWords = 20

var (
	byIDName = regexp.MustCompile(`^usb-(.+)-if([0-9a-f]{2})(?:-port(\d+))?$`)
	hexID    = regexp.MustCompile(`^[0-9a-f]{4}$`)
	// A longSerial is hex, or mostly digits. A chip's name, such as STM32F407, is not one.
	longSerial = regexp.MustCompile(`^([0-9A-Fa-f:]{8,}|[A-Z]{0,3}\d{6,}\w*)$`)
)

// serialEntries returns an entry for each way to read a link's name.
func serialEntries(name string) ([]device.Match, error) {
	const advice = "write a Device with the ids that `hwrules scan` shows"
	parts := byIDName.FindStringSubmatch(name)
	if parts == nil || IsGlob(name) {
		return nil, fmt.Errorf("%s is not in sysfs, and %s is not a whole name such as usb-Maker_Product_Serial-if00; %s", serialByID, name, advice)
	}
	words := splitWords(parts[1])
	if len(words) < 2 || len(words) > maxWords {
		return nil, fmt.Errorf("%s is not in sysfs, and %s does not name a maker and a product; %s", serialByID, name, advice)
	}
	if parts[3] != "" && parts[3] != "0" {
		return nil, fmt.Errorf("%s is one of several ports on a USB interface, which a Device cannot tell apart", name)
	}
	number, _ := strconv.ParseUint(parts[2], 16, 8) // byIDName has checked it.
	base := device.USB{Interface: device.Values{strconv.FormatUint(number, 10)}}

	return slices.Concat(plainReadings(base, words), otherSerials(base, parts[1], words)), nil
}

// plainReadings takes the last word for the serial, or for the end of the product's name.
func plainReadings(base device.USB, words []string) []device.Match {
	front, last := words[:len(words)-1], words[len(words)-1]
	withSerial := base
	withSerial.Serial = device.Values{last}
	switch {
	case len(front) < 2:
		return possibleSplits(base, words)
	case longSerial.MatchString(last):
		return []device.Match{byOuterWords(withSerial, front)}
	}
	return append(possibleSplits(withSerial, front), possibleSplits(base, words)...)
}

// otherSerials covers a serial that has underscores or spaces of its own, and so may begin after any underscore of the name.
func otherSerials(base device.USB, name string, words []string) []device.Match {
	var entries []device.Match
	for i, c := range name {
		front, serial := splitWords(name[:i]), name[min(i+1, len(name)):]
		if c != '_' || len(front) < 2 || len(front) == len(words) || !strings.Contains(serial, "_") {
			continue
		}
		usb := base
		usb.Serial = device.Values{serial}
		// udev drops the spaces around a serial, and writes one underscore for a run of them.
		if spaced := strings.Join(splitWords(serial), " "); len(spaced) == len(serial) {
			usb.Serial = append(usb.Serial, spaced)
		}
		next := byOuterWords(usb, front).USB
		// The serials differ in the product's words too, so they can share an entry.
		if n := len(entries); n > 0 && next.ProductName != nil && entries[n-1].USB.ProductName != nil {
			last := entries[n-1].USB
			last.Serial, last.ProductName = append(last.Serial, next.Serial...), slices.Compact(append(last.ProductName, next.ProductName...))
		} else {
			entries = append(entries, device.Match{USB: next})
		}
	}
	return entries
}

func splitWords(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '_' })
}

// byOuterWords needs no split: the first word is surely the maker's, and the last the product's.
func byOuterWords(usb device.USB, words []string) device.Match {
	return entry(usb, words[:1], words[len(words)-1:], func(w []string) string { return regexp.QuoteMeta(w[0]) })
}

// possibleSplits returns an entry for each place at which the maker's words may end.
func possibleSplits(base device.USB, words []string) []device.Match {
	var entries []device.Match
	for i := 1; i < len(words); i++ {
		entries = append(entries, entry(base, words[:i], words[i:], wholeString))
		if hexID.MatchString(words[0]) {
			break
		}
	}
	return entries
}

func entry(usb device.USB, maker, product []string, pattern func(words []string) string) device.Match {
	if len(maker) == 1 && hexID.MatchString(maker[0]) {
		usb.Vendor = maker
	} else {
		usb.Manufacturer = device.Values{pattern(maker)}
	}
	switch {
	case len(product) > 1 || !hexID.MatchString(product[0]):
		usb.ProductName = device.Values{pattern(product)}
	case usb.Serial == nil || !longSerial.MatchString(usb.Serial[0]):
		// With a long serial the product id is left out: it is not needed, and the digits may be the end of a name, such as Mega 2560.
		usb.Product = product
	}
	return device.Match{USB: &usb}
}

func wholeString(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = regexp.QuoteMeta(word)
	}
	return `^[\W_]*` + strings.Join(quoted, `[\W_]+`) + `[\W_]*$`
}
