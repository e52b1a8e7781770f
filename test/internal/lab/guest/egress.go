package guest

import (
	"fmt"
	"io"
	"net"
	"os"

	"github.com/hwrules/hwrules/test/internal/lab"
)

const egressConfiguration = `
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`

// serveEgress lets an API server with the returned flags call webhooks in the guest. It picks a ready pod of the
// Service by itself, and asks the agent to connect it, as it would ask Konnectivity on a managed cluster.
func (m *Machine) serveEgress() (apiServerArgs []string, err error) {
	// Without TLS, the API server takes a proxy only on a Unix socket.
	socket, configuration := m.file("egress.sock"), m.file("egress.yaml")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	lab.AtCleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, lab.Loopback(m.agentPort))
		}
	}()
	args := []string{"--enable-aggregator-routing", "--egress-selector-config-file=" + configuration}
	return args, os.WriteFile(configuration, fmt.Appendf(nil, egressConfiguration, socket), 0o644)
}

func relay(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
