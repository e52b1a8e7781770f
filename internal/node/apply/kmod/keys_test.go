package kmod

import (
	"slices"
	"testing"
)

func TestOnlyAWholeListOfKeyringsIsSearched(t *testing.T) {
	const others = `0000000a I------     1 perm 1f0b0000     0     0 keyring   .platform: 3
0000000b I------     1 perm 1f0f0000     0     0 keyring   .blacklist: 2
0000000c I------     1 perm 1f010000     0     0 asymmetri .machine: 0a1b: X509.rsa 0a1b []
`
	const builtin = "0000000d I------     2 perm 1f0b0000     0     0 keyring   .builtin_trusted_keys: 1\n"
	if got := moduleKeyrings(others + builtin); !slices.Equal(got, []int{0xa, 0xd}) {
		t.Errorf("found %x", got)
	}
	if got := moduleKeyrings(others); got != nil {
		t.Errorf("found %x without the built-in keyring", got)
	}
}
