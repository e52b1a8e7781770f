package yamldoc_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// walkAll goes into every text with a colon, and returns the places of the values of the key "leaf".
func walkAll(t *testing.T, text string) (leaves []string, diags diag.List) {
	t.Helper()
	roots, diags := yamldoc.Nodes("f", []byte(text))
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	var walk func(v yamldoc.Value)
	walk = func(v yamldoc.Value) {
		if yamldoc.Text(v.Key) == "leaf" {
			leaves = append(leaves, fmt.Sprint(v.Value, " ", yamldoc.At("f", v.Node)))
		}
		if len(v.Content) > 0 || strings.Contains(v.Value, ":") {
			inside, problems := v.Inside()
			diags = append(diags, problems...)
			for _, child := range inside {
				walk(child)
			}
		}
	}
	walk(yamldoc.Walk("f", roots[0]))
	return leaves, diags
}

func TestAWalkPlacesEmbeddedValuesInTheOuterFile(t *testing.T) {
	leaves, diags := walkAll(t, `leaf: plain
values: |
  config: |
    leaf: nested
list: ["a: 1\nleaf: quoted"]
kubectl.kubernetes.io/last-applied-configuration: "leaf: stale"
parses-as-itself: a:b
`)
	if diff := cmp.Diff([]string{"plain f:1:7", "nested f:4", "quoted f:5"}, leaves); diff != "" || len(diags) > 0 {
		t.Error(diff, diags)
	}
}

func TestTheTextsOfAWalkShareOneLimit(t *testing.T) {
	_, diags := walkAll(t, "[&k 'a: ["+strings.Repeat("x,", 9000)+"]'"+strings.Repeat(", *k", 30)+"]")
	if len(diags) == 0 || !strings.Contains(diags[len(diags)-1].Message, "more than 200000 values") {
		t.Errorf("got %v", diags)
	}
}
