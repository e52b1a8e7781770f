package dra

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
		// A rule's old and new pods overlap.
		kubeletplugin.RollingUpdate(d.socketID()),
		// KubeVirt 1.8 is older than v1beta1.
		kubeletplugin.EnableDeviceMetadata(true, []schema.GroupVersion{metadatav1beta1.SchemeGroupVersion, metadatav1alpha1.SchemeGroupVersion}),
		kubeletplugin.CDIDirectory(d.options.CDIDir), kubeletplugin.MetadataFileOps(d.specs.metadataFiles()),
		kubeletplugin.HealthService(false),
		kubeletplugin.GRPCInterceptor(noteAnswer),
	)
	if errors.Is(err, syscall.EINVAL) {
		return nil, fmt.Errorf("the path of the DRA driver's socket is too long; the kubelet needs a shorter --root-dir: %w", err)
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
