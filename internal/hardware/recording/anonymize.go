package recording

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

var (
	// identifier finds UUIDs and MAC addresses. The kernel names directories for them: mediated devices, VMBus, enx001122334455.
	identifier = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{2}([-:][0-9a-f]{2}){5}|\b(en|wl|ww)x[0-9a-f]{12}`)
	// bareMAC is one without separators, as in a product's name.
	bareMAC = regexp.MustCompile(`(?i)[0-9a-f]{12,}`)
	// distinctive matches a serial with six digits, or with eight hex digits in a row.
	// Any other may be a model's name, or a placeholder such as 0001.
	distinctive = regexp.MustCompile(`^(\D*\d){6}|([[:xdigit:]][-:]?){8}`)
	// usbStrings are free text, in which some devices repeat their serial.
	usbStrings = []string{"manufacturer", "product", "interface"}
)

// placeholders gives each private text a number, in order of first appearance.
type placeholders map[string]int

func (s placeholders) of(prefix, private string) string {
	if s[private] == 0 {
		s[private] = len(s) + 1
	}
	return fmt.Sprintf("%s-%03d", prefix, s[private])
}

// anySpelling finds a serial in either case, and with or without separators.
func anySpelling(serial string) *regexp.Regexp {
	var characters []string
	for _, c := range serial {
		if !strings.ContainsRune(separators, c) {
			characters = append(characters, regexp.QuoteMeta(string(c)))
		}
	}
	return regexp.MustCompile("(?i)" + strings.Join(characters, "["+separators+"]?"))
}

const separators = "-:._ "

// anonymize replaces serial numbers, UUIDs and MAC addresses. Equal values stay equal, and different ones stay different.
func anonymize(entries []sysfs.Entry) (_ []sysfs.Entry, serialCount int) {
	entries = slices.Clone(entries)
	serials, serialOf := placeholders{}, map[string]string{}
	for i, e := range entries {
		if path.Base(e.Path) == "serial" && e.Type.IsRegular() && e.Text != "" {
			serialOf[path.Dir(e.Path)] = e.Text
			entries[i].Text = serials.of("SERIAL", e.Text)
		}
	}
	identifiers := placeholders{}
	hide := func(text string) string {
		return identifier.ReplaceAllStringFunc(text, func(private string) string { return identifiers.of("hidden", private) })
	}
	for i, e := range entries {
		device := path.Dir(e.Path)
		if path.Base(e.Path) == "interface" {
			device = path.Dir(device)
		}
		if slices.Contains(usbStrings, path.Base(e.Path)) {
			if serial := serialOf[device]; distinctive.MatchString(serial) {
				e.Text = anySpelling(serial).ReplaceAllLiteralString(e.Text, serials.of("SERIAL", serial))
			}
			e.Text = bareMAC.ReplaceAllStringFunc(hide(e.Text), func(private string) string { return identifiers.of("hidden", private) })
		}
		entries[i].Path, entries[i].Text = hide(e.Path), hide(e.Text)
	}
	return entries, len(serials)
}
