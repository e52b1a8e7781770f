package dra_test

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	drapb "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// kubelet makes the kubelet's calls to one driver.
type kubelet struct {
	*node
	driver drapb.DRAPluginClient
}

func (n *node) dial(socket string) *grpc.ClientConn {
	connection, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	n.check(err)
	n.t.Cleanup(func() { n.check(connection.Close()) })
	return connection
}

// registrationSockets returns those on which a driver listens.
func (n *node) registrationSockets() []string {
	sockets, err := filepath.Glob(filepath.Join(protocol.RegistryDir(n.options.KubeletRoot), "*.sock"))
	n.check(err)
	return slices.DeleteFunc(sockets, func(socket string) bool {
		connection, err := net.Dial("unix", socket)
		return err != nil || connection.Close() != nil
	})
}

// register finds the socket that is not among the known ones.
func (n *node) register(known []string) *kubelet {
	n.t.Helper()
	var sockets []string
	lab.Eventually(n.t, patience, func() error {
		if sockets = slices.DeleteFunc(n.registrationSockets(), func(s string) bool { return slices.Contains(known, s) }); len(sockets) == 0 {
			return errors.New("the driver has no socket yet")
		}
		return nil
	})
	registrar := registration.NewRegistrationClient(n.dial(sockets[0]))
	info, err := registrar.GetInfo(n.t.Context(), &registration.InfoRequest{}, grpc.WaitForReady(true))
	n.check(err)
	_, err = registrar.NotifyRegistrationStatus(n.t.Context(), &registration.RegistrationStatus{PluginRegistered: true})
	n.check(err)
	return &kubelet{n, drapb.NewDRAPluginClient(n.dial(info.Endpoint))}
}

// allocate makes a claim whose one request has been allocated these devices, and one of another driver.
func (n *node) allocate(devices ...string) *drapb.Claim {
	n.t.Helper()
	results := []resourcev1.DeviceRequestAllocationResult{{Request: "r", Driver: "example.com", Pool: n.name, Device: "foreign"}}
	for _, name := range devices {
		results = append(results, n.result("r", name))
	}
	return n.createClaim(nil, []string{"r"}, results)
}

// allocateForContainers makes the claim that the scheduler would for a pod whose containers each request one of the resource.
func (n *node) allocateForContainers(devices ...string) *drapb.Claim {
	n.t.Helper()
	var requests []string
	var results []resourcev1.DeviceRequestAllocationResult
	for i, name := range devices {
		request := fmt.Sprintf("container-%d-request-0", i)
		requests, results = append(requests, request), append(results, n.result(request, name))
	}
	return n.createClaim(map[string]string{resourcev1.ExtendedResourceClaimAnnotation: "true"}, requests, results)
}

func (n *node) result(request, device string) resourcev1.DeviceRequestAllocationResult {
	return resourcev1.DeviceRequestAllocationResult{Request: request, Driver: protocol.DRADriver(n.spec.Rule), Pool: n.name, Device: device}
}

func (n *node) createClaim(annotations map[string]string, requests []string, results []resourcev1.DeviceRequestAllocationResult) *drapb.Claim {
	n.t.Helper()
	claims := n.Client.ResourceV1().ResourceClaims(metav1.NamespaceDefault)
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{GenerateName: "claim-", Annotations: annotations}}
	for _, name := range requests {
		claim.Spec.Devices.Requests = append(claim.Spec.Devices.Requests, resourcev1.DeviceRequest{Name: name, Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "any"}})
	}
	claim, err := claims.Create(n.t.Context(), claim, metav1.CreateOptions{})
	n.check(err)
	claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{Results: results}}
	_, err = claims.UpdateStatus(n.t.Context(), claim, metav1.UpdateOptions{})
	n.check(err)
	return &drapb.Claim{Namespace: claim.Namespace, Name: claim.Name, Uid: string(claim.UID)}
}

// prepare returns the names of the CDI devices, or the driver's refusal.
func (k *kubelet) prepare(claim *drapb.Claim) (names []string, refusal string) {
	k.t.Helper()
	response, err := k.driver.NodePrepareResources(k.t.Context(), &drapb.NodePrepareResourcesRequest{Claims: []*drapb.Claim{claim}})
	k.check(err)
	for _, d := range response.Claims[claim.Uid].Devices {
		names = append(names, d.CdiDeviceIds...)
	}
	return names, response.Claims[claim.Uid].Error
}

func (k *kubelet) unprepare(claim *drapb.Claim) {
	k.t.Helper()
	response, err := k.driver.NodeUnprepareResources(k.t.Context(), &drapb.NodeUnprepareResourcesRequest{Claims: []*drapb.Claim{claim}})
	k.check(err)
	k.expect("the error of unpreparing", response.Claims[claim.Uid].Error, "")
}

// container is what a runtime would add to one that starts now.
type container struct {
	// Nodes has the path of each node, and its file below the resource's directory on the host.
	Nodes map[string]string
	// Numbers has each node's type and numbers, by its path.
	Numbers map[string]string
	Env     []string
	// Mounts has the host's path for each of the container's.
	Mounts map[string]string
}

// resolve reads the specs with the library that runtimes use.
func (n *node) resolve(names []string) (container, error) {
	c := container{Nodes: map[string]string{}, Numbers: map[string]string{}, Mounts: map[string]string{}}
	specs, err := cdi.NewCache(cdi.WithSpecDirs(n.options.CDIDir), cdi.WithAutoRefresh(false))
	if err = errors.Join(err, specs.Refresh()); err != nil {
		return c, err
	}
	for _, name := range names {
		d := specs.GetDevice(name)
		if d == nil {
			return c, fmt.Errorf("no spec has the CDI device %s", name)
		}
		for _, node := range d.ContainerEdits.DeviceNodes {
			c.Nodes[node.Path] = strings.TrimPrefix(node.HostPath, protocol.DevDir+"/"+n.spec.Expose.Resource+"/")
			c.Numbers[node.Path] = fmt.Sprintf("%s %d:%d", node.Type, node.Major, node.Minor)
		}
		for _, mount := range d.ContainerEdits.Mounts {
			c.Mounts[mount.ContainerPath] = mount.HostPath
		}
		c.Env = slices.Compact(append(c.Env, d.ContainerEdits.Env...))
	}
	return c, nil
}

func (n *node) mustResolve(names []string) container {
	n.t.Helper()
	c, err := n.resolve(names)
	n.check(err)
	return c
}

func ignoreExisting[T any](_ T, err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
