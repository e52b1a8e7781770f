// Package podresources asks the kubelet which container holds which device.
package podresources

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

const (
	// timeout is below the time that the kubelet's own request for a device may wait for a scan.
	timeout = 2 * time.Second
	// maxAnswer has room for a node full of pods with many units each.
	maxAnswer = 16 << 20
)

// List connects anew each time, which spares it gRPC's back-off after the kubelet has restarted.
func List(ctx context.Context, socket, node string) ([]expose.Holding, error) {
	connection, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answer, err := api.NewPodResourcesListerClient(connection).List(ctx, &api.ListPodResourcesRequest{}, grpc.MaxCallRecvMsgSize(maxAnswer))
	if err != nil {
		return nil, err
	}
	if !knowsItsPods(answer, node) {
		return nil, errors.New("the kubelet has yet to learn of its pods")
	}
	return holdingsOf(answer), nil
}

// knowsItsPods is false of a kubelet that has just started. That lists only its static pods, which it names after the node.
// The pod that asks is not one of those.
func knowsItsPods(answer *api.ListPodResourcesResponse, node string) bool {
	return slices.ContainsFunc(answer.PodResources, func(pod *api.PodResources) bool { return !strings.HasSuffix(pod.Name, "-"+node) })
}

// holdingsOf sorts them, since the kubelet's order changes from one answer to the next.
func holdingsOf(answer *api.ListPodResourcesResponse) []expose.Holding {
	var holdings []expose.Holding
	for _, pod := range answer.PodResources {
		for _, container := range pod.Containers {
			holder := protocol.Holder{Namespace: pod.Namespace, Pod: pod.Name, Container: container.Name}
			for _, devices := range container.Devices {
				for _, unit := range devices.DeviceIds {
					holdings = append(holdings, expose.Holding{Holder: holder, Resource: devices.ResourceName, Unit: unit})
				}
			}
			for _, claim := range container.DynamicResources {
				for _, device := range claim.ClaimResources {
					holdings = append(holdings, expose.Holding{Holder: holder, Resource: device.DriverName, Unit: device.DeviceName})
				}
			}
		}
	}
	slices.SortFunc(holdings, func(a, b expose.Holding) int {
		return cmp.Or(
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Container, b.Container),
			cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Unit, b.Unit),
		)
	})
	return holdings
}
