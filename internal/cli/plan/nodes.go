package plan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// readNodes reads what `kubectl get nodes -o yaml` or `-o json` prints.
func readNodes(cmd *cobra.Command, path string) ([]*corev1.Node, error) {
	read := func() ([]byte, error) { return os.ReadFile(path) }
	if path == "-" {
		path, read = "<stdin>", func() ([]byte, error) { return io.ReadAll(cmd.InOrStdin()) }
	}
	data, err := read()
	if err != nil {
		return nil, err
	}
	// PowerShell's > writes UTF-16.
	decoder := yaml.NewYAMLOrJSONDecoder(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)), 4096)

	var nodes []*corev1.Node
	for {
		var document struct {
			corev1.Node
			Items []*corev1.Node `json:"items"`
		}
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w; expected the output of `kubectl get nodes -o yaml` or `-o json`", path, err)
		}
		if document.Items == nil && (document.Kind != "" || document.Name != "") {
			document.Items = []*corev1.Node{&document.Node}
		}
		for _, node := range document.Items {
			if node == nil || cmp.Or(node.Kind, "Node") != "Node" || node.Name == "" {
				return nil, fmt.Errorf("%s: object %d is not a Node with a name", path, len(nodes)+1)
			}
			nodes = append(nodes, node)
		}
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("%s: no nodes; expected the output of `kubectl get nodes -o yaml` or `-o json`", path)
	}
	return nodes, nil
}
