package deviceplugin

import (
	"context"
	"net"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/hwrules/hwrules/internal/node/expose/devdir"
)

// kubelet stands in for the device manager, for one resource. Like the real one,
// it drops the current plugin when the stream of any plugin for that resource ends.
type kubelet struct {
	api.UnimplementedRegistrationServer
	t      *testing.T
	dir    string
	dev    devdir.Dir
	server *grpc.Server

	mutex         sync.Mutex
	connection    *grpc.ClientConn
	units         []*api.Device
	registrations int
}

func newKubelet(t *testing.T) *kubelet {
	// t.TempDir's path can be too long for a socket.
	dir, err := os.MkdirTemp("", "plugin")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	// Plain files stand for nodes, which only root could make.
	dev := devdir.Dir{Path: t.TempDir(), Mknod: func(path string, _ uint32, _ int) error { return os.WriteFile(path, nil, 0o600) }}
	return &kubelet{t: t, dir: dir, dev: dev}
}

// start also restarts.
func (k *kubelet) start() {
	if k.server != nil {
		k.server.Stop()
		k.drop()
	}
	sockets, _ := filepath.Glob(filepath.Join(k.dir, "*"))
	for _, socket := range sockets {
		must(k.t, os.RemoveAll(socket))
	}
	listener, err := net.Listen("unix", filepath.Join(k.dir, "kubelet.sock"))
	must(k.t, err)
	server := grpc.NewServer()
	api.RegisterRegistrationServer(server, k)
	go func() { _ = server.Serve(listener) }()
	k.t.Cleanup(server.Stop)
	k.server = server
}

func (k *kubelet) Register(ctx context.Context, request *api.RegisterRequest) (*api.Empty, error) {
	connection, err := grpc.NewClient("unix://"+filepath.Join(k.dir, request.Endpoint), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	stream, err := api.NewDevicePluginClient(connection).ListAndWatch(context.WithoutCancel(ctx), &api.Empty{})
	if err != nil {
		return nil, err
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.connection = connection
	k.registrations++
	go func() {
		defer k.drop()
		for response, err := stream.Recv(); err == nil; response, err = stream.Recv() {
			k.mutex.Lock()
			k.units = response.Devices
			k.mutex.Unlock()
		}
	}()
	return &api.Empty{}, nil
}

func (k *kubelet) drop() {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.connection != nil {
		_ = k.connection.Close()
	}
	k.connection, k.units = nil, nil
}

// await waits for that many registrations at least, and for these units, each as "id health".
func (k *kubelet) await(registrations int, want ...string) {
	k.t.Helper()
	var got []string
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		k.mutex.Lock()
		got = nil
		for _, unit := range k.units {
			got = append(got, unit.ID+" "+unit.Health)
		}
		registered := k.registrations >= registrations
		k.mutex.Unlock()
		if registered && cmp.Equal(want, got) {
			return
		}
	}
	k.t.Fatalf("after waiting for registration %d (-want +got):\n%s", registrations, cmp.Diff(want, got))
}

// resourceDir is left out of the paths that allocate returns.
var resourceDir = regexp.MustCompile(`^/dev/(hwrules|exposed)/[^/]+/[^/]+/`)

func mapping(hostPath, containerPath string) string {
	return resourceDir.ReplaceAllString(hostPath, "") + ":" + resourceDir.ReplaceAllString(path.Clean(containerPath), "")
}

// allocate returns a container's devices as host:container, then its read-only mounts, and then KubeVirt's variable.
func (k *kubelet) allocate(units ...string) ([]string, error) {
	k.mutex.Lock()
	client := api.NewDevicePluginClient(k.connection)
	k.mutex.Unlock()
	response, err := client.Allocate(k.t.Context(), &api.AllocateRequest{ContainerRequests: []*api.ContainerAllocateRequest{{DevicesIds: units}}})
	if err != nil {
		return nil, err
	}
	var got []string
	for _, d := range response.ContainerResponses[0].Devices {
		got = append(got, mapping(d.HostPath, d.ContainerPath))
	}
	for _, m := range response.ContainerResponses[0].Mounts {
		if m.ReadOnly {
			got = append(got, mapping(m.HostPath, m.ContainerPath)+":ro")
		}
	}
	for key, value := range response.ContainerResponses[0].Envs {
		if strings.HasPrefix(key, "PCI_RESOURCE_") {
			got = append(got, key+"="+value)
		}
	}
	return got, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
