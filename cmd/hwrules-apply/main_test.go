package main

import (
	"errors"
	"testing"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

func TestOnlyWorkThatIsDoneLetsThePodGoOn(t *testing.T) {
	for name, c := range map[string]struct {
		outcome protocol.Outcome
		err     error
		want    int
	}{
		"a change":                       {protocol.Done, nil, 0},
		"an installer that has run":      {protocol.Done, errors.New("the installer has already run in this boot"), 1},
		"a reset whose device has users": {protocol.NeedsSlot, nil, 1},
	} {
		if got := exitCode(protocol.Report{Outcome: c.outcome}, c.err); got != c.want {
			t.Errorf("%s exits with %d, want %d", name, got, c.want)
		}
	}
}
