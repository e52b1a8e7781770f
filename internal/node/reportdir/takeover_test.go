package reportdir

import (
	"os"
	"strings"
	"testing"
)

func TestAStoredTakeOverOpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/printer.takeover")
	if err != nil {
		t.Fatal(err)
	}
	found := TakeOvers("testdata")
	if len(found) != 1 || found[0].Live || found[0].Spec.Encode() != strings.TrimSpace(string(stored)) {
		t.Errorf("got %+v", found)
	}
}
