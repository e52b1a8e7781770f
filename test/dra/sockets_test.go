package dra_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/dynamic-resource-allocation/kubeletplugin"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/rule"
)

// The lengths are those on both sides of where either socket's path becomes too long, and the longest.
func TestARuleOfAnyNameIsServedUnderMicroK8sLongRoot(t *testing.T) {
	const microK8s = "/var/snap/microk8s/common/var/lib/kubelet"
	for _, length := range []int{19, 20, 21, 28, 29, 40} {
		name := strings.Repeat("a", length)
		n := newNode(t, name, rule.Expose{}, stick("1-1", "AB", 0))
		root := n.options.KubeletRoot + "/"
		if len(root) >= len(microK8s) {
			t.Skip("the temporary directory's path is too long")
		}
		root += strings.Repeat("k", len(microK8s)-len(root))
		n.options.KubeletRoot = root

		registry := protocol.RegistryDir(root)
		dead := []string{
			filepath.Join(registry, kubeletplugin.RollingUpdateRegistrarSocketFile(registry, protocol.DRADriver(name), "wasended")),
			filepath.Join(protocol.DRADataDir(root, name), "dra-wasended.sock"),
		}
		if length == 20 {
			dead[0] = filepath.Join(registry, protocol.DRADriver(name)+"-wasende-reg.sock") // Such a driver has an id of seven.
		}
		for _, socket := range dead {
			n.check(os.MkdirAll(filepath.Dir(socket), 0o755))
			n.leaveDeadSocket(socket)
		}

		_, stop := n.start()
		n.awaitDevices(1)
		for _, socket := range dead {
			_, err := os.Stat(socket)
			n.expect("whether "+socket+" has gone", os.IsNotExist(err), true)
		}
		stop()
	}
}

// leaveDeadSocket does as a driver that was killed.
func (n *node) leaveDeadSocket(path string) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	n.check(err)
	listener.SetUnlinkOnClose(false)
	n.check(listener.Close())
}
