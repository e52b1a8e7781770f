package kmod

import (
	"encoding/hex"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// LacksKey reports whether the kernel is sure to have no key with this id for modules. It takes root, but no capability.
func (s Syscalls) LacksKey(id []byte) bool {
	keys, _ := os.ReadFile(s.Keys)
	keyrings := moduleKeyrings(string(keys))
	for _, keyring := range keyrings {
		// A key that is there gives EACCES, since only the kernel may use it. A seccomp profile gives EPERM.
		if _, err := unix.KeyctlSearch(keyring, "asymmetric", "ex:"+hex.EncodeToString(id), 0); !errors.Is(err, unix.ENOKEY) {
			return false
		}
	}
	return len(keyrings) > 0
}
