// Package guest is the node lab: a QEMU guest with Debian's kernel, containerd
// and the real kubelet, joined to a lab control plane.
package guest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hwrules/hwrules/test/internal/lab"
)

const bootTimeout = 5 * time.Minute

// Guest is a running node. Its Node has the machine's name.
type Guest struct {
	*lab.Cluster
	*Machine
}

// boot starts a control plane and a guest, and waits until its Node is Ready and has BusyboxImage.
func boot(ctx context.Context, o *OS, name string) (*Guest, error) {
	m, err := newMachine(o, name)
	if err != nil {
		return nil, err
	}
	egress, err := m.serveEgress()
	if err != nil {
		return nil, err
	}
	c, err := lab.Start(lab.Options{
		NodeLifecycle: true,
		APIServerArgs: egress,
		// A busy emulator can miss its heartbeats.
		ControllerManagerArgs: []string{"--node-monitor-grace-period=5m"},
	})
	if err != nil {
		return nil, err
	}
	g := &Guest{c, m}
	apiServer := g.apiServer()
	if err := m.makeDisks(func(root string) error { return g.addKubelet(root, apiServer) }); err != nil {
		return nil, err
	}
	if m.QEMU, err = c.Run(m.qemuCommand(apiServer)); err != nil {
		return nil, err
	}
	if err := g.importBaseImages(ctx); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, g.hostLogs(ctx))
	}
	return g, g.WaitForBoot(ctx, "")
}

// apiServer is the address at which the guest reaches the API server.
func (g *Guest) apiServer() string { return fmt.Sprintf("%s:%d", hostIP, g.Port) }

func (g *Guest) addKubelet(root, apiServer string) error {
	kubeconfig, err := clientcmd.LoadFromFile(g.System.Kubeconfig)
	if err != nil {
		return err
	}
	for _, cluster := range kubeconfig.Clusters {
		cluster.Server, cluster.TLSServerName = "https://"+apiServer, "localhost"
	}
	return errors.Join(
		clientcmd.WriteToFile(*kubeconfig, filepath.Join(root, "etc/kubernetes/kubeconfig")),
		cp(lab.Tool("kubelet"), filepath.Join(root, "usr/local/bin")),
	)
}

// Node returns the guest's Node.
func (g *Guest) Node(ctx context.Context) (*corev1.Node, error) {
	return g.Client.CoreV1().Nodes().Get(ctx, g.Name, metav1.GetOptions{})
}

// WaitForBoot waits until the Node is Ready with another boot id than previous.
func (g *Guest) WaitForBoot(ctx context.Context, previous string) error {
	err := lab.Poll(ctx, bootTimeout, func() error {
		node, err := g.Node(ctx)
		if err != nil {
			return err
		}
		if node.Status.NodeInfo.BootID == previous {
			return errors.New("it has not rebooted")
		}
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
				return nil
			}
		}
		return errors.New("it is not Ready")
	})
	if err != nil {
		return fmt.Errorf("waiting for node %s: %w\n%s", g.Name, err, g.hostLogs(ctx))
	}
	return nil
}

// RestartKubelet stops the kubelet, and waits until init has started another.
func (g *Guest) RestartKubelet(ctx context.Context) error {
	old, err := g.Exec(ctx, "pidof", "kubelet")
	if err != nil {
		return err
	}
	if _, err := g.Exec(ctx, append([]string{"kill"}, strings.Fields(old)...)...); err != nil {
		return err
	}
	return lab.Poll(ctx, bootTimeout, func() error {
		pid, err := g.Exec(ctx, "pidof", "kubelet")
		if pid == old {
			return errors.New("the old kubelet is still running")
		}
		return err
	})
}
