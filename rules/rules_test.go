package rules_test

import (
	"io/fs"
	"testing"

	"github.com/hwrules/hwrules/internal/config/devicedoc"
	"github.com/hwrules/hwrules/rules"
)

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
