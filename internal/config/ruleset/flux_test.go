package ruleset_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// eachValue calls visit for every scalar below n, with its keys.
func eachValue(path []string, n *yaml.Node, visit func([]string, *yaml.Node)) {
	if n.Kind == yaml.ScalarNode {
		visit(path, n)
	}
	for i, child := range n.Content {
		if n.Kind != yaml.MappingNode {
			eachValue(path, child, visit)
		} else if i%2 == 1 {
			eachValue(append(path, n.Content[i-1].Value), child, visit)
		}
	}
}

func TestAnyValueMayBeAVariableOfflineAndNotInTheCluster(t *testing.T) {
	examples, _ := filepath.Glob("../../../examples/*.yaml")
	shipped, _ := filepath.Glob("../../../rules/*.yaml")
	tried := map[string]bool{}
	for _, name := range append(examples, shipped...) {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		if set, _ := ruleset.Load([]yamldoc.File{{Name: name, Data: data}}); set == nil {
			continue // It needs another file.
		}
		roots, _ := yamldoc.Nodes(name, data)
		for _, root := range roots {
			eachValue([]string{yamldoc.Text(yamldoc.Field(root, "kind"))}, root, func(path []string, n *yaml.Node) {
				field := strings.Join(path, ".")
				// The same document repeats these names, and would need the variable there too.
				if tried[field] || len(path) == 2 || strings.HasSuffix(field, "volumes.name") || field == "WorkloadMode.spec.values" {
					return
				}
				tried[field] = true
				was := *n
				*n = yaml.Node{Kind: yaml.ScalarNode, Value: "PLACEHOLDER"}
				text := strings.ReplaceAll(asText(t, roots), "PLACEHOLDER", "${V}")
				*n = was

				if _, diags := ruleset.Load([]yamldoc.File{{Name: "f", Data: []byte(text), Origin: yamldoc.Named}}); diags.UnresolvedAsNotes().HasErrors() {
					t.Errorf("%s in %s is refused offline: %v", field, name, diags)
				}
				if slices.ContainsFunc([]string{"command", "args", "env", "setup", "patches", "annotations"}, func(key string) bool { return slices.Contains(path, key) }) {
					return
				}
				before := text[:strings.Index(text, "${V}")]
				want := fmt.Sprintf("f:%d:%d: ${V} has not been substituted", strings.Count(before, "\n")+1, len(before)-strings.LastIndex(before, "\n"))
				if _, diags := ruleset.Parse("f", []byte(text)); !strings.Contains(fmt.Sprint(diags), want) {
					t.Errorf("%s in %s: got %v in the cluster, want %s", field, name, diags, want)
				}
			})
		}
	}
	if len(tried) < 80 {
		t.Errorf("only %d fields were tried", len(tried))
	}
}

func asText(t *testing.T, roots []*yaml.Node) (text string) {
	for _, root := range roots {
		data, err := yaml.Marshal(root)
		if err != nil {
			t.Fatal(err)
		}
		text += "---\n" + string(data)
	}
	return text
}

func TestAShellsVariableAndAnEscapedOneStayText(t *testing.T) {
	documents, diags := ruleset.Parse("f", []byte(`{apiVersion: hwrules.io/v1alpha1, kind: Rule, metadata: {name: a}, spec: {when: "true",
  vars: {V: {value: "\x24{HOME}"}}, workload: {spec: {containers: [{name: a, image: a, args: ['echo ${HOME:-/} $(V)']}]}}}}`))
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	r := documents[0].Rule
	if value, arg := r.Vars[0].Value, r.Spec.Workload.Spec.Containers[0].Args[0]; value != "${HOME}" || arg != "echo ${HOME:-/} $(V)" {
		t.Errorf("got %q and %q", value, arg)
	}
}

func TestAVariableThatAnEarlierReleaseTookAsTextStaysInForce(t *testing.T) {
	documents, diags := ruleset.ParseStored(yamldoc.File{Name: "f", Data: []byte(
		`{apiVersion: hwrules.io/v1alpha1, kind: Device, metadata: {name: a}, spec: {match: [{usb: {vendor: 1a86, serial: "${S}"}}]}}`)})
	if len(documents) != 1 || diags.HasErrors() || documents[0].Device.Spec.Match[0].USB.Serial[0] != "${S}" {
		t.Errorf("got %v, %v", documents, diags)
	}
}
