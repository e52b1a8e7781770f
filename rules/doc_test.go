package rules_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/rules"
)

var update = flag.Bool("update", false, "rewrite docs/catalog.md")

const (
	catalogHead = `# The catalog

<!-- Generated from rules/ by: go test ./rules -update -->

These Rules and Devices ship with hwrules. Their ids come from drivers, vendors' tools and the PCI and USB id lists.
None has run on real hardware. All are tested on sysfs trees, and [some](expose.md#where-this-has-run) on emulated devices.

## The shipped Rules

´hwrules show rule/NAME´ prints one of these Rules, ready to install. Its comments say what else the pod or the host needs.
You can install them all, because no two of them offer the same hardware. A device may be [followed](expose.md#when-a-device-comes-back)
or [distinct](expose.md#devices-that-are-not-interchangeable).

| Rule | Resource | A pod gets |
|---|---|---|
`
	devicesHead = `
## The shipped Devices

These [Devices](device.md) apply without being installed. On a node that has its hardware, each gives the labels
´feature.node.kubernetes.io/custom-<name>=true´, ´custom-<name>.count´, and ´custom-<name>.<attribute>´ for each of its attributes.
´hwrules show device/NAME´ prints a Device with its ids. Some have [limits](device.md#shipped-devices).

| Name | Hardware | Attributes |
|---|---|---|
`
)

var devicePath = regexp.MustCompile(`/dev/[\w./-]+`)

func TestCatalogPageIsCurrent(t *testing.T) {
	const path = "../docs/catalog.md"
	// A raw string cannot hold backquotes.
	backquote := strings.NewReplacer("´", "`").Replace
	page := backquote(catalogHead)
	for _, r := range exposingRules(t) {
		gets := devicePath.ReplaceAllString(whatAPodGets(t, r), "`$0`")
		if shares := r.Spec.Expose.Shares; shares > 1 {
			gets += fmt.Sprintf(", in %d shares", shares)
		}
		page += fmt.Sprintf("| `%s` | `%s` | %s |\n", r.Name, ruleset.Resource(r.Spec.Expose), gets)
	}
	page += backquote(devicesHead)
	for _, d := range rules.Devices() {
		attributes := map[string]string{}
		for _, m := range d.Spec.Match {
			maps.Copy(attributes, m.Attributes)
		}
		page += fmt.Sprintf("| `%s` | %s | %s |\n", d.Metadata.Name, d.Metadata.Annotations["description"], strings.Join(slices.Sorted(maps.Keys(attributes)), ", "))
	}
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if diff := cmp.Diff(page, string(got)); err != nil || diff != "" {
		t.Errorf("run `go test ./rules -update`: %v\n%s", err, diff)
	}
}

func whatAPodGets(t *testing.T, r *ruleset.Rule) string {
	t.Helper()
	text, err := os.ReadFile(r.Pos.File)
	if err != nil {
		t.Fatal(err)
	}
	for part := range strings.SplitSeq(string(text), "\n---\n") {
		var document struct{ Metadata device.Metadata }
		if err := yaml.Unmarshal([]byte(part), &document); err != nil {
			t.Fatal(err)
		}
		if gets := document.Metadata.Annotations["podGets"]; document.Metadata.Name == r.Name && gets != "" {
			return gets
		}
	}
	t.Fatalf("the Rule %s needs the annotation podGets, for the table", r.Name)
	return ""
}
