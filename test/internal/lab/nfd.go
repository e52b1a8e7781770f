package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NFDNamespace is where NFD keeps its objects, here as in its own manifests.
const NFDNamespace = "node-feature-discovery"

// nfd-master will not start without a node of its own. This one exists only
// during that start, so tests see no node but theirs.
const masterNode = "nfd-master"

// Worker is one node's nfd-worker.
type Worker struct {
	*Process
	FeaturesDir string // what it sees as features.d
}

// StartNFDMaster installs NFD's CRDs and runs nfd-master.
func (c *Cluster) StartNFDMaster(ctx context.Context, args ...string) (*Process, error) {
	if err := c.CreateNamespace(ctx, NFDNamespace); err != nil {
		return nil, err
	}
	crds := NFDDeployment("base/nfd-crds/nfd-api-crds.yaml")
	if _, err := c.Kubectl("apply", "--validate=false", "-f", crds); err != nil {
		return nil, err
	}
	if _, err := c.Kubectl("wait", "--for=condition=Established", "-f", crds); err != nil {
		return nil, err
	}
	command := c.nfdCommand("nfd-master", masterNode, args)
	nodes, healthy := c.Client.CoreV1().Nodes(), command.Ready
	command.Prepare = func() error {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: masterNode}}
		if _, err := nodes.Create(context.Background(), node, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil
	}
	command.Ready = func() error {
		if err := healthy(); err != nil {
			return err
		}
		return nodes.Delete(context.Background(), masterNode, metav1.DeleteOptions{})
	}
	return c.Run(command)
}

// StartNFDWorker runs nfd-worker for a node, after StartNFDMaster. It reads
// only its feature files, so this machine's hardware stays out of the labels.
func (c *Cluster) StartNFDWorker(node string, args ...string) (*Worker, error) {
	etc := c.Path("nodes", node, "etc")
	features := filepath.Join(etc, "kubernetes/node-feature-discovery/features.d")
	if err := os.MkdirAll(features, 0o755); err != nil {
		return nil, err
	}
	args = append([]string{"-no-owner-refs", "-feature-sources=local", "-label-sources=local"}, args...)
	command := c.nfdCommand("nfd-worker", node, args)
	command.Name += "@" + node
	command.Etc = etc
	p, err := c.Run(command)
	if err != nil {
		return nil, err
	}
	return &Worker{Process: p, FeaturesDir: features}, nil
}

func (c *Cluster) nfdCommand(program, node string, args []string) Command {
	port := FreePort()
	return Command{
		Name:  program,
		Path:  Tool(program),
		Args:  append([]string{"-kubeconfig=" + c.System.Kubeconfig, fmt.Sprint("-port=", port)}, args...),
		Env:   []string{"NODE_NAME=" + node, "KUBERNETES_NAMESPACE=" + NFDNamespace},
		Ready: HTTPReady("http://" + Loopback(port) + "/healthz"),
	}
}
