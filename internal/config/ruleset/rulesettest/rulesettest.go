// Package rulesettest builds sets of documents for tests.
package rulesettest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// Workload is the smallest workload field.
const Workload = "workload: {spec: {containers: [{name: main, image: app}]}}"

// Document returns a document whose spec has the given fields, in YAML's flow style.
func Document(kind, name string, fields ...string) string {
	return fmt.Sprintf("---\napiVersion: hwrules.io/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", kind, name, strings.Join(fields, ", "))
}

// Rule returns a Rule's Document.
func Rule(name string, fields ...string) string { return Document("Rule", name, fields...) }

// Set builds documents that must be valid.
func Set(t testing.TB, documents ...string) *ruleset.Set {
	t.Helper()
	set, diags := ruleset.Load([]yamldoc.File{{Name: "test.yaml", Data: []byte(strings.Join(documents, ""))}})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return set
}
