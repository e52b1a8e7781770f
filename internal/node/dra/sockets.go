package dra

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// socketID tells this pod's sockets from those of the rule's other pods. The whole UID could make their paths too long.
func (d *Driver) socketID() types.UID {
	id := types.UID(fmt.Sprintf("%.8s", d.options.PodUID))
	// The library shortens a path that is too long, but allows one byte more than Go does.
	if len(d.registrationSocket(id)) > protocol.MaxSocketPath {
		return types.UID(fmt.Sprintf("%.7s", id))
	}
	return id
}

func (d *Driver) registrationSocket(id types.UID) string {
	registry := protocol.RegistryDir(d.options.KubeletRoot)
	return filepath.Join(registry, kubeletplugin.RollingUpdateRegistrarSocketFile(registry, d.name(), id))
}

// removeDeadSockets clears up after the rule's pods that were killed, which the kubelet would otherwise try for ever.
// It reports whether any driver of the rule is listening.
func (d *Driver) removeDeadSockets() (anyAlive bool) {
	// A root that is no valid pattern only leaves the sockets where they are.
	sockets, _ := filepath.Glob(filepath.Join(protocol.RegistryDir(d.options.KubeletRoot), d.name()+"-*.sock"))
	services, _ := filepath.Glob(filepath.Join(protocol.DRADataDir(d.options.KubeletRoot, d.rule), "dra-*.sock"))
	for _, service := range services {
		// A shortened registration socket does not have the driver's name.
		id := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(service), "dra-"), ".sock")
		sockets = append(sockets, d.registrationSocket(types.UID(id)), service)
	}
	for _, socket := range sockets {
		connection, err := net.DialTimeout("unix", socket, time.Second)
		if err == nil {
			anyAlive, _ = true, connection.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(socket) // The next driver tries again.
		}
	}
	return anyAlive
}
