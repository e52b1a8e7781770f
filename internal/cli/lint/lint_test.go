package lint_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/cli/lint"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

func document(kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: hwrules.io/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
}

func ruleWith(name, fields string) string {
	return document("Rule", name, "when: true, driver: {modules: [{name: m}]}, "+fields)
}

func exposing(name, when, expose string, fields ...string) string {
	return document("Rule", name, fmt.Sprintf("when: %q, expose: {%s}, %s", when, expose, strings.Join(fields, ", ")))
}

// serving is a Rule for wherever its Device is.
func serving(name, device string, fields ...string) string {
	return exposing(name, "hasDevice('"+strings.TrimPrefix(device, "§")+"')", "device: "+device, fields...)
}

// own is a Device with a Rule of the same name that serves it.
func own(name, entries string) string {
	bare := strings.TrimPrefix(name, "§")
	return document("Device", bare, "match: ["+entries+"]") + serving(bare, name)
}

func quiet(t *testing.T, text string) {
	t.Helper()
	if diags := load(text); diags != "" {
		t.Errorf("%s got %s", text, diags)
	}
}

func load(text string) string {
	_, diags := lint.Load([]yamldoc.File{{Name: "f", Data: []byte(text)}})
	var lines []string
	for _, d := range diags {
		lines = append(lines, d.String())
	}
	return strings.Join(lines, "\n")
}

// reports checks that a text draws one diagnostic, at the place that § marks.
func reports(t *testing.T, marked, want string) {
	t.Helper()
	before, after, _ := strings.Cut(marked, "§")
	want = fmt.Sprintf("f:%d:%d: %s", strings.Count(before, "\n")+1, len(before)-strings.LastIndex(before, "\n"), want)
	if got := load(before + after); !strings.HasPrefix(got, want) || strings.Contains(got, "\n") {
		t.Errorf("%s got %s\nwant %s", marked, got, want)
	}
}
