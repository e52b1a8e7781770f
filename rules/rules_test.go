package rules_test

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/config/devicedoc"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/rules"
)

// exposingRules returns the shipped Rules that offer a resource, by name.
func exposingRules(t *testing.T) []*ruleset.Rule {
	t.Helper()
	files, err := yamldoc.ReadDir(".")
	set, diags := ruleset.Load(files)
	if err != nil || diags.HasErrors() {
		t.Fatal(err, diags)
	}
	exposing := slices.DeleteFunc(slices.Clone(set.Rules), func(r *ruleset.Rule) bool { return r.Spec.Expose == nil })
	slices.SortFunc(exposing, func(a, b *ruleset.Rule) int { return strings.Compare(a.Name, b.Name) })
	return exposing
}

func TestShippedDevicesDrawNoWarning(t *testing.T) {
	files, err := fs.Glob(rules.FS, "devices/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d files: %v", len(files), err)
	}
	seen := map[string]bool{}
	for _, file := range files {
		data, err := rules.FS.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		devices, diags := devicedoc.Parse(file, data)
		for _, d := range diags {
			t.Error(d)
		}
		for _, d := range devices {
			if seen[d.Metadata.Name] {
				t.Errorf("%s is defined twice", d.Metadata.Name)
			}
			seen[d.Metadata.Name] = true
		}
	}
}
