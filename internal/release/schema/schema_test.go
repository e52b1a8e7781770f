package schema

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

const committed = "../../../schemas/hwrules.json"

var update = flag.Bool("update", false, "write "+committed)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheCommittedSchemaIsCurrent(t *testing.T) {
	want := must(Generate("../../../pkg"))
	if *update {
		if err := os.WriteFile(committed, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(string(want), string(must(os.ReadFile(committed)))); diff != "" {
		t.Errorf("run `go generate ./internal/release/schema`:\n%s", diff)
	}
}

// asEditor validates a document as an editor does, with unquoted ids read as numbers.
func asEditor(compiled *jsonschema.Schema, document *yamldoc.Document) error {
	var value any
	if err := document.Node.Decode(&value); err != nil {
		return err
	}
	return compiled.Validate(value)
}

func TestTheSchemaAgreesWithTheLoader(t *testing.T) {
	compiled := must(jsonschema.NewCompiler().Compile(committed))
	for body, valid := range map[string]bool{
		"kind: Device, spec: {match: [{usb: {vendor: 0403, product: [6015, 1e60]}, attributes: {a: true}}]}":         true,
		"kind: Rule, spec: {when: true, requires: b, driver: {installer: {image: i}}, rollout: {unload: yes}}":       true,
		"kind: Rule, spec: {when: true, driver: {modules: [{name: m, parameters: {p: 0}}]}, rollout: {timeout: 1m}}": true,
		"kind: Pool, spec: {nodeSelector: {}, maxUnavailable: 25%}":                                                  true,
		"kind: Pool, spec: {nodeSelector: {}, rdmaMode: private}":                                                    false,
		"kind: Pool, spec: {maxUnavailable: 1}":                                                                      false,
		"kind: Rule, spec: {when: true, workload: {spec: {containers: [{name: c, imag: i}]}}}":                       false,
		"kind: Rule, spec: {when: true, expose: {device: d, shares: many}}":                                          false,
		"kind: Rules, spec: {}": false,
	} {
		text := []byte("{apiVersion: hwrules.io/v1alpha1, metadata: {name: a}, " + body + "}")
		documents, _ := yamldoc.Parse("f", text)
		_, diags := ruleset.Parse("f", text)
		if err := asEditor(compiled, documents[0]); (err == nil) != valid || diags.HasErrors() == valid {
			t.Errorf("%s\nschema: %v\nloader: %v", body, err, diags)
		}
	}
}

func TestShippedDocumentsFitTheSchema(t *testing.T) {
	compiled := must(jsonschema.NewCompiler().Compile(committed))
	for _, file := range append(must(yamldoc.ReadDir("../../../rules")), must(yamldoc.ReadDir("../../../rules/devices"))...) {
		documents, diags := yamldoc.Parse(file.Name, file.Data)
		if len(documents) == 0 {
			t.Errorf("%s holds no documents: %v", file.Name, diags)
		}
		for _, document := range documents {
			if err := asEditor(compiled, document); err != nil {
				t.Errorf("%s: %v", document.Pos, err)
			}
		}
	}
}

// block finds fenced YAML, and YAML given to a shell command as a here-document.
var block = regexp.MustCompile("(?ms)^ *```ya?ml\n(.*?)^ *```|<<-? ?'?EOF'?[^\n]*\n(.*?)^ *EOF$")

var helmRules = regexp.MustCompile(`(?m)^rules:$`)

var ownKind = regexp.MustCompile(`(?m)^ *kind: (` + strings.Join(ruleset.Kinds, "|") + `)\b`)

// A page's examples are loaded in order, so one may name what an earlier one defines, or redefine it.
func TestTheManualsExamplesAreValid(t *testing.T) {
	compiled := must(jsonschema.NewCompiler().Compile(committed))
	examples := 0
	for _, page := range append(must(filepath.Glob("../../../docs/*.md")), must(filepath.Glob("../../../README.md"))...) {
		text := string(must(os.ReadFile(page)))
		defined := map[ruleset.ID]*ruleset.Document{}
		for _, span := range block.FindAllStringSubmatchIndex(text, -1) {
			start, end := max(span[2], span[4]), max(span[3], span[5])
			if !ownKind.MatchString(text[start:end]) {
				continue
			}
			examples++
			// Blank lines in front make the line numbers those of the page.
			example := []byte(strings.Repeat("\n", strings.Count(text[:start], "\n")) + text[start:end])
			// The chart's values hold files as a ConfigMap does.
			example = helmRules.ReplaceAll(example, []byte("kind: ConfigMap\ndata:"))
			documents, diags := ruleset.Parse(page, example)
			for _, d := range documents {
				delete(defined, d.ID)
			}
			for _, d := range defined {
				documents = append(documents, d)
			}
			for _, d := range documents {
				defined[d.ID] = d
			}
			if _, together := ruleset.Assemble(documents); append(diags, together...).HasErrors() {
				t.Error(diags, together)
			}
			sources, _ := yamldoc.Parse(page, example)
			for _, source := range sources {
				if err := asEditor(compiled, source); err != nil {
					t.Errorf("%s: %v", source.Pos, err)
				}
			}
		}
	}
	if examples == 0 {
		t.Error("found no examples")
	}
}
