package rulefiles

import (
	"cmp"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/rules"
)

// Shipped returns the embedded files that match a pattern; *.yaml gives the shipped Rules.
func Shipped(pattern string) []yamldoc.File {
	names, _ := fs.Glob(rules.FS, pattern) // It fails only on a malformed pattern.
	var files []yamldoc.File
	for _, name := range names {
		data, err := rules.FS.ReadFile(name)
		files = append(files, yamldoc.File{Name: name, Data: data, Err: err})
	}
	return files
}

// ShippedRules returns the shipped rule files, by their names in the chart's shippedRules.
func ShippedRules() map[string]yamldoc.File {
	files := map[string]yamldoc.File{}
	for _, file := range Shipped("*.yaml") {
		name := strings.TrimSuffix(file.Name, ".yaml")
		// The user may have a file of the same name.
		file.Name = "<shipped>/" + file.Name
		files[name] = file
	}
	return files
}

// turnedOn returns the shipped rule files that Helm values among the files name, each once.
func turnedOn(files []yamldoc.File) (on []yamldoc.File, diags diag.List) {
	shipped, seen := ShippedRules(), map[string]bool{}
	for _, file := range files {
		mentions, malformed := file.ShippedRules()
		diags = append(diags, malformed...)
		for _, m := range mentions {
			if found, ok := shipped[m.Name]; !ok {
				names := slices.Sorted(maps.Keys(shipped))
				diags.Errorf(m.Pos, "no shipped rule file is named %q%s", m.Name,
					cmp.Or(yamldoc.DidYouMean(m.Name, names), "; expected one of "+strings.Join(names, ", ")))
			} else if !seen[m.Name] {
				on, seen[m.Name] = append(on, found), true
			}
		}
	}
	return on, diags
}
