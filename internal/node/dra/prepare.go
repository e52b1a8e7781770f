package dra

import (
	"context"
	"fmt"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"github.com/hwrules/hwrules/internal/node/expose"
)

// PrepareResourceClaims tells the kubelet which CDI devices the claims' containers get. The kubelet tries a failed claim again.
func (d *Driver) PrepareResourceClaims(_ context.Context, claims []*resourcev1.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	d.devices.Fresh()
	inventory, _, err := d.syncSpec()
	if err != nil {
		return nil, err
	}
	results := map[types.UID]kubeletplugin.PrepareResult{}
	for _, claim := range claims {
		devices, ownSpec, err := d.prepare(claim, inventory)
		if err == nil {
			err = d.specs.put(d.claimSpecName(claim.UID), ownSpec)
		}
		results[claim.UID] = kubeletplugin.PrepareResult{Devices: devices, Err: err}
	}
	return results, nil
}

// UnprepareResourceClaims has only a claim's own spec to remove, if it had one.
func (d *Driver) UnprepareResourceClaims(_ context.Context, claims []kubeletplugin.NamespacedObject) (map[types.UID]error, error) {
	results := map[types.UID]error{}
	for _, claim := range claims {
		results[claim.UID] = d.specs.put(d.claimSpecName(claim.UID), nil)
	}
	return results, nil
}

func (d *Driver) claimSpecName(claim types.UID) string { return d.rule + "_" + string(claim) }

// prepare also returns the CDI devices that are the claim's own. They hold each request's variables.
func (d *Driver) prepare(claim *resourcev1.ResourceClaim, inventory expose.Inventory) (prepared []kubeletplugin.Device, own []cdispec.Device, _ error) {
	results := slices.DeleteFunc(slices.Clone(claim.Status.Allocation.Devices.Results), func(r resourcev1.DeviceRequestAllocationResult) bool {
		return r.Driver != d.name()
	})
	var devices []expose.Device
	byRequest := map[string][]expose.Device{}
	for _, result := range results {
		device, share := findUnit(inventory, result.Device)
		if err := d.devices.Resource.Admit(device, []int{share}); err != nil {
			return nil, nil, fmt.Errorf("device %s cannot be used: %w; to get another, delete the pod", result.Device, err)
		}
		devices, byRequest[result.Request] = append(devices, device), append(byRequest[result.Request], device)
	}

	extraIDs := map[string][]string{}
	for _, request := range slices.Sorted(maps.Keys(byRequest)) {
		var variables []string
		for name, value := range d.devices.Resource.Environment(byRequest[request]) {
			variables = append(variables, name+"="+value)
		}
		slices.Sort(variables)
		device := d.claimSpecName(claim.UID) + "_" + resourceclaim.BaseRequestRef(request)
		own, extraIDs[request] = append(own, cdispec.Device{Name: device, ContainerEdits: cdispec.ContainerEdits{Env: variables}}), []string{qualified(device)}
	}

	// The scheduler makes one claim for all of a pod's extended resources, with a request for each container.
	_, requestPerContainer := claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation]
	for _, result := range results {
		together := devices
		if requestPerContainer {
			together = byRequest[result.Request]
		}
		renamed := d.devices.Resource.Renamed(together)
		device, share := findUnit(inventory, result.Device)
		prepared = append(prepared, kubeletplugin.Device{
			Requests: []string{result.Request}, PoolName: result.Pool, DeviceName: result.Device,
			CDIDeviceIDs: append([]string{qualified(cdiName(d.rule, device.ID, device.ID == renamed))}, extraIDs[result.Request]...),
			Metadata:     metadataOf(attributesOf(device.Found, d.ownAttributes, share)),
		})
	}
	return prepared, own, nil
}

// metadataOf is what a container can read of its device in a file. KubeVirt takes the PCI address from there.
func metadataOf(published attributes) *kubeletplugin.DeviceMetadata {
	metadata := &kubeletplugin.DeviceMetadata{Attributes: map[string]resourcev1.DeviceAttribute{}}
	for name, value := range published {
		metadata.Attributes[string(name)] = value
	}
	return metadata
}
