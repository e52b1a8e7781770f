package kubelets

import (
	"context"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// PodResources serves a kubelet's pod resources API until the test ends.
type PodResources struct {
	api.UnimplementedPodResourcesListerServer
	Socket string

	mutex sync.Mutex
	pods  map[string]*api.PodResources
}

// ServePodResources starts with one pod that holds nothing, as every node has.
func ServePodResources(t *testing.T) *PodResources {
	// A test's own directory can be too long for a socket.
	dir, err := os.MkdirTemp("", "kubelet")
	lab.Check(t, err)
	t.Cleanup(func() { lab.Check(t, os.RemoveAll(dir)) })
	p := &PodResources{Socket: filepath.Join(dir, "kubelet.sock"), pods: map[string]*api.PodResources{"": {Name: "nfd-worker"}}}
	listener, err := net.Listen("unix", p.Socket)
	lab.Check(t, err)
	server := grpc.NewServer()
	api.RegisterPodResourcesListerServer(server, p)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return p
}

// List is the API.
func (p *PodResources) List(context.Context, *api.ListPodResourcesRequest) (*api.ListPodResourcesResponse, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return &api.ListPodResourcesResponse{PodResources: slices.Collect(maps.Values(p.pods))}, nil
}

// Allocate gives a pod's container "main" a unit of a device plugin.
func (p *PodResources) Allocate(namespace, pod, resource, unit string) {
	p.put(namespace, pod, &api.ContainerResources{Name: "main", Devices: []*api.ContainerDevices{{ResourceName: resource, DeviceIds: []string{unit}}}})
}

// Claim gives a pod's container "main" a device of a DRA driver.
func (p *PodResources) Claim(namespace, pod, driver, device string) {
	claim := &api.DynamicResource{ClaimResources: []*api.ClaimResource{{DriverName: driver, DeviceName: device}}}
	p.put(namespace, pod, &api.ContainerResources{Name: "main", DynamicResources: []*api.DynamicResource{claim}})
}

func (p *PodResources) put(namespace, pod string, container *api.ContainerResources) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.pods[pod] = &api.PodResources{Namespace: namespace, Name: pod, Containers: []*api.ContainerResources{container}}
}

// Remove is for a pod that has gone.
func (p *PodResources) Remove(pod string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.pods, pod)
}
