package importer_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/cli/importer"
	"github.com/hwrules/hwrules/internal/config/nfdcustom"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

func run(t *testing.T, name string, data []byte) importer.Result {
	t.Helper()
	result := importer.Import([]yamldoc.File{{Name: name, Data: data}})
	checkValid(t, name, data, result)
	return result
}

// mayOnlyAccompany fits the documents that only tell about others.
var mayOnlyAccompany = regexp.MustCompile(`(?i)dockerfile|SriovOperatorConfig|configDaemonNodeSelector`)

// checkValid checks what must hold for any input: the output is valid, and silence means that there is some.
func checkValid(t *testing.T, name string, input []byte, result importer.Result) {
	t.Helper()
	documents, diags := ruleset.Parse("output", result.Documents)
	_, built := ruleset.Assemble(documents)
	if diags = append(diags, built...); diags.HasErrors() {
		t.Errorf("%s gives invalid documents: %v\n%s", name, diags, result.Documents)
	}
	if len(documents) == 0 && len(result.Notes)+len(result.Left)+len(result.Changes) == 0 && !mayOnlyAccompany.Match(input) {
		t.Errorf("%s gives neither documents nor a message", name)
	}
}

func cases(t testing.TB) map[string]*txtar.Archive {
	paths, _ := filepath.Glob("testdata/*.txtar")
	archives := map[string]*txtar.Archive{}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		archives[path] = archive
	}
	return archives
}

// Each archive holds an input, then the output and the notes that it gives.
func TestImport(t *testing.T) {
	for path, want := range cases(t) {
		input := want.Files[0]
		result := run(t, input.Name, input.Data)
		var notes []byte
		for _, note := range result.Notes {
			notes = fmt.Appendln(notes, note)
		}
		got := txtar.Format(&txtar.Archive{Comment: want.Comment, Files: []txtar.File{
			input, {Name: "output", Data: append(result.Documents, result.NodeFeatureRule...)}, {Name: "notes", Data: append(notes, result.Summary()...)},
		}})
		if *update {
			if err := os.WriteFile(path, got, 0o644); err != nil {
				t.Fatal(err)
			}
		} else if diff := cmp.Diff(string(txtar.Format(want)), string(got)); diff != "" {
			t.Errorf("%s: %s", path, diff)
		}
	}
}

func TestEveryWrapperGivesTheSameDevice(t *testing.T) {
	const rule = `{name: stick, matchOn: [{usbId: {vendor: ["1cf1"], device: [0030]}}]}`
	const config = `{sources: {custom: [` + rule + `]}}`
	want := run(t, "config", []byte(config)).Documents
	if !strings.Contains(string(want), `product: ["0030"]`) {
		t.Fatalf("got %s", want)
	}
	for name, text := range map[string]string{
		"one rule":        rule,
		"custom.d":        "- " + rule,
		"pasted fragment": "\ufeff    custom:\r\n      - " + rule + "\r\n",
		"ConfigMap":       "kind: ConfigMap\ndata:\n  nfd-worker.conf: |\n    " + config,
		"List":            "kind: List\nitems: [{kind: Secret}, {kind: ConfigMap, data: {a: '" + config + "'}}]",
		"Helm values":     "worker: {config: " + config + "}",
		"subchart":        "nfd: {worker: {config: '" + config + "'}}",
		"HelmRelease":     "kind: HelmRelease\nspec: {values: {worker: {config: " + config + "}}}",
		"Application":     "kind: Application\nspec:\n  source:\n    helm:\n      values: |\n        worker:\n          config: |\n            " + config,
		"operator":        "kind: NodeFeatureDiscovery\nspec: {workerConfig: {configData: '" + config + "'}}",
		"edited since it was applied": "kind: ConfigMap\nmetadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '" +
			strings.Replace(config, "1cf1", "aaaa", 1) + "'}}\ndata: {a: '" + config + "'}",
		"repeated": config + "\n---\n" + config,
	} {
		if got := run(t, name, []byte(text)); got.Notes.HasErrors() || string(got.Documents) != string(want) {
			t.Errorf("%s gave %v\n%s", name, got.Notes, got.Documents)
		}
	}
}

