package gdp

import (
	"fmt"
	"regexp"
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
	plainWord  = regexp.MustCompile(`^[A-Za-z][-A-Za-z]*[a-z][-A-Za-z]*$`)
)

// serialEntries returns an entry for each way to read a link's name, or one alone if it plainly ends in a serial.
func serialEntries(name string) ([]device.Match, error) {
	const advice = "write a Device with the ids that `hwrules scan` shows"
	parts := byIDName.FindStringSubmatch(name)
	if parts == nil || isGlob(name) {
		return nil, fmt.Errorf("%s is not in sysfs, and %s is not a whole name such as usb-Maker_Product_Serial-if00; %s", serialByID, name, advice)
	}
	words := strings.FieldsFunc(parts[1], func(r rune) bool { return r == '_' })
	if len(words) < 2 || len(words) > maxWords {
		return nil, fmt.Errorf("%s is not in sysfs, and %s does not name a maker and a product; %s", serialByID, name, advice)
	}
	if parts[3] != "" && parts[3] != "0" {
		return nil, fmt.Errorf("%s is one of several ports on a USB interface, which a Device cannot tell apart", name)
	}
	number, _ := strconv.ParseUint(parts[2], 16, 8) // byIDName has checked it.
	base := device.USB{Interface: device.Values{strconv.FormatUint(number, 10)}}

	front, last := words[:len(words)-1], words[len(words)-1]
	withSerial := base
	withSerial.Serial = device.Values{last}
	switch {
	case len(front) < 2 || plainWord.MatchString(last):
		return possibleSplits(base, words), nil
	case longSerial.MatchString(last):
		// The first word is surely the maker's, and the last the product's.
		maker, product := front[:1], front[len(front)-1:]
		return []device.Match{entry(withSerial, maker, product, func(w []string) string { return regexp.QuoteMeta(w[0]) })}, nil
	}
	return append(possibleSplits(withSerial, front), possibleSplits(base, words)...), nil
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
	return "^" + strings.Join(quoted, `[\W_]+`) + `\W*$`
}
