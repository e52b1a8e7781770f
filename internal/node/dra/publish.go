package dra

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/dynamic-resource-allocation/resourceslice"
)

// longestRetry is how soon slices catch up after an outage of the API server.
// The kubelet plugin library has a publisher too, but that one backs off for up to a quarter of an hour.
const longestRetry = 3 * time.Second

// maxRefusals ends the driver, so that the rule's status shows why. An API server that is starting may refuse a few writes wrongly.
const maxRefusals = 10

// publish keeps the node's slices in step with its devices and their holders, until the context ends or the driver fails.
func (d *Driver) publish(ctx context.Context) error {
	resources, changed := d.resources()
	retries := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, longestRetry))
	refusals := 0 // since the last write that succeeded
	publisher, err := resourceslice.StartController(ctx, resourceslice.Options{
		DriverName: d.name(), KubeClient: d.options.Client, Resources: resources, Queue: retries,
		Owner: &resourceslice.Owner{APIVersion: "v1", Kind: "Node", Name: d.options.Node},
		ErrorHandler: func(_ context.Context, err error, message string) {
			slog.Warn(message, "error", err)
			if retries.NumRequeues(d.options.Node) == 0 {
				refusals = 0
			}
			if refused(err) {
				refusals++
			}
			if refusals >= maxRefusals {
				d.fail(fmt.Errorf("%s: %w", message, err))
			}
		},
	})
	if err != nil {
		return fmt.Errorf("publishing the devices: %w", err)
	}
	defer publisher.Stop()
	for {
		select {
		case <-changed:
		case err := <-d.fatal:
			return err
		case <-ctx.Done():
			return nil
		}
		resources, changed = d.resources()
		// It writes only the slices that differ.
		publisher.Update(resources)
	}
}

// resources returns what to publish now, and a channel that is closed when that is outdated.
func (d *Driver) resources() (*resourceslice.DriverResources, <-chan struct{}) {
	inventory, changed := d.devices.Current()
	return new(resourcesOf(d.options.Node, d.devices.Resource, inventory, d.ownAttributes)), changed
}