func TestCorpus(t *testing.T) {
	corpus := os.Getenv("HWRULES_CORPUS")
	if corpus == "" {
		t.Skip("HWRULES_CORPUS is not set")
	}
	mistakes := map[string]string{
		"billimek-coral-mixed.yaml":        "invalid YAML",
		"docs-design-invalid.yaml":         "nodeSelector is a list",
		"bjw-s-intel-gpu.yaml":             "warning: a7a0 is not a PCI class",
		"gavinmcfall-eaton-ups.yaml":       "warning: ffff is a product id",
		"swibrow-intel-gpu-uppercase.yaml": `warning: device "46D1" never matched`,
		"tyriis-usb.yaml":                  "warning: 10c4:ea60",
		"diaoul-coral-pci.yaml":            "warning: a Coral has class 0000",
		"upstream-ci-build-sign.yaml":      "warning: build.sign signs every module",
	}
	for _, dir := range []string{"nfd", "kmm", "sriov"} {
		files, err := yamldoc.ReadDir(filepath.Join(corpus, dir))
		if err != nil || len(files) == 0 {
			t.Fatalf("%s has %d files: %v", dir, len(files), err)
		}
		for _, file := range files {
			result := run(t, file.Name, file.Data)
			checkAccountsForAll(t, file, result)
			notes, want := result.Notes, mistakes[filepath.Base(file.Name)]
			wantError := want != "" && !strings.HasPrefix(want, "warning")
			if !strings.Contains(fmt.Sprint(notes), want) || notes.HasErrors() != wantError {
				t.Errorf("%s: got %v, want %q", file.Name, notes, want)
			}
		}
	}
}

// checkAccountsForAll wants a row of the report within each of NFD's rules, and each of the operators' objects.
func checkAccountsForAll(t *testing.T, file yamldoc.File, result importer.Result) {
	t.Helper()
	var lines []int
	for _, c := range result.Converted {
		lines = append(lines, c.At.Line)
	}
	for _, l := range result.Left {
		lines = append(lines, l.At.Line)
	}
	if len(lines) == 0 {
		t.Errorf("%s is neither converted nor named as left", file.Name)
	}
	roots, _ := yamldoc.Nodes(file.Name, file.Data)
	for _, root := range roots {
		parts, _ := nfdcustom.Find(file.Name, root)
		if kind := yamldoc.Text(yamldoc.Field(root, "kind")); kind == "Module" || strings.HasPrefix(kind, "SriovNetwork") {
			parts = append(parts, root)
		}
		for _, part := range parts {
			if !slices.ContainsFunc(lines, func(line int) bool { return part.Line <= line && line <= lastLine(part) }) {
				t.Errorf("%s:%d is neither converted nor named as left", file.Name, part.Line)
			}
		}
	}
}

func lastLine(n *yaml.Node) int {
	last := n.Line
	for _, child := range n.Content {
		last = max(last, lastLine(child))
	}
	return last
}

func TestASerialStaysText(t *testing.T) {
	for _, serial := range []string{"null", "true", "0012", "1e3", `a"b'c`, "a: b #c", "$HOME$$", "a\n---\nkind: Rule", "a\u2028b", "*a", "é😀"} {
		config := fmt.Sprintf(`{devices: [{name: a, groups: [{usb: [{vendor: 1cf1, product: "0030", serial: %+q}]}]}]}`, serial)
		result := run(t, "config", []byte(config))
		documents, _ := ruleset.Parse("output", result.Documents)
		if len(documents) != 2 || documents[0].Device.Spec.Match[0].USB.Serial[0] != serial {
			t.Errorf("%q gave %v\n%s", serial, result.Notes, result.Documents)
		}
	}
	// YAML would read this one as a space.
	result := run(t, "config", []byte(`{devices: [{name: a, groups: [{usb: [{vendor: 1cf1, product: "0030", serial: "a\u0085b"}]}]}]}`))
	if strings.Contains(string(result.Documents), "a b") {
		t.Errorf("got %s", result.Documents)
	}
}

// Run it with -fuzzminimizetime 1x, or it tries only a handful of inputs a minute.
func FuzzImport(f *testing.F) {
	for _, archive := range cases(f) {
		f.Add(archive.Files[0].Data)
	}
	f.Fuzz(func(t *testing.T, data []byte) { run(t, "input", data) })
}
