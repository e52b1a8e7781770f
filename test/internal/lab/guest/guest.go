// Package guest is the node lab: a QEMU guest with Debian's kernel, containerd
// and the real kubelet, joined to a lab control plane.
package guest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/test/internal/lab"
)

const bootTimeout = 5 * time.Minute

// Guest is a running node.
type Guest struct {
	*lab.Cluster
	Name        string       // of its Node
	Kernel      string       // as uname -r prints it
	Accelerator string       // kvm or tcg
	QEMU        *lab.Process // its log is the console

	agentPort int
}

// Boot starts a guest, and waits until its Node is Ready and has BusyboxImage.
// It stops with the cluster.
func Boot(ctx context.Context, c *lab.Cluster, name string) (*Guest, error) {
	if err := installed(); err != nil {
		return nil, err
	}
	kernel, err := kernelRelease()
	if err != nil {
		return nil, err
	}
	g := &Guest{Cluster: c, Name: name, Kernel: kernel, Accelerator: accelerator(), agentPort: lab.FreePort()}
	if err := errors.Join(g.makeDisk(), g.makeInitramfs()); err != nil {
		return nil, err
	}
	g.QEMU, err = c.Run(lab.Command{Name: "console@" + name, Path: qemu, Args: g.qemuArgs(), Ready: func() error {
		_, err := g.BootID(ctx)
		return err
	}})
	if err != nil {
		return nil, err
	}
	if err := g.importBaseImages(ctx); err != nil {
		return nil, err
	}
	return g, g.WaitForBoot(ctx, "")
}

// BootID returns the running kernel's boot id.
func (g *Guest) BootID(ctx context.Context) (string, error) {
	// A guest that is down leaves a connection unanswered rather than refusing it.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return g.ReadFile(ctx, "/proc/sys/kernel/random/boot_id")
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
