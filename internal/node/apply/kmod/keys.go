package kmod

import (
	"slices"
	"strconv"
	"strings"
)

const builtinKeyring = ".builtin_trusted_keys:"

// Which of these a kernel trusts for modules depends on its distribution's patches, so a key in any of them may do.
var trustedKeyrings = []string{builtinKeyring, ".secondary_trusted_keys:", ".machine:", ".platform:"}

// moduleKeyrings finds their serial numbers in the text of /proc/keys. Without the built-in one the list is not whole, and it finds none.
func moduleKeyrings(keys string) (serials []int) {
	whole := false
	for line := range strings.Lines(keys) {
		// 1e5c1f3b I------     1 perm 1f0b0000     0     0 keyring   .builtin_trusted_keys: 1
		fields := strings.Fields(line)
		if len(fields) < 9 || fields[7] != "keyring" || !slices.Contains(trustedKeyrings, fields[8]) {
			continue
		}
		serial, err := strconv.ParseInt(fields[0], 16, 32)
		if err != nil {
			return nil
		}
		serials, whole = append(serials, int(serial)), whole || fields[8] == builtinKeyring
	}
	if !whole {
		return nil
	}
	return serials
}
