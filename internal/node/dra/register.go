package dra

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	metadatav1alpha1 "k8s.io/dynamic-resource-allocation/api/metadata/v1alpha1"
	metadatav1beta1 "k8s.io/dynamic-resource-allocation/api/metadata/v1beta1"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// register starts the library's servers, and waits until the kubelet has found them.
func (d *Driver) register(ctx context.Context) (*kubeletplugin.Helper, error) {
	answers := make(chan *registration.RegistrationStatus, 1)
	noteAnswer := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if status, ok := request.(*registration.RegistrationStatus); ok && len(answers) == 0 {
			answers <- status
		}
		return handle(ctx, request)
	}
	registry := protocol.RegistryDir(d.options.KubeletRoot)
	d.removeDeadSockets()
	helper, err := kubeletplugin.Start(ctx, d,
		kubeletplugin.DriverName(d.name()), kubeletplugin.NodeName(d.options.Node), kubeletplugin.KubeClient(d.options.Client),
		kubeletplugin.RegistrarDirectoryPath(registry),
		kubeletplugin.PluginDataDirectoryPath(protocol.DRADataDir(d.options.KubeletRoot, d.rule)),
		// A rule's old and new pods overlap. The whole UID could make a socket's path too long.
		kubeletplugin.RollingUpdate(types.UID(fmt.Sprintf("%.8s", d.options.PodUID))),
		// KubeVirt 1.8 is older than v1beta1.
		kubeletplugin.EnableDeviceMetadata(true, []schema.GroupVersion{metadatav1beta1.SchemeGroupVersion, metadatav1alpha1.SchemeGroupVersion}),
		kubeletplugin.CDIDirectory(d.options.CDIDir), kubeletplugin.MetadataFileOps(d.specs.metadataFiles()),
		kubeletplugin.HealthService(false),
		kubeletplugin.GRPCInterceptor(noteAnswer),
	)
	if errors.Is(err, syscall.EINVAL) {
		return nil, fmt.Errorf("the path of the DRA driver's socket is too long; give the rule a shorter name: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("starting the DRA driver: %w", err)
	}
	select {
	case status := <-answers:
		if status.PluginRegistered {
			return helper, nil
		}
		err = fmt.Errorf("the kubelet refuses the DRA driver: %s", status.Error)
	case <-time.After(d.options.Patience):
		err = fmt.Errorf("the kubelet has not found the DRA driver in %s; set the chart's kubeletRootDir to the kubelet's --root-dir", registry)
	case <-ctx.Done():
		err = ctx.Err()
	}
	helper.Stop()
	return nil, err
}

// removeDeadSockets clears up after the rule's pods that were killed, which the kubelet would otherwise try for ever.
// It reports whether any driver of the rule is listening.
func (d *Driver) removeDeadSockets() (anyAlive bool) {
	for _, pattern := range []string{
		filepath.Join(protocol.RegistryDir(d.options.KubeletRoot), d.name()+"-*.sock"),
		filepath.Join(protocol.DRADataDir(d.options.KubeletRoot, d.rule), "*.sock"),
	} {
		sockets, _ := filepath.Glob(pattern) // A root that is no valid pattern only leaves the sockets where they are.
		for _, socket := range sockets {
			connection, err := net.DialTimeout("unix", socket, time.Second)
			if err == nil {
				anyAlive, _ = true, connection.Close()
			} else if errors.Is(err, syscall.ECONNREFUSED) {
				_ = os.Remove(socket) // The next driver tries again.
			}
		}
	}
	return anyAlive
}
