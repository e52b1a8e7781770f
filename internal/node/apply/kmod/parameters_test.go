package kmod

import "testing"

func TestShows(t *testing.T) {
	for _, c := range []struct {
		shown, wanted string
		same          bool
	}{
		{"Y", "1", true}, {"N", "false", true}, {"N", "1", false},
		{"16", "0x10", true}, {"8", "010", true}, {"-1", "1", false},
		{"1,2,0,0", "1,2", true}, {"1", "1,2", false},
		{"a b", "a b", true}, {"a,b", "a", false}, {"", "0", false},
	} {
		if got := Shows(c.shown, c.wanted); got != c.same {
			t.Errorf("Shows(%q, %q) = %v", c.shown, c.wanted, got)
		}
	}
}
