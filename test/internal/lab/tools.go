package lab

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// ErrMissing marks a component that is not installed.
var ErrMissing = errors.New("not installed; run `make tools`")

// Root returns a path in the repository.
func Root(elem ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(file), "../../.."}, elem...)...)
}

// Installed returns ErrMissing unless each of these directories of .tools is complete.
func Installed(parts ...string) error {
	for _, part := range parts {
		if _, err := os.Stat(Root(".tools", part, ".installed")); err != nil {
			return fmt.Errorf(".tools/%s: %w", part, ErrMissing)
		}
	}
	return nil
}

// Tool returns the path of etcd, helm, kubectl or another Kubernetes or NFD program.
func Tool(name string) string {
	switch {
	case name == "etcd":
		return Root(".tools/etcd/bin", name)
	case strings.HasPrefix(name, "nfd-"):
		return Root(".tools/nfd/bin", name)
	case strings.HasPrefix(name, "kube-"):
		return Root(".tools", controlPlane(), "bin", name)
	}
	return Root(".tools/kubernetes/bin", name)
}

// NFDDeployment returns a path in NFD's deployment directory, such as
// "overlays/default" or "helm/node-feature-discovery".
func NFDDeployment(elem ...string) string {
	return filepath.Join(append([]string{Root(".tools/nfd/deployment")}, elem...)...)
}

// Output runs cmd and returns its standard output. An error quotes its standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "), err, stderr.Bytes())
	}
	return string(out), err
}

// Kubectl runs kubectl as the administrator.
func (c *Cluster) Kubectl(args ...string) (string, error) {
	return Output(c.client("kubectl", args...))
}

// Helm runs helm as the administrator.
func (c *Cluster) Helm(args ...string) (string, error) {
	return Output(c.client("helm", args...))
}

// Apply gives manifests to kubectl apply, with further arguments such as "-n", namespace.
func (c *Cluster) Apply(manifests string, args ...string) error {
	cmd := c.client("kubectl", append([]string{"apply", "-f", "-"}, args...)...)
	cmd.Stdin = strings.NewReader(manifests)
	_, err := Output(cmd)
	return err
}

func (c *Cluster) client(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(Tool(name), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.Path("kubectl-cache"))
	return cmd
}
