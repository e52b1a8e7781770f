package deviceplugin

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/hwrules/hwrules/internal/node/expose/tracker"
)

// service answers the kubelet for the length of one registration.
type service struct {
	api.UnimplementedDevicePluginServer
	devices *tracker.Tracker
	// listening is called when the kubelet starts to watch, and dropped when it stops.
	listening, dropped func()
}

func options() *api.DevicePluginOptions {
	return &api.DevicePluginOptions{GetPreferredAllocationAvailable: true}
}

func (s *service) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return options(), nil
}

func (s *service) ListAndWatch(_ *api.Empty, stream grpc.ServerStreamingServer[api.ListAndWatchResponse]) error {
	s.listening()
	defer s.dropped()
	var sent *api.ListAndWatchResponse
	for {
		inventory, changed := s.devices.Current()
		if units := (&api.ListAndWatchResponse{Devices: unitsOf(s.devices.Resource, inventory)}); !proto.Equal(units, sent) {
			if err := stream.Send(units); err != nil {
				return err
			}
			sent = units
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (s *service) GetPreferredAllocation(_ context.Context, request *api.PreferredAllocationRequest) (*api.PreferredAllocationResponse, error) {
	response := &api.PreferredAllocationResponse{}
	for _, c := range request.ContainerRequests {
		units := prefer(c.AvailableDeviceIDs, c.MustIncludeDeviceIDs, int(c.AllocationSize))
		response.ContainerResponses = append(response.ContainerResponses, &api.ContainerPreferredAllocationResponse{DeviceIDs: units})
	}
	return response, nil
}

func (s *service) Allocate(_ context.Context, request *api.AllocateRequest) (*api.AllocateResponse, error) {
	inventory := s.devices.Fresh()
	response := &api.AllocateResponse{}
	for _, c := range request.ContainerRequests {
		allocated, err := allocate(s.devices.Resource, inventory, c.DevicesIds)
		if err != nil {
			return nil, status.Error(codes.FailedPrecondition, err.Error())
		}
		response.ContainerResponses = append(response.ContainerResponses, allocated)
	}
	return response, nil
}
